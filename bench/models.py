#!/usr/bin/env python3
"""Check and time whole PyTorch models, in eager mode and through torch.compile.

Each case runs on these sides, each in a process of its own:

  eager, inductor   PyTorch alone, with autotuned convolutions
  cold, enable      dnngen.torch.enable(), with an empty kernel cache and a warm one
  backend, dynamic  our back end, without and with dynamic=True
"""

import argparse
import dataclasses
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

from networks.cases import Case
from networks.results import Results, Row, add_flags, set_up
from networks.sides import run_cold, run_compiled, run_eager
from networks.subject import TYPES, Settings

VARYING = [Case("vae", 1), Case("vocoder", 1)]
MAIN = [
    Case("resnet50", 64, training=True),
    Case("mobilenet_v3", 128, training=True),
    Case("convnext", 64, training=True),
    Case("unet2d", 16),
    Case("unet3d", 2, training=True),
    *VARYING,
    Case("vit", 64),
]
ALL = MAIN + [Case(name, 1) for name in ("resnet50", "mobilenet_v3", "unet2d", "vit")]

# For each name of --rows: its cases, and its tables.
ROWS = {
    "compile": (
        MAIN,
        [
            Row(
                "The back end's speed over Inductor's",
                "graph_us",
                "inductor",
                "backend",
            )
        ],
    ),
    "graph": (
        MAIN,
        [
            Row(
                "enable()'s speed over eager's, as graphs",
                "graph_us",
                "eager",
                "enable",
            )
        ],
    ),
    "plain": (
        ALL,
        [Row("enable()'s speed over eager's, plainly", "plain_speed", "enable")],
    ),
    "new-size": (
        VARYING,
        [
            Row(f"A new size's time over a repeat's: {side}", "new_size", side)
            for side in ("enable", "dynamic", "eager")
        ],
    ),
    "first-call": (
        ALL,
        [
            Row("Compiles in the first eager call", "compiles", "cold"),
            Row("Seconds of the first call: empty cache", "first_s", "cold"),
            Row("Seconds of the first call: warm cache", "first_s", "enable"),
        ],
    ),
    "memory": (
        MAIN,
        [
            Row(f"Peak memory over eager's: {side}", "peak_bytes", side, "eager")
            for side in ("enable", "backend")
        ],
    ),
}


def run(args: argparse.Namespace, settings: Settings, results: Results) -> None:
    """Run the jobs that the rows need, the quickest to prepare first."""

    def choose(*rows: str) -> list[Case]:
        wanted = [case for row in rows if row in args.rows for case in ROWS[row][0]]
        return [c for c in ALL if c in wanted and c.network in args.models]

    enabled = choose("graph", "plain", "new-size", "first-call", "memory")
    # These are timed, and one of them uses all cores.
    cold = [(c, "cold", partial(run_cold, c, settings)) for c in enabled]
    results.run(cold, at_once=args.jobs if settings.emulated else 1)

    jobs = []
    for case in choose(*ROWS):
        varies = case in choose("new-size")
        job = partial(run_eager, case, settings, new_sizes=varies)
        # The back end needs only eager mode's error, which an earlier run may have.
        if case in enabled or results.get(str(case), "eager", "error") is None:
            jobs.append((case, "eager", partial(job, ours=False)))
        if case in enabled:
            jobs.append((case, "enable", partial(job, ours=True)))
    results.run(jobs)

    jobs = []
    for case in choose("compile", "new-size", "memory"):
        job = partial(run_compiled, case, settings)
        if case in choose("compile") and not settings.emulated:
            jobs.append((case, "inductor", partial(job, ours=False)))
        if case in choose("compile", "memory"):
            jobs.append((case, "backend", partial(job, ours=True)))
        if case in choose("new-size"):
            jobs.append((case, "dynamic", partial(job, ours=True, new_sizes=True)))
    results.run(jobs)


def main() -> int:
    """Give 1 if a job fails or a result is wrong."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_flags(parser, (case.network for case in ALL), ROWS)
    add = parser.add_argument
    add("--type", choices=TYPES, help="default: bf16 in training, else f16")
    add(
        "--layout", choices=["first", "last"], help="of the channels; default: as usual"
    )
    args = parser.parse_args()

    results = Results(args)
    with set_up(args, needs_gpu=bool(args.rows)) as settings:
        chosen = dataclasses.replace(settings, type=args.type, layout=args.layout)
        run(args, chosen, results)
    for cases, tables in ROWS.values():
        for table in tables:
            results.print_row(table, cases)
    return results.judge(peer="eager")


if __name__ == "__main__":
    sys.exit(main())
