"""One case in one process: its tensors, its step, and the ways to measure that."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import os
import time
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from comparison.timing import Timer

from .cases import NETWORKS, Case

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from pathlib import Path

    Work = Callable[[], object]

TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


@dataclasses.dataclass(frozen=True)
class Settings:
    """What all of a run's jobs share."""

    folder: Path
    """For caches and reference results; it lasts as long as the run."""
    tiny: bool
    emulated: bool
    type: str | None = None
    layout: str | None = None


class Subject:
    """Training keeps f32 weights under autocast; inference converts the model."""

    def __init__(self, case: Case, settings: Settings) -> None:
        """Build the model and its input."""
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.set_num_threads(1)
        self.case, self.settings = case, settings
        self.place = "cpu" if settings.emulated else "cuda"
        # From here on the stream is one that can be captured.
        self.timer = None if settings.emulated else Timer()
        self.dtype = TYPES[settings.type or ("bf16" if case.training else "f16")]
        self.model = case.build(self.place, tiny=settings.tiny)
        shape = case.get_shape(tiny=settings.tiny)
        usual = "last" if NETWORKS[case.network].channels_last else "first"
        self._format = torch.contiguous_format
        if (settings.layout or usual) == "last" and len(shape) in _LAST:
            self._format = _LAST[len(shape)]
            self.model.to(memory_format=self._format)  # type: ignore[call-overload]
        if not case.training:
            self.model.to(self.dtype)
        self.input = self.draw(shape)
        self._seed: Tensor | None = None
        # PyTorch takes seconds to import what its first seeded gradient needs.
        leaf = torch.ones(1, requires_grad=True)
        torch.autograd.grad(leaf, leaf, leaf.detach())

    def draw(self, shape: tuple[int, ...]) -> Tensor:
        """Give an input, the same in every process."""
        torch.manual_seed(1)
        x = torch.randn(shape).to(self.place, self.dtype)
        return x.contiguous(memory_format=self._format)

    def step(self, model: nn.Module, x: Tensor | None = None) -> tuple[Tensor, ...]:
        """Give the output, or in training the parameters' gradients."""
        x = self.input if x is None else x
        if not self.case.training:
            with torch.no_grad():
                return (model(x),)
        mixed = x.dtype != torch.float32
        with torch.autocast(self.place, x.dtype, enabled=mixed, cache_enabled=False):
            y = model(x)
        if self._seed is None:
            torch.manual_seed(2)
            self._seed = torch.empty_like(y).copy_(torch.randn(y.shape) / 64)
        return torch.autograd.grad(y, list(model.parameters()), self._seed.to(y))

    def find_error(self, result: tuple[Tensor, ...]) -> float:
        """Give a step's error relative to PyTorch's in f32."""
        torch.backends.cudnn.benchmark = False
        path = self.settings.folder / f"{self.case}.pt"
        if not path.exists():
            model = self.case.build(self.place, tiny=self.settings.tiny)
            exact = self.step(model, self.input.float())
            part = path.with_suffix(f".{os.getpid()}")
            torch.save(torch.cat([tensor.flatten() for tensor in exact]), part)
            part.rename(path)
        expected = torch.load(path)
        actual = torch.cat([tensor.flatten().float() for tensor in result])
        return float((actual - expected).norm() / expected.norm())

    def clock(self, work: Work, calls: int = 1) -> float:
        """Give the wall-clock seconds of a call, until the device has finished."""
        self._synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        self._synchronize()
        return (time.perf_counter() - start) / calls

    def _synchronize(self) -> None:
        if self.timer:
            torch.cuda.synchronize()

    @contextlib.contextmanager
    def share_gpu(self) -> Iterator[None]:
        """Have the GPU alone but while compiling, since a first call also autotunes."""
        from torch._dynamo.callback import callback_handler as handler  # noqa: PLC0415 (slow to import)

        # The kernel releases this kind of lock if its holder dies.
        with (self.settings.folder / "gpu.lock").open("w") as file:

            def acquire(_: object = None) -> None:
                fcntl.flock(file, fcntl.LOCK_EX)

            def release(_: object = None) -> None:
                self._synchronize()
                fcntl.flock(file, fcntl.LOCK_UN)

            acquire()
            handler.register_start_callback(release)
            handler.register_end_callback(acquire)
            try:
                yield
            finally:
                handler.clear()
                self._synchronize()
                torch.cuda.empty_cache()
