#!/usr/bin/env python3
"""Time norms, softmax and resize, alone and around convolutions, beside PyTorch.

A ratio is the better of eager mode and torch.compile, over our time. Every result
must agree with PyTorch's in f32. Workers compile side by side, and take turns on
the GPU.
"""

from __future__ import annotations

import argparse
import collections
import concurrent.futures
import functools
import multiprocessing
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

import torch
from torch._dynamo import lookup_backend
from torch._functorch import config as autograd_config

import dnngen
from comparison.checks import relative_error
from comparison.norm_cases import Case, Entry, list_cases
from comparison.timing import Timer
from dnngen.torch.launch import Kernel
from dnngen.torch.sizes import fix
from dnngen.torch.translation import Operand
from tooling import ROOT, add_tool_flag, run_tool

if TYPE_CHECKING:
    from collections.abc import Callable
    from multiprocessing.synchronize import Lock

Tensors = dict[str, torch.Tensor]
Row = tuple[str, float, float, float]
# Of the norm of a result. A block's bound is higher, since rounding the
# convolution's output to f16 moves some elements across ReLU's step.
TOLERANCE = {"alone": 2e-3, "resnet": 3e-2, "vae": 2e-3}


class Trial:
    """A case with its tensors."""

    def __init__(self, case: Case, bundle: dnngen.Bundle, name: str, on: str) -> None:
        """Allocate, without running anything on the device."""
        self.case, self._bundle, self._name = case, bundle, name
        self.tensors = {
            name: torch.empty_strided(
                [*map(fix, type_.shape)],
                case.get_strides(type_.shape),
                dtype=type_.dtype,
                device=on,
            )
            for name, type_ in case.types.items()
        }
        self.variables = [n for n in case.inputs if "d" + n in case.backward.outputs]
        for variable in self.variables:
            self.tensors[variable].requires_grad_()

    @torch.no_grad()
    def fill(self) -> None:
        """Give the inputs random values."""
        for name in {*self.case.inputs, "dy"} & self.tensors.keys():
            tensor = self.tensors[name].uniform_(-1, 1.5)
            if name == "w":
                tensor.sub_(0.25).mul_(tensor[0].numel() ** -0.5)
        # Results must stay within f16's normal range: a long row's probabilities
        # would be subnormal, and a sum of dy over a million pixels would overflow.
        if self.case.name.startswith("softmax"):
            self.tensors["x"].mul_(16)
        elif "dy" in self.tensors:
            self.tensors["dy"].sub_(0.25)

    def make_ours(self, entry: Entry, direction: str) -> Callable[[], None]:
        """Give what runs one of our entries, and keeps its results."""
        outputs = [self.tensors[name] for name in entry.outputs]
        kernel = Kernel(self._bundle[f"{self._name}_{direction}"], outputs[0].device)
        launch = kernel.prepare(
            (),
            [Operand(slot) for slot in range(len(entry.inputs))],
            [(tuple(y.shape), y.stride(), y.dtype) for y in outputs],
            range(len(outputs)),
        )

        def run() -> None:
            # As with the peers, a repeated call gets the same memory again.
            for name in entry.outputs:
                del self.tensors[name]
            results = launch([self.tensors[name] for name in entry.inputs])
            self.tensors |= zip(entry.outputs, results, strict=True)

        return run

    def call(self, function: Callable[..., torch.Tensor], on: Tensors) -> torch.Tensor:
        """Run the peer's function."""
        return function(*(on[name] for name in self.case.inputs))

    def differentiate(self, y: torch.Tensor, on: Tensors) -> Tensors:
        """Give the peer's gradients."""
        if not self.variables:
            return {}
        variables = [on[name] for name in self.variables]
        found = torch.autograd.grad(y, variables, on["dy"], retain_graph=True)
        return {"d" + n: g for n, g in zip(self.variables, found, strict=True)}

    def check(self, tolerance: float) -> None:
        """Compare our results with PyTorch's in f32."""
        wide = {
            name: self.tensors[name].detach().float().clone()
            for name in {*self.case.inputs, "dy"} & self.tensors.keys()
        }
        for name in self.variables:
            wide[name].requires_grad_()
        self.make_ours(self.case.forward, "fwd")()
        if self.variables:
            self.make_ours(self.case.backward, "bwd")()
        y = self.call(self.case.peer, wide)
        expected = {"y": y.detach(), **self.differentiate(y, wide)}
        if "running_mean" in wide:
            expected |= {f"new_{n}": wide[f"running_{n}"] for n in ("mean", "var")}
        for name, tensor in expected.items():
            error = relative_error(self.tensors[name], tensor)
            if not error <= tolerance:
                message = f"{name} has a relative error of {error}"
                raise dnngen.Error(message)

    def list_works(
        self, direction: str, *peers: Callable[..., torch.Tensor]
    ) -> list[Callable[[], object]]:
        """Give ours, and then each peer's."""
        case, on = self.case, self.tensors
        if direction == "fwd":
            theirs = [functools.partial(self.call, peer, on) for peer in peers]
            return [self.make_ours(case.forward, "fwd"), *theirs]
        backward = self.make_ours(case.backward, "bwd")
        if direction == "bwd":
            # One peer must not update the running statistics that another saved.
            running = [name for name in case.inputs if name.startswith("running")]
            ys = [self.call(p, on | {n: on[n].clone() for n in running}) for p in peers]
            return [
                backward,
                *(functools.partial(self.differentiate, y, on) for y in ys),
            ]
        forward = self.make_ours(case.forward, "fwd")

        def step(peer: Callable[..., torch.Tensor]) -> Tensors:
            return self.differentiate(self.call(peer, on), on)

        steps = (functools.partial(step, peer) for peer in peers)
        return [lambda: (forward(), backward()), *steps]


