"""The operators that eager mode takes, and the layouts of their results in PyTorch.

Each function takes the call's arguments, and gives the order in memory of the first
results. The others are row-major.
"""

# ruff: noqa: ANN401 (the parameters are ATen's)

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .layout import Order, channels_last, layout_of, row_major
from .rules.resize import NAMES as RESIZES
from .trace import UnsupportedError

_C: Any = torch._C  # noqa: SLF001
_PLAIN = {rank: row_major(rank) for rank in (4, 5)}
Format = Callable[..., tuple[Order, ...]]


def _convolution(x: Any, w: Any, bias: Any, *window: Any) -> tuple[Order, ...]:
    """Ask PyTorch, where the answer depends on its library and on the environment."""
    rank = x.dim()
    planar = [x, w]
    if rank == w.dim() == 3:  # noqa: PLR2004 (ATen gives it a height of 1)
        if w.is_contiguous():
            return ()
        planar = [x.contiguous().unsqueeze(2), w.unsqueeze(2)]
    if (
        layout_of(planar[0]).suggested
        == layout_of(planar[1]).suggested
        == _PLAIN.get(max(rank, 4))
    ):
        return ()
    try:
        backend = _C._select_conv_backend(x, w, bias, *window)  # noqa: SLF001
    except (RuntimeError, IndexError) as error:
        message = "its arguments are not valid"
        raise UnsupportedError(message) from error
    chosen = _C._conv_determine_backend_memory_format(*planar, backend)  # noqa: SLF001
    return () if chosen == torch.contiguous_format else (channels_last(rank),)


def _convolution_backward(_: Any, x: Any, w: Any, *rest: Any) -> tuple[Order, ...]:
    orders = _convolution(x, w, None, *rest[1:-1]) * 2
    # The libraries give the filter's gradient the format that x suggests once it is in
    # theirs. One channel, or one pixel, is in both already.
    if orders and not x.is_cpu and x.is_contiguous() and _has_both_formats(x):
        return orders[0], layout_of(x).suggested
    return orders


def _has_both_formats(x: Any) -> bool:
    return x.dim() in _PLAIN and 1 in {x.shape[1], x.shape[2:].numel()}


def _like(
    slot: int, count: int = 1, *, rank: int = 0, cpu_only: bool = False
) -> Format:
    """Follow the memory format that an argument suggests, if it has `rank` axes."""

    def find(*args: Any) -> tuple[Order, ...]:
        x = args[slot]
        follows = rank in {0, x.dim()} and (x.is_cpu or not cpu_only)
        return (layout_of(x).suggested,) * (count * follows)

    return find


def _contiguous(*_: Any) -> tuple[Order, ...]:
    return ()


def _batch_norm(x: Any, *_: Any) -> tuple[Order, ...]:
    layout = layout_of(x)
    if x.is_cpu:
        return () if x.is_contiguous() else (layout.suggested,)
    return (layout.order,)


def _batch_norm_backward(_: Any, x: Any, *rest: Any) -> tuple[Order, ...]:
    if x.is_cpu:
        return _batch_norm(x)
    layout, training = layout_of(x), rest[5]
    return (layout.suggested,) * (training and layout.packed)


FORMATS: dict[str, Format] = {
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "native_batch_norm": _batch_norm,
    "native_batch_norm_backward": _batch_norm_backward,
    # Batch norm picks its library before it reaches the dispatcher.
    **{
        f"{library}_batch_norm{suffix}": _like(0)
        for library in ("miopen", "cudnn")
        for suffix in ("", "_backward")
    },
    "native_group_norm": _like(0, cpu_only=True),
    "native_group_norm_backward": _like(1, cpu_only=True),
    **{
        name + suffix: _contiguous
        for name in ("native_layer_norm", "_fused_rms_norm")
        for suffix in ("", "_backward")
    },
    **{
        name + suffix: _contiguous
        for name in ("_softmax", "_log_softmax")
        for suffix in ("", "_backward_data")
    },
    "max_pool2d_with_indices": _like(0, 2, rank=4),
    "max_pool2d_with_indices_backward": _like(1, rank=4),
    "max_pool3d_with_indices": _like(0, 2, rank=5),
    "max_pool3d_with_indices_backward": _like(1, rank=5),
    "avg_pool2d": _like(0, rank=4),
    "avg_pool2d_backward": _like(1, rank=4),
    "avg_pool3d": _contiguous,
    "avg_pool3d_backward": _contiguous,
    "_adaptive_avg_pool2d": _like(0, rank=4),
    "_adaptive_avg_pool2d_backward": _like(1, rank=4),
    "_adaptive_avg_pool3d": _contiguous,
    "_adaptive_avg_pool3d_backward": _contiguous,
    "adaptive_max_pool2d": _like(0, 2, rank=4),
    "adaptive_max_pool2d_backward": _like(1, rank=4),
    "adaptive_max_pool3d": _contiguous,
    "adaptive_max_pool3d_backward": _contiguous,
    **dict.fromkeys(RESIZES.values(), _like(0)),
    **{f"{name}_backward": _like(0, rank=4) for name in RESIZES.values()},
    "upsample_trilinear3d_backward": _like(0),
}
