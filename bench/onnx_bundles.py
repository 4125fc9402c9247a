#!/usr/bin/env python3
"""Check and time whole networks as f16 bundles made from ONNX, beside torch.compile.

The rows `compile` and `scaling` need no GPU.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

from networks.bundles import MAX_BATCH, run_bundle, run_compiler
from networks.cases import Case
from networks.results import Results, Row, add_flags, set_up
from networks.sides import run_compiled, run_reference
from networks.subject import Settings

MODELS = [
    *("resnet18", "mobilenet_v3", "efficientnet", "regnet"),
    *("densenet", "squeezenet", "unet2d", "vit"),
]
RESNET, LARGE = Case("resnet50", 1), Case("resnet50x10", 1)
SMALL_BATCH, LARGE_BATCH = ([Case(m, n) for m in MODELS] for n in (1, MAX_BATCH))
ROWS = {
    "batch1": SMALL_BATCH,
    "batch64": LARGE_BATCH,
    "first-result": [RESNET],
    "compile": [RESNET, *SMALL_BATCH],
    "scaling": [RESNET, LARGE],
}
COMPILE_FIGURES = {
    "compile_s": "Seconds to compile on two cores",
    "compile_cpu_s": "CPU seconds to compile",
    "compile_mb": "Peak MB of the compiler",
    "weights_mb": "MB of f16 weights",
    "extra_mb": "MB of the bundle beyond those",
}


def run(args: argparse.Namespace, settings: Settings, results: Results) -> None:
    """Run the jobs that the rows need."""

    def choose(*rows: str) -> list[Case]:
        cases = [case for row in rows if row in args.rows for case in ROWS[row]]
        return [case for case in dict.fromkeys(cases) if case.network in args.models]

    jobs = []
    for case in choose("first-result", "batch1", "batch64"):
        ours = partial(run_bundle, case, settings, static=args.static)
        eager = partial(run_reference, case, settings)
        jobs += [(case, "bundle", ours), (case, "eager", eager)]
        if case != RESNET and not settings.emulated:
            jobs += [
                (case, "inductor", partial(run_compiled, case, settings, ours=False))
            ]
    results.run(jobs)

    job = partial(
        run_compiler, settings=settings, target=args.target, static=args.static
    )
    results.run(
        [(c, "compiler", partial(job, c)) for c in choose("compile", "scaling")]
    )


def print_tables(results: Results) -> None:
    """Print every figure that has been measured."""
    speed = Row("The bundle's speed over Inductor's", "graph_us", "inductor", "bundle")
    results.print_row(speed, SMALL_BATCH)
    results.print_row(speed, LARGE_BATCH)
    first = Row("Milliseconds from a closed file to a result", "first_ms", "bundle")
    results.print_row(first, [RESNET, *SMALL_BATCH])
    for figure, title in COMPILE_FIGURES.items():
        results.print_row(Row(title, figure, "compiler"), ROWS["compile"])
        usual, large = (
            results.get(str(c), "compiler", figure) for c in (RESNET, LARGE)
        )
        if usual and large:
            print(
                f"  {LARGE!s:24} {large:.3g}, or {large / usual:.2f} times {RESNET}'s"
            )


def main() -> int:
    """Give 1 if a job fails or a result is wrong."""
    parser = argparse.ArgumentParser(description=__doc__)
    add_flags(parser, [*MODELS, RESNET.network, LARGE.network], ROWS)
    parser.add_argument("--static", action="store_true", help="a bundle for each batch")
    parser.add_argument("--target", default="gfx942", help="of the rows without a GPU")
    args = parser.parse_args()

    results = Results(args)
    needs_gpu = bool(set(args.rows) - {"compile", "scaling"})
    with set_up(args, needs_gpu=needs_gpu) as settings:
        run(args, settings, results)
    print_tables(results)
    return results.judge(peer="eager")


if __name__ == "__main__":
    sys.exit(main())
