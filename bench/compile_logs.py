#!/usr/bin/env python3
"""Compile the conv lines of MIOpen logs, and count those that fit the target.

gfx942 gets every line, and each other target a seeded sample.
"""

import argparse
import random
import sys
from pathlib import Path

from tooling import ROOT, Record, add_tool_flag, run_tool

# Stated again here, since the compiler's own table is among what is checked.
LDS_BYTES = {
    "gfx942": 64 << 10,
    "gfx906": 64 << 10,
    "gfx908": 64 << 10,
    "gfx90a": 64 << 10,
    "gfx950": 160 << 10,
    "gfx1030": 64 << 10,
    "gfx1100": 64 << 10,
    "gfx1201": 64 << 10,
    "sm_90": 227 << 10,
}


def find_fault(record: Record) -> str:
    """Say why a compiled problem does not count, or give an empty string."""
    if record["status"] != "ok":
        return str(record["message"])
    for kernel in record["kernels"]:
        if kernel["scratch_bytes"]:
            return f"{kernel['scratch_bytes']} bytes of scratch"
        if kernel["lds_bytes"] > LDS_BYTES[record["target"]]:
            return f"{kernel['lds_bytes']} bytes of LDS"
    return ""


def main() -> int:
    """Print each fault, and a count for each target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "logs", nargs="*", type=Path, help="default: MIOpen's sample logs"
    )
    parser.add_argument(
        "--targets", nargs="+", choices=LDS_BYTES, default=list(LDS_BYTES)
    )
    parser.add_argument("--sample", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    add_tool_flag(parser)
    args = parser.parse_args()
    logs = args.logs or sorted(ROOT.parent.glob("shared/miopen/samples/*.log"))
    if not logs:
        parser.error("name some logs: ../shared/miopen/samples is absent")

    listed = run_tool(args.tool, "list", "--json", *logs).records()
    failures = sum(record["status"] != "ok" for record in listed)
    problems = [
        record["problem"]
        for record in listed
        if record["status"] == "ok" and record["problem"].startswith("conv")
    ]
    print(f"{len(problems)} distinct convolutions, {failures} lines refused")
    for target in args.targets:
        count = len(problems) if target == "gfx942" else min(args.sample, len(problems))
        chosen = random.Random(f"{args.seed} {target}").sample(problems, count)  # noqa: S311
        flags = ["--target", target, "--json", "--no-user-db"]
        run = run_tool(args.tool, "compile", "-", *flags, text="\n".join(chosen))
        passed = 0
        for record in run.records():
            if fault := find_fault(record):
                print(f"  {record['problem']}: {fault}")
            else:
                passed += 1
        failures += count - passed
        print(
            f"{target}: {passed} of {count} compile with no scratch, within the LDS",
            flush=True,
        )
    return 1 if failures or not problems else 0


if __name__ == "__main__":
    sys.exit(main())
