"""What the operators have in common."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

import torch

from dnngen.torch.types import TORCH_TYPES

if TYPE_CHECKING:
    from dnngen import Entry

Tensors = dict[str, torch.Tensor]


class Operator(abc.ABC):
    """A problem's flags and shapes. Tensors go by the names of its operands."""

    tolerance = 1e-5
    """How far sums in another order may stray, relative to the result's scale."""

    def __init__(self, entry: Entry) -> None:
        """Read the entry's canonical text, in which every flag has one value."""
        words = entry.problem.split()
        self.flags = dict(zip(words[1::2], words[2::2], strict=True))
        self.forward = entry.direction == "fwd"
        self.shapes = {operand.name: operand.shape for operand in entry.operands}
        self.inputs = [operand.name for operand in entry.operands if operand.is_input]
        self.outputs = [operand.name for operand in entry.operands if operand.is_output]
        self.dtype = TORCH_TYPES[entry.operands[0].type]
        self.tf32 = "--tf32" in self.flags
        self.precise_type = torch.float64
        self.read_flags()

    @abc.abstractmethod
    def read_flags(self) -> None:
        """Set the operator's own fields."""

    @abc.abstractmethod
    def compute(self, tensors: Tensors) -> Tensors:
        """Give the outputs as a PyTorch user would; this is what is timed."""

    def integers(self, *flags: str) -> list[int]:
        """Give the values of those of the flags that the problem has."""
        return [int(self.flags[flag]) for flag in flags if flag in self.flags]

    def number(self, flag: str, default: float) -> float:
        """Give a flag's value."""
        return float(self.flags.get(flag, default))

    def get_input_range(self) -> tuple[float, float]:
        """Give the range of float inputs, such that the result fits its type."""
        return -1, 1

    def fill_inputs(self, tensors: Tensors) -> None:
        """Put random values in the inputs."""
        for name in self.inputs:
            tensor = tensors[name]
            if not tensor.is_floating_point():
                tensor.copy_(
                    torch.randint(-128, 128, tensor.shape, device=tensor.device)
                )
            elif tensor.element_size() > 1:
                tensor.uniform_(*self.get_input_range())
            else:
                tensor.copy_(tensor.float().uniform_(*self.get_input_range()))

    def widen(self, tensors: Tensors) -> Tensors:
        """Give the inputs in the precise type and in row-major order."""
        return {
            name: tensors[name].to(self.precise_type, copy=True).contiguous()
            for name in self.inputs
        }

    def reference(self, tensors: Tensors) -> Tensors:
        """Give the outputs in a more precise type."""
        return self.compute(self.widen(tensors))

    def count_flops(self) -> int:
        """Give the nominal work of the matrix units."""
        return 0

    def count_bytes(self, tensors: Tensors) -> float:
        """Give the bytes that any implementation must move."""
        return sum(tensors[name].nbytes for name in self.inputs + self.outputs)
