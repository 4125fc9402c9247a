"""One torchvision model, with seeded weights, on our kernels and on PyTorch's."""

from __future__ import annotations

import copy
import functools
from typing import TYPE_CHECKING, Any

import torch
import torchvision
from torch import nn

import dnngen
from dnngen.torch import Backend
from dnngen.torch.types import TORCH_TYPES

from .timing import Timer

if TYPE_CHECKING:
    from collections.abc import Callable

_HEAVY_OPS = ("conv", "mm", "pool", "mean")


def _get_error(actual: torch.Tensor, exact: torch.Tensor) -> float:
    return float((actual.double() - exact).norm() / exact.norm())


class Network:
    """The model and a batch of images."""

    def __init__(self, name: str, batch: int, size: int, flags: list[str]) -> None:
        """Make a model whose activations are scaled as a trained one's are."""
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.set_num_threads(2)
        torch.manual_seed(0)
        self.place = "cuda" if torch.cuda.is_available() else "cpu"
        if self.place == "cpu" and not dnngen.Device().emulated:
            message = "PyTorch does not see the GPU"
            raise dnngen.Error(message)
        self.backend = Backend(flags)
        self.model = torchvision.models.get_model(name).to(self.place)
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0
            elif isinstance(module, nn.BatchNorm2d):
                # Mostly linear activations keep an untrained network from chaos.
                nn.init.uniform_(module.weight, 0.2, 0.6)
                nn.init.uniform_(module.bias, 0.2, 0.8)
                module.momentum = 1
        with torch.no_grad():
            self.model(torch.randn(16, 3, size, size, device=self.place))
        self.images = torch.randn(batch, 3, size, size, device=self.place)

    def _convert(self, *dtypes: torch.dtype) -> tuple[Any, torch.Tensor]:
        """Give copies of the model and the images, rounded to each type in turn."""
        model, images = copy.deepcopy(self.model), self.images
        for dtype in dtypes:
            model = model.to(dtype=dtype, memory_format=torch.channels_last)
            images = images.to(dtype=dtype, memory_format=torch.channels_last)
        return model, images

    def _judge(
        self, ours: torch.Tensor, eager: torch.Tensor, exact: torch.Tensor
    ) -> tuple[bool, str]:
        errors = _get_error(ours, exact), _get_error(eager, exact)
        left = {
            op
            for placement in self.backend.placements
            for op in placement.ops
            if not placement.entry and any(part in op for part in _HEAVY_OPS)
        }
        text = "relative error {:.2e} (PyTorch's {:.2e})".format(*errors)
        if left:
            text += f"; left to PyTorch: {', '.join(sorted(left))}"
        allowed = 2 * errors[1] + torch.finfo(ours.dtype).eps
        return errors[0] <= allowed and not left, text

    def check_gradients(self, type_name: str) -> tuple[bool, str]:
        """Compare all parameters' gradients in a training step."""
        dtype = TORCH_TYPES[type_name]
        seed = torch.randn(len(self.images), 1000, device=self.place).to(dtype) / 64

        def differentiate(*dtypes: torch.dtype, ours: bool = False) -> torch.Tensor:
            model, images = self._convert(*dtypes)
            run = torch.compile(model, backend=self.backend) if ours else model
            run(images).backward(seed.to(images.dtype))
            return torch.cat([weight.grad.flatten() for weight in model.parameters()])

        return self._judge(
            differentiate(dtype, ours=True),
            differentiate(dtype),
            differentiate(dtype, torch.float64),
        )

    def check_inference(
        self, wait_for_turn: Callable[[], None], *, inductor: bool
    ) -> tuple[bool, str]:
        """Compare f16 logits and, on a GPU, time them."""
        self.model.eval()
        model, images = self._convert(torch.float16)
        with torch.no_grad():
            exact_model, exact_images = self._convert(torch.float16, torch.float64)
            exact = torch.cat(list(map(exact_model, torch.split(exact_images, 32))))
            ours = torch.compile(model, backend=self.backend)
            logits = ours(images)
            if self.place == "cpu":
                return self._judge(logits, model(images), exact)

            # Autotuning, which is part of a first run, must have the GPU to itself.
            wait_once = functools.cache(wait_for_turn)
            torch.backends.cudnn.benchmark = True
            runs = [ours, model]
            if inductor:
                runs.append(torch.compile(model, backend=_inductor_then(wait_once)))
                runs[-1](images)
            wait_once()
            passed, text = self._judge(logits, model(images), exact)
            torch.cuda.synchronize()
            times = Timer().time([functools.partial(run, images) for run in runs])
        text += f"; ours {times[0]:.0f} us"
        for name, time in zip(("eager", "torch.compile"), times[1:], strict=False):
            text += f", {name} {time:.0f} us (ratio {time / times[0]:.2f})"
        return passed, text


def _inductor_then(after: Callable[[], None]) -> Callable[..., Any]:
    """Give the default back end, with a call between compiling and running."""
    from torch._inductor import config  # noqa: PLC0415 (slow to import)
    from torch._inductor.compile_fx import compile_fx  # noqa: PLC0415

    config.compile_threads = 1

    def backend(module: torch.fx.GraphModule, inputs: list[Any]) -> object:
        compiled = compile_fx(module, inputs)
        after()
        return compiled

    return backend
