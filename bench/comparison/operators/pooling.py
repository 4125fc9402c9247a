"""Pooling. Where PyTorch refuses a window, the padding is spelt out for it."""

from __future__ import annotations

import math

import torch
from torch.nn import functional

from .base import Operator, Tensors


class _Pool(Operator):
    def read_flags(self) -> None:
        self.window = self.integers("-Z", "-y", "-x")
        self.stride = self.integers("-s", "-v", "-u")
        self.pad = self.integers("-o", "-p", "-q")
        self.rank = len(self.window)
        self.image = self.shapes["x" if self.forward else "dx"][2:]
        self.pooled = self.shapes["y" if self.forward else "dy"][2:]
        self.is_native = True
        self.margins: list[int] = []
        for size, count, window, stride, pad in zip(
            self.image, self.pooled, self.window, self.stride, self.pad, strict=True
        ):
            self.is_native &= 2 * pad <= window <= size
            self.is_native &= count == (size + 2 * pad - window) // stride + 1
            self.margins[:0] = [pad, (count - 1) * stride + window - size - pad]


class AveragePool(_Pool):
    """With or without the padding counted."""

    def compute(self, tensors: Tensors) -> Tensors:
        """Take a window that covers the image as a mean, which is much faster."""
        source = tensors["x" if self.forward else "dy"]
        if tuple(self.window) == self.image and self.is_native and not any(self.pad):
            if self.forward:
                return {"y": source.mean(tuple(range(2, source.dim())), keepdim=True)}
            share = (source / math.prod(self.image)).expand(self.shapes["dx"])
            return {"dx": torch.empty_like(tensors["dx"]).copy_(share)}
        if not self.is_native:
            return self._compute_padded(source)
        clauses = self.window, self.stride, self.pad, False, self.flags["-m"] != "avg"
        if self.forward:
            pool = getattr(functional, f"avg_pool{self.rank}d")
            return {"y": pool(source, *clauses)}
        backward = getattr(torch.ops.aten, f"avg_pool{self.rank}d_backward")
        return {"dx": backward(source, tensors["dx"], *clauses, None)}

    def _compute_padded(self, source: torch.Tensor) -> Tensors:
        pool = getattr(functional, f"avg_pool{self.rank}d")
        clauses = self.window, self.stride, 0, False, True, None
        inside = functional.pad(source.new_ones(1, 1, *self.image), self.margins)
        # The part of each window that counts.
        part = pool(inside, *clauses) if self.flags["-m"] == "avg" else inside.max()
        part = part.where(part > 0, 1)
        if self.forward:
            return {"y": pool(functional.pad(source, self.margins), *clauses) / part}
        backward = getattr(torch.ops.aten, f"avg_pool{self.rank}d_backward")
        padded = source.new_empty(*source.shape[:2], *inside.shape[2:])
        dx = backward(source / part, padded, *clauses)
        return {"dx": functional.pad(dx, [-margin for margin in self.margins])}

    def reference(self, tensors: Tensors) -> Tensors:
        """Give the gradient a tensor from which to take its shape."""
        wide = self.widen(tensors)
        if not self.forward:
            wide["dx"] = wide["dy"].new_empty(self.shapes["dx"])
        return self.compute(wide)


class MaxPool(_Pool):
    """PyTorch reads and writes 64-bit indices of its own."""

    def _pool(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Give the maxima and their offsets in the image, -1 for an empty window."""
        pool = getattr(torch.ops.aten, f"max_pool{self.rank}d_with_indices")
        if self.is_native:
            y, offsets = pool(x, self.window, self.stride, self.pad)
            return y, offsets
        padded = functional.pad(x, self.margins, value=-math.inf)
        y, winners = pool(padded, self.window, self.stride)
        positions = torch.arange(math.prod(self.image), device=x.device)
        positions = functional.pad(positions.view(self.image), self.margins, value=-1)
        return y.clamp(min=torch.finfo(self.dtype).min), positions.flatten()[winners]

    def _to_our_indices(self, offsets: torch.Tensor) -> torch.Tensor:
        if self.flags["-M"] == "1":
            return offsets
        taps = torch.zeros_like(offsets)
        for axis, size in enumerate(self.image):
            starts = torch.arange(self.pooled[axis], device=offsets.device)
            starts = starts * self.stride[axis] - self.pad[axis]
            coordinate = offsets // math.prod(self.image[axis + 1 :]) % size
            coordinate -= starts.view(-1, *[1] * (self.rank - 1 - axis))
            taps = taps * self.window[axis] + coordinate
        return taps.where(offsets >= 0, -1)

    def fill_inputs(self, tensors: Tensors) -> None:
        """Give the gradient the indices of a real forward pass."""
        super().fill_inputs(tensors)
        if "indices" in self.inputs:
            offsets = self._pool(torch.rand_like(tensors["dx"]))[1]
            self.torch_indices = offsets
            tensors["indices"].copy_(self._to_our_indices(offsets))

    def _get_offsets(self, tensors: Tensors) -> torch.Tensor:
        return self._pool(tensors["x"])[1] if "x" in tensors else self.torch_indices

    def _scatter(self, tensors: Tensors) -> Tensors:
        dy, offsets = tensors["dy"].flatten(2), self._get_offsets(tensors).flatten(2)
        dx = dy.new_zeros(*dy.shape[:2], math.prod(self.image) + 1)
        return {"dx": dx.scatter_add_(2, offsets + 1, dy)[..., 1:]}

    def compute(self, tensors: Tensors) -> Tensors:
        """Keep the indices only if the problem does."""
        if self.forward:
            y, offsets = self._pool(tensors["x"])
            return (
                {"y": y, "indices": offsets} if "indices" in self.shapes else {"y": y}
            )
        if not self.is_native:
            return self._scatter(tensors)
        backward = getattr(
            torch.ops.aten, f"max_pool{self.rank}d_with_indices_backward"
        )
        clauses = self.window, self.stride, self.pad, [1] * self.rank, False
        offsets = self._get_offsets(tensors)
        return {"dx": backward(tensors["dy"], tensors["dx"], *clauses, offsets)}

    def reference(self, tensors: Tensors) -> Tensors:
        """Give the indices in our form."""
        wide = self.widen(tensors)
        if not self.forward:
            return self._scatter(wide)
        outputs = self.compute(wide)
        if "indices" in outputs:
            outputs["indices"] = self._to_our_indices(outputs["indices"])
        return outputs
