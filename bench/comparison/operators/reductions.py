"""Reductions, L1 loss and LRN."""

from __future__ import annotations

import math

import torch
from torch.nn import functional

from .base import Operator, Tensors

_KINDS = ("sum", "prod", "min", "max", "amax", "mean", "norm1", "norm2")


def _get_range_for_sum(terms: int, dtype: torch.dtype) -> tuple[float, float]:
    """Give a range whose sums neither cancel nor overflow f16."""
    scale = min(1, 40_000 / terms) if dtype == torch.float16 else 1
    return -scale / 2, scale


class Reduce(Operator):
    """A reduction over any axes."""

    def read_flags(self) -> None:
        """Read the kind and the axes."""
        self.kind = _KINDS[int(self.flags["-O"])]
        self.axes = [int(axis) for axis in self.flags["-R"].split(",")]
        self.terms = math.prod(self.shapes["x"][axis] for axis in self.axes)
        self.alpha, self.beta = self.number("-A", 1), self.number("-B", 0)
        if self.kind == "prod":
            self.tolerance *= math.sqrt(self.terms)

    def get_input_range(self) -> tuple[float, float]:
        """Keep sums and products within the type."""
        if self.kind == "prod":
            return 1 - self.terms**-0.5, 1 + self.terms**-0.5
        if self.kind in {"sum", "norm1"}:
            return _get_range_for_sum(self.terms, self.dtype)
        return -0.5, 1

    def _reduce(self, x: torch.Tensor) -> Tensors:
        if self.kind.startswith("norm"):
            return {"y": torch.linalg.vector_norm(x, int(self.kind[-1]), self.axes)}
        if self.kind in {"sum", "mean"}:
            return {"y": getattr(x, self.kind)(self.axes)}
        x = x.abs() if self.kind == "amax" else x
        if self.kind != "prod" and "indices" not in self.shapes:
            return {"y": x.amin(self.axes) if self.kind == "min" else x.amax(self.axes)}
        count = len(self.axes)
        x = x.movedim(self.axes, list(range(-count, 0))).flatten(-count)
        if self.kind == "prod":
            return {"y": x.prod(-1)}
        y, indices = x.min(-1) if self.kind == "min" else x.max(-1)
        return {"y": y, "indices": indices}

    def compute(self, tensors: Tensors) -> Tensors:
        """Reduce, then scale."""
        outputs = self._reduce(tensors["x"])
        if self.alpha != 1:
            outputs["y"] = outputs["y"] * self.alpha
        if self.beta != 0:
            prior = tensors["y"].view_as(outputs["y"])
            outputs["y"] = outputs["y"].add(prior, alpha=self.beta)
        return outputs


class L1Loss(Operator):
    """The loss, or its gradients with respect to both arguments."""

    def read_flags(self) -> None:
        """Read the reduction."""
        self.reduction = ("none", "sum", "mean")[int(self.flags["-R"])]
        self.terms = math.prod(self.shapes["x"])

    def get_input_range(self) -> tuple[float, float]:
        """Keep the sum within the type."""
        if self.forward and self.reduction == "sum":
            return _get_range_for_sum(self.terms, self.dtype)
        return -1, 1

    def compute(self, tensors: Tensors) -> Tensors:
        """Write the gradient as autograd does."""
        x, target = tensors["x"], tensors["target"]
        if self.forward:
            return {"y": functional.l1_loss(x, target, reduction=self.reduction)}
        dy = tensors["dy"] / self.terms if self.reduction == "mean" else tensors["dy"]
        dx = (x - target).sign() * dy
        return {"dx": dx, "dtarget": -dx}


class Lrn(Operator):
    """Across or within channels."""

    def read_flags(self) -> None:
        """Read the window and the constants."""
        self.size = int(self.flags["-N"])
        self.across = self.flags["-m"] == "cross"
        self.alpha, self.beta, self.k = (
            float(self.flags[f]) for f in ("-A", "-B", "-K")
        )

    def get_input_range(self) -> tuple[float, float]:
        """Make the squares matter beside k, however small alpha is."""
        scale = (
            min(math.sqrt(self.k / self.alpha), 100) if self.k * self.alpha > 0 else 1
        )
        return -scale, scale

    def _mean_of_window(self, x: torch.Tensor, *, mirrored: bool) -> torch.Tensor:
        margins = [(self.size - 1) // 2, self.size // 2][:: -1 if mirrored else 1]
        if not self.across:
            return functional.avg_pool2d(functional.pad(x, margins * 2), self.size, 1)
        padded = functional.pad(x.unsqueeze(1), [0, 0, 0, 0, *margins])
        return functional.avg_pool3d(padded, (self.size, 1, 1), 1).squeeze(1)

    def compute(self, tensors: Tensors) -> Tensors:
        """Take the steps of local_response_norm, which has one kind and no kernel."""
        x = tensors["x"]
        base = self._mean_of_window(x * x, mirrored=False).mul(self.alpha).add(self.k)
        factor = base.pow(-self.beta)
        if self.forward:
            return {"y": x * factor}
        direct = tensors["dy"] * factor
        spread = self._mean_of_window(direct * x / base, mirrored=True)
        return {"dx": direct.addcmul(x, spread, value=-2 * self.alpha * self.beta)}
