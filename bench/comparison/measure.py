"""Runs one problem on our kernels and on PyTorch's, checks it and times it."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING

import torch

import dnngen
from dnngen.torch.types import TORCH_TYPES

from .checks import check_output, has_same_bits, poison, relative_error
from .operators import make_operator
from .timing import Timer

if TYPE_CHECKING:
    from collections.abc import Callable

    from .jobs import Result, Settings
    from .operators.base import Operator, Tensors


def _first_line(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [""]
    own = isinstance(error, dnngen.Error)
    return (lines[0] if own else f"{type(error).__name__}: {lines[0]}")[:600]


def _compile(operator: Operator, tensors: Tensors) -> Callable[[], object]:
    from torch._inductor import config  # noqa: PLC0415 (slow to import)

    config.compile_threads = 1
    # The warm-up processes share the GPU, so their autotuning is not to be kept.
    config.autotune_local_cache = False
    torch.compiler.reset()
    return functools.partial(torch.compile(operator.compute, dynamic=False), tensors)


class Measurer:
    """The device, the bundle and the measured rates of one process."""

    def __init__(self, settings: Settings) -> None:
        """Open the device that PyTorch uses, or the emulator."""
        self._settings = settings
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        if torch.cuda.is_available():
            torch.zeros(1, device="cuda")
            self.device = dnngen.Device(0, "hip" if torch.version.hip else "cuda")
        else:
            self.device = dnngen.Device()
        self._place = "cpu" if self.device.emulated else "cuda"
        timing = settings.time_ours and not self.device.emulated
        self._timer = Timer() if timing else None

    def describe(self) -> str:
        """Name the device and the peer."""
        text = f"{self.device}, PyTorch {torch.__version__}"
        if self.device.emulated:
            return text + " on the CPU; nothing is timed"
        library = "MIOpen" if torch.version.hip else "cuDNN"
        version: Callable[[], object] = torch.backends.cudnn.version
        return f"{text}, {library} {version()}"

    def is_healthy(self) -> bool:
        """Tell whether the device still works; a kernel's fault is lasting."""
        try:
            self.device.synchronize()
        except dnngen.Error:
            return False
        return True

    @functools.cached_property
    def _bundle(self) -> dnngen.Bundle:
        return dnngen.Bundle(self._settings.bundle, self.device)

    def set_up(self, entry: dnngen.Entry) -> tuple[Operator, Tensors]:
        """Give the operator and its tensors, with random inputs."""
        torch.manual_seed(0)
        tensors = {
            operand.name: torch.empty_strided(
                operand.shape,
                operand.strides,
                dtype=TORCH_TYPES[operand.type],
                device=self._place,
            )
            for operand in entry.operands
        }
        operator = make_operator(entry)
        operator.fill_inputs(tensors)
        return operator, tensors

    def warm_torch_compile(self, job: Result) -> None:
        """Have torch.compile build, and so cache, its kernels for a problem."""
        _compile(*self.set_up(self._bundle.find(*job.key)))()

    def measure(self, result: Result) -> Result:
        """Fill in the result, with the cause if anything fails."""
        try:
            self._measure(result)
        except Exception as error:  # noqa: BLE001 (no problem may end the run)
            result.error = _first_line(error)
        if self._place == "cuda":
            with contextlib.suppress(RuntimeError):
                if torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[0]:
                    torch.cuda.empty_cache()
        return result

    def _measure(self, result: Result) -> None:
        entry = self._bundle.find(*result.key)
        result.name = entry.name
        operator, tensors = self.set_up(entry)
        size = entry.workspace_size()
        workspace = torch.empty(size, dtype=torch.uint8, device=self._place)

        def launch() -> None:
            if self.device.emulated:
                entry.launch(*tensors.values())
            else:
                entry.launch_pointers(
                    [tensor.data_ptr() for tensor in tensors.values()],
                    (workspace.data_ptr(), size),
                    torch.cuda.current_stream().cuda_stream,
                )

        def run_afresh() -> Tensors:
            outputs = {o.name: tensors[o.name] for o in entry.operands if o.is_output}
            workspace.fill_(255)
            for name, output in outputs.items():
                if name in before:
                    output.copy_(before[name])
                else:
                    poison(output)
            launch()
            self.device.synchronize()
            return outputs

        before = {
            operand.name: tensors[operand.name].clone()
            for operand in entry.operands
            if operand.is_input and operand.is_output
        }
        if self._settings.check:
            first = {name: output.clone() for name, output in run_afresh().items()}
            second = run_afresh()
            expected = operator.reference(tensors | before)
            if result.is_contraction and operator.dtype == torch.float32:
                name = next(iter(first))
                peer = operator.compute(tensors | before)[name]
                result.ours_f32_error = relative_error(first[name], expected[name])
                result.eager_f32_error = relative_error(peer, expected[name])
            result.worst_error = max(
                check_output(name, output, expected.pop(name), operator.tolerance)
                for name, output in first.items()
            )
            if not all(has_same_bits(first[name], second[name]) for name in first):
                result.error = "two runs gave different bits"
            del first
        if self._timer:
            self._time(self._timer, result, launch, operator, tensors)

    def _time(
        self,
        timer: Timer,
        result: Result,
        launch: Callable[[], object],
        operator: Operator,
        tensors: Tensors,
    ) -> None:
        peers: dict[str, Callable[[], object]] = {}
        if self._settings.time_peer:
            peers["eager_us"] = functools.partial(operator.compute, tensors)
        if self._settings.time_compiled and not result.is_contraction:
            peers["compiled_us"] = _compile(operator, tensors)
        for name, peer in list(peers.items()):
            try:
                peer()
            except RuntimeError as error:
                result.note = f"PyTorch cannot run it: {_first_line(error)}"
                del peers[name]
        times = timer.time([launch, *peers.values()])
        for name, time in zip(["ours_us", *peers], times, strict=True):
            setattr(result, name, round(time, 3))

        floor = operator.count_bytes(tensors) / timer.copy_rate
        flops = operator.count_flops()
        if flops and operator.dtype.itemsize > 1 and not operator.tf32:
            floor = max(floor, flops / timer.matmul_rate(operator.dtype))
        result.floor_us = round(floor, 5)
