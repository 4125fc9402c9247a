#!/usr/bin/env python3
"""Measure the time and memory of compiling: cold and cached."""

import argparse
import statistics
import tempfile
from pathlib import Path

from tooling import ROOT, add_tool_flag, run_tool


def main() -> None:
    """Print the figures for one target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "inputs",
        nargs="*",
        type=Path,
        default=[ROOT / "bench/workloads/resnet50_batch1.txt"],
    )
    parser.add_argument("--target", default="gfx942")
    add_tool_flag(parser)
    args = parser.parse_args()
    problems = run_tool(args.tool, "list", *args.inputs).checked().output.decode()
    command = ["compile", "-", "--target", args.target, "--json"]

    print(f"{args.target}, {len(problems.splitlines())} problems")
    with tempfile.TemporaryDirectory() as cache:
        for state in ("cold", "cached"):
            runs = [
                run_tool(args.tool, *command, text=line, cache=cache).checked()
                for line in problems.splitlines()
            ]
            seconds = [run.cpu_seconds for run in runs]
            print(
                f"a process each, {state:6}: "
                f"median {statistics.median(seconds):.3f} s of CPU, "
                f"at most {max(seconds):.3f} s "
                f"and {max(run.peak_megabytes for run in runs):.0f} MB"
            )

    bundles = set()
    for threads in (["-j1"], []):
        with tempfile.TemporaryDirectory() as cache:
            bundle = Path(cache, "all.dnnb")
            runs = []
            for _ in ("cold", "cached"):
                words = [*command, *threads, "-o", str(bundle)]
                runs.append(
                    run_tool(args.tool, *words, text=problems, cache=cache).checked()
                )
                bundles.add(bundle.read_bytes())
        cold, cached = runs
        print(
            f"one process, {'one thread' if threads else 'all cores '}: "
            f"cold {cold.wall_seconds:.2f} s ({cold.cpu_seconds:.2f} s of CPU), "
            f"cached {cached.wall_seconds:.2f} s ({cached.cpu_seconds:.2f} s of CPU), "
            f"{cold.cpu_seconds / cached.cpu_seconds:.1f} times less CPU"
        )
    if len(bundles) != 1:
        message = "the same input gave different bundles"
        raise SystemExit(message)


if __name__ == "__main__":
    main()
