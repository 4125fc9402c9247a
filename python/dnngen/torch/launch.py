"""Calls an entry on PyTorch tensors from within a graph."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dnngen import Entry, Operand

    Launcher = Callable[..., list[torch.Tensor]]


def _lay_out(tensor: torch.Tensor, operand: Operand) -> torch.Tensor:
    """Give the tensor, or a copy if it is not laid out as it was when traced."""
    if (
        operand.has_strides(tensor.stride())
        and tensor.data_ptr() % operand.alignment == 0
    ):
        return tensor
    warnings.warn(
        "dnngen: copying a tensor that is misaligned or has other strides than traced",
        stacklevel=1,
    )
    copy = tensor.new_empty_strided(operand.shape, operand.strides)
    distinct = tuple(slice(None if stride else 1) for stride in operand.strides)
    copy[distinct] = tensor[distinct]
    return copy


def make_launcher(entry: Entry, outputs: Sequence[torch.Tensor]) -> Launcher:
    """Give a function from the entry's inputs to new tensors like `outputs`."""
    entry.load()
    device = outputs[0].device
    layouts = [(tuple(like.shape), like.stride(), like.dtype) for like in outputs]
    inputs = [operand for operand in entry.operands if operand.is_input]
    size = entry.workspace_size()

    def launch(*tensors: torch.Tensor) -> list[torch.Tensor]:
        arguments = [
            tensor
            if tensor.stride() == operand.strides
            and tensor.data_ptr() % operand.alignment == 0
            else _lay_out(tensor, operand)
            for tensor, operand in zip(tensors, inputs, strict=True)
        ]
        results = [
            torch.empty_strided(shape, strides, dtype=dtype, device=device)
            for shape, strides, dtype in layouts
        ]
        arguments += results
        if device.type == "cpu":
            entry.launch(
                *(
                    tensor.detach().as_strided(operand.shape, operand.strides)
                    for tensor, operand in zip(arguments, entry.operands, strict=True)
                )
            )
            return results
        # PyTorch's allocator keeps the workspace for this stream, in a graph too.
        workspace = (
            torch.empty(size, dtype=torch.uint8, device=device) if size else None
        )
        entry.launch_pointers(
            [tensor.data_ptr() for tensor in arguments],
            (0, 0) if workspace is None else (workspace.data_ptr(), size),
            torch.cuda.current_stream(device).cuda_stream,
        )
        return results

    launch.__name__ = entry.name
    return launch
