#!/usr/bin/env python3
"""Measure how time and memory grow with a log's lines and a bundle's entries."""

import argparse
import tempfile
from pathlib import Path

from tooling import Run, add_tool_flag, run_tool


def write_log(path: Path, lines: int, distinct: int) -> None:
    """Write a log whose every other line is one of `distinct` commands."""
    with path.open("w") as log:
        for step in range(lines // 2):
            log.write(
                f"step {step}: loss 0.25\n"
                f"MIOpen(HIP)[{step:8}]: Command [LogCmdConvolution] "
                f"./bin/MIOpenDriver convfp16 -n {1 + step % distinct} "
                "-c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 "
                "-l 1 -j 1 -m conv -g 1 -F 1 -t 1\n"
            )


def show(what: str, run: Run) -> None:
    """Print a row."""
    print(
        f"{what:50} {run.cpu_seconds:6.2f} s of CPU {run.peak_megabytes:6.0f} MB",
        flush=True,
    )


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--entries", nargs="*", type=int, default=[100, 1000])
    add_tool_flag(parser)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at its parent's, so the large outputs come last.
        for entries in args.entries:
            problems = "".join(f"reduce -D {2 + i},8 -R 1\n" for i in range(entries))
            bundle = Path(folder, "all.dnnb")
            words = [
                "compile",
                "-",
                "--target",
                "gfx942",
                "--no-cache",
                "-o",
                str(bundle),
            ]
            run = run_tool(args.tool, *words, text=problems).checked()
            show(f"compile {entries:,} entries to {bundle.stat().st_size:,} bytes", run)
            run = run_tool(args.tool.with_name("dnn-run"), bundle, "--list").checked()
            show("  dnn-run --list", run)
        log = Path(folder, "run.log")
        for all_distinct in (False, True):
            for lines in args.lines:
                write_log(log, lines, lines if all_distinct else 50)
                run = run_tool(args.tool, "list", log).checked()
                count = run.output.count(b"\n")
                show(f"list {lines:,} lines, {count:,} distinct problems", run)


if __name__ == "__main__":
    main()