class Worker:
    """The state of a process that measures."""

    current: Worker

    def __init__(self, turn: Lock, bundle: bytes) -> None:
        """Become this process's worker."""
        Worker.current = self
        self._turn, self._has_turn = turn, False
        self._cases = list_cases()
        self._timer = Timer()
        self._bundle = dnngen.Bundle(bundle)
        torch.backends.cudnn.benchmark = True
        # The gradient is compiled before the turn is taken, and run repeatedly.
        autograd_config.force_non_lazy_backward_lowering = True
        autograd_config.donated_buffer = False

    def _compile_and_wait(self, *args: Any) -> Any:  # noqa: ANN401
        """Inductor and cuDNN tune at the first call, which needs a quiet GPU."""
        compiled = lookup_backend("inductor")(*args)
        self._has_turn = self._has_turn or self._turn.acquire()
        return compiled

    def measure(self, workload: str, number: int) -> list[Row]:
        """Give each direction with our time, eager mode's and torch.compile's."""
        case = self._cases[workload][number]
        trial = Trial(case, self._bundle, f"{workload}{number}", "cuda")
        torch.compiler.reset()
        compiled = torch.compile(
            case.peer, backend=self._compile_and_wait, dynamic=False
        )
        try:
            trial.call(compiled, trial.tensors)
            trial.fill()
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                trial.check(TOLERANCE[workload])
            rows = []
            for direction in case.timed:
                works = trial.list_works(direction, case.peer, compiled)
                ours, eager, theirs = self._timer.time(works)
                rows.append((direction, ours, eager, theirs))
            return rows
        finally:
            if self._has_turn:
                self._has_turn = False
                self._turn.release()
            trial.tensors.clear()
            self._timer.release_memory()


def measure(workload: str, number: int) -> list[Row]:
    """Run in a worker."""
    return Worker.current.measure(workload, number)


def compile_text(text: str, args: argparse.Namespace) -> bytes:
    """Give a bundle for the device."""
    device = dnngen.Device()
    flags = ["--target", device.target, "--cu-count", str(device.cu_count), "--json"]
    flags += ["--no-user-db", *(f"--perf-db={path}" for path in args.perf_db)]
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(folder) / "norms.mlir", Path(folder) / "norms.dnnb"
        source.write_text(text)
        run_tool(args.tool, "compile", source, *flags, "-o", path).checked()
        return path.read_bytes()


def time_all(cases: dict[tuple[str, int], Case], bundle: bytes) -> bool:
    """Print a row for each direction, and the means. Give whether all agreed."""
    context = multiprocessing.get_context("spawn")
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    ratios = collections.defaultdict(list)
    print("case\tlayout\tdirection\tours_us\teager_us\tcompiled_us\tratio")
    with concurrent.futures.ProcessPoolExecutor(
        min(len(os.sched_getaffinity(0)), 12), context, Worker, (context.Lock(), bundle)
    ) as pool:
        jobs = {pool.submit(measure, *key): key for key in cases}
        for job in concurrent.futures.as_completed(jobs):
            case = cases[jobs[job]]
            if job.exception():
                print(f"# {case.name} {case.layout}: {job.exception()}", flush=True)
                continue
            for direction, *times in job.result():
                ratio = min(times[1:]) / times[0]
                ratios[jobs[job][0]].append(ratio)
                figures = (f"{figure:.2f}" for figure in (*times, ratio))
                print(case.name, case.layout, direction, *figures, sep="\t", flush=True)
    for workload, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(
            f"# {workload}: {len(values)} ratios, {mean:.2f}, worst {min(values):.2f}"
        )
    print(f"# {torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    return not any(job.exception() for job in jobs)


def main() -> int:
    """Measure the workloads."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--filter", default="", help="a part of a case's name")
    add("--perf-db", action="append", default=[], help="as for dnn-gen")
    add("--print", action="store_true", help="print our functions, for dnn-gen tune")
    add("--emulate", metavar="TARGET", help="check tiny cases without a GPU")
    add_tool_flag(parser)
    args = parser.parse_args()
    cases = {
        (workload, number): case
        for workload, listed in list_cases(small=bool(args.emulate)).items()
        for number, case in enumerate(listed)
        if args.filter in case.name
    }
    text = "".join(case.get_text(f"{w}{n}") for (w, n), case in cases.items())
    if args.print:
        print(text, end="")
        return 0
    if not args.emulate:
        return int(not time_all(cases, compile_text(text, args)))
    os.environ.setdefault("DNN_HIP_LIBRARY", str(ROOT / "build/lib/libdnnemu.so"))
    os.environ["DNN_EMU_TARGET"] = args.emulate
    bundle = dnngen.Bundle(compile_text(text, args))
    for (workload, number), case in cases.items():
        trial = Trial(case, bundle, f"{workload}{number}", "cpu")
        trial.fill()
        trial.check(TOLERANCE[workload])
    print(f"{len(cases)} cases agree on the emulated {args.emulate}; nothing is timed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
