#!/usr/bin/env python3
"""Check and time whole torchvision models through the torch.compile back end.

Logits (f16 inference) and gradients (a training step) are compared with PyTorch's in
f64. A deep network magnifies rounding, so our error may be at most twice that of
PyTorch in the same type. Inference is timed by graph replay, beside eager PyTorch and
torch.compile's default back end. All cases compile at once, and are timed in turn.
"""

from __future__ import annotations

import argparse
import contextlib
import multiprocessing
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

READY = "ready"


def run_case(
    case: tuple[str, str, int], args: argparse.Namespace, connection: Connection
) -> None:
    """Send READY when the GPU is wanted alone, and last whether and how it went."""
    from comparison import networks  # noqa: PLC0415 (only the children load PyTorch)

    def wait_for_turn() -> None:
        connection.send(READY)
        connection.recv()

    model, kind, batch = case
    network = networks.Network(model, batch, args.size, args.gen_flag)
    if kind == "inference":
        outcome = network.check_inference(wait_for_turn, inductor=not args.no_inductor)
    else:
        outcome = network.check_gradients(kind)
    connection.send((*outcome, network.backend.report()))


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", default=["resnet50", "mobilenet_v2"])
    add("--batches", nargs="*", type=int, default=[1, 128], help="of inference")
    add(
        "--gradients", nargs="*", default=["f32", "f16"], choices=["f32", "f16", "bf16"]
    )
    add("--gradient-batch", type=int, default=8)
    add("--size", type=int, default=224, help="the images' height and width")
    add("--no-inductor", action="store_true", help="skip the default back end")
    add("--gen-flag", action="append", default=[], help="an argument for dnn-gen")
    add("--timeout", type=float, default=420, help="seconds for everything")
    add("--report", action="store_true", help="print where each operator ran")
    return parser.parse_args()


def main() -> int:
    """Give 1 if any case fails."""
    args = parse_arguments()
    deadline = time.monotonic() + args.timeout
    kinds = [("inference", batch) for batch in args.batches]
    kinds += [(dtype, args.gradient_batch) for dtype in args.gradients]
    children = []
    for case in [(model, *kind) for model in args.models for kind in kinds]:
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.get_context("spawn").Process(
            target=run_case, args=(case, args, theirs)
        )
        child.start()
        theirs.close()
        children.append((case, child, ours))

    def receive(connection: Connection) -> str | tuple[bool, str, str]:
        answer = (False, "no answer in time", "")
        with contextlib.suppress(EOFError):
            if connection.poll(max(deadline - time.monotonic(), 0)):
                answer = (False, "the process died; see above", "")
                answer = connection.recv()
        return answer

    failures = 0
    answers = [receive(connection) for _, _, connection in children]
    for (case, child, connection), first in zip(children, answers, strict=True):
        answer = first
        while isinstance(answer, str):
            connection.send("go")
            answer = receive(connection)
        child.join(min(max(deadline - time.monotonic(), 0), 10))
        child.kill()
        child.join()
        passed, text, report = answer
        failures += not passed
        label = "{} {} at batch {}".format(*case)
        print(f"{label}: {'ok' if passed else 'FAILED'}: {text}", flush=True)
        if args.report:
            print(report)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
