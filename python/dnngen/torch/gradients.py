"""The backward call that autograd will make for a forward one.

Each function takes the forward call's results and arguments. The first result stands in
for its own gradient, which usually has the same layout.
"""

# ruff: noqa: ANN401 (the parameters are ATen's)

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


def _mask(*tensors: Any) -> list[bool]:
    return [x is not None and x.requires_grad for x in tensors]


def _convolution(y: Sequence[Any], x: Any, w: Any, b: Any, *window: Any) -> list[Any]:
    # One pixel fits both formats, and its gradient, a sum, has the contiguous strides.
    dy = y[0].flatten(1).view(y[0].shape) if y[0].shape[2:].numel() == 1 else y[0]
    return [dy, x, w, [0 if b is None else len(b)], *window, _mask(x, w, b)]


def _batch_norm(y: Sequence[Any], x: Any, w: Any, b: Any, *rest: Any) -> list[Any]:
    *running, training, _, epsilon = rest
    return [y[0], x, w, *running, *y[1:], training, epsilon, _mask(x, w, b)]


def _library_batch_norm(y: Sequence[Any], x: Any, w: Any, *rest: Any) -> list[Any]:
    return [x, y[0], w, *rest[1:3], *y[1:3], rest[-1], *y[3:]]


def _group_norm(y: Sequence[Any], x: Any, w: Any, b: Any, *rest: Any) -> list[Any]:
    return [y[0], x, *y[1:], w, *rest[:-1], _mask(x, w, b)]


def _layer_norm(y: Sequence[Any], x: Any, shape: Any, *rest: Any) -> list[Any]:
    return [y[0], x, shape, *y[1:], *rest[:2], _mask(x, *rest[:2])]


GRADIENTS: dict[str, Callable[..., list[Any]]] = {
    "convolution": _convolution,
    "native_batch_norm": _batch_norm,
    "cudnn_batch_norm": _library_batch_norm,
    "miopen_batch_norm": _library_batch_norm,
    "native_group_norm": _group_norm,
    "native_layer_norm": _layer_norm,
}
"""For the operators of which a model has many kinds."""
