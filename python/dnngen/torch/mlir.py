"""Writes one function of the dnn dialect as text."""

from __future__ import annotations

import dataclasses
import math
import struct
from typing import TYPE_CHECKING

import torch

from .types import TORCH_TYPES

if TYPE_CHECKING:
    from collections.abc import Sequence

_TYPE_NAMES = {dtype: name for name, dtype in TORCH_TYPES.items()} | {torch.bool: "i1"}


class UnsupportedError(Exception):
    """Says why an operator stays with PyTorch."""


@dataclasses.dataclass(frozen=True)
class Type:
    """A ranked tensor type."""

    shape: tuple[int, ...]
    dtype: torch.dtype

    def __str__(self) -> str:
        """Give MLIR's spelling."""
        extents = "".join(f"{extent}x" for extent in self.shape)
        return f"tensor<{extents}{_TYPE_NAMES[self.dtype]}>"


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    """An SSA value. Arithmetic on it, also with numbers, emits elementwise ops."""

    function: Function
    name: str
    type: Type

    def lift(self, other: Value | float) -> Value:
        """Make a number a constant of this value's type."""
        if isinstance(other, Value):
            return other
        return self.function.emit(
            f"arith.constant dense<{_format_f32(other)}> : {self.type}", self.type
        )

    def apply(self, op: str, *others: Value | float) -> Value:
        """Emit an op whose operands and result have one type."""
        names = ", ".join(self.lift(value).name for value in (self, *others))
        return self.function.emit(f"{op} {names} : {self.type}", self.type)

    def select(
        self,
        predicate: str,
        other: Value | float,
        then: Value | float,
        otherwise: Value | float,
    ) -> Value:
        """Give `then` where this value compares to `other`, else `otherwise`."""
        test = self.function.emit(
            f"arith.cmpf {predicate}, {self.name}, {self.lift(other).name}"
            f" : {self.type}",
            Type(self.type.shape, torch.bool),
        )
        choices = f"{self.lift(then).name}, {self.lift(otherwise).name}"
        return self.function.emit(
            f"arith.select {test.name}, {choices} : {test.type}, {self.type}", self.type
        )

    def cast(self, dtype: torch.dtype) -> Value:
        """Widen to f32, or round from it."""
        if dtype == self.type.dtype:
            return self
        op = "arith.extf" if dtype == torch.float32 else "arith.truncf"
        result = Type(self.type.shape, dtype)
        return self.function.emit(f"{op} {self.name} : {self.type} to {result}", result)

    def broadcast(self, shape: tuple[int, ...], axes: Sequence[int]) -> Value:
        """Make this value's axes the `axes` of a tensor of `shape`."""
        if shape == self.type.shape:
            return self
        result = Type(shape, self.type.dtype)
        text = f"dnn.broadcast {self.name} dims {list(axes)} : {self.type} -> {result}"
        return self.function.emit(text, result)

    def __add__(self, other: Value | float) -> Value:
        """Add."""
        return self.apply("arith.addf", other)

    def __sub__(self, other: Value | float) -> Value:
        """Subtract."""
        return self.apply("arith.subf", other)

    def __mul__(self, other: Value | float) -> Value:
        """Multiply."""
        return self if other == 1 else self.apply("arith.mulf", other)

    def __truediv__(self, other: Value | float) -> Value:
        """Divide."""
        return self.apply("arith.divf", other)

    def __neg__(self) -> Value:
        """Negate."""
        return self.apply("arith.negf")


def _format_f32(number: float) -> str:
    if abs(number) <= torch.finfo(torch.float32).max:
        return f"{float(number):.9e}"
    special = number if math.isnan(number) else math.copysign(math.inf, number)
    return "0x" + struct.pack(">f", special).hex().upper()


def _declare(type_: Type, name: str, strides: Sequence[int]) -> str:
    attributes = f'dnn.name = "{name}"'
    if strides:
        attributes += f", dnn.strides = array<i64: {', '.join(map(str, strides))}>"
    return f"{type_} {{{attributes}}}"


class Function:
    """The arguments, body and results of a function."""

    def __init__(self) -> None:
        """Start an empty function."""
        self._arguments: list[str] = []
        self._body: list[str] = []
        self._results: list[tuple[Value, str]] = []

    def add_argument(self, type_: Type, strides: Sequence[int]) -> Value:
        """Give a new argument."""
        name = f"in{len(self._arguments)}"
        self._arguments.append(f"%{name}: {_declare(type_, name, strides)}")
        return Value(self, "%" + name, type_)

    def add_result(self, value: Value, strides: Sequence[int]) -> None:
        """Have the function return `value`."""
        name = f"out{len(self._results)}"
        self._results.append((value, _declare(value.type, name, strides)))

    def emit(self, text: str, type_: Type) -> Value:
        """Append an op with one result."""
        name = f"%{len(self._body)}"
        self._body.append(f"{name} = {text}")
        return Value(self, name, type_)

    def emit_dnn(
        self,
        text: str,
        operands: Sequence[Value],
        results: Sequence[Type],
    ) -> list[Value]:
        """Append a dnn op; each `{}` in `text` stands for an operand."""
        names = [f"%v{len(self._body)}_{index}" for index in range(len(results))]
        self._body.append(
            f"{', '.join(names)} = dnn.{text.format(*(v.name for v in operands))}"
            f" : ({', '.join(str(value.type) for value in operands)})"
            f" -> ({', '.join(map(str, results))})"
        )
        return [Value(self, *pair) for pair in zip(names, results, strict=True)]

    def get_text(self, name: str) -> str:
        """Give the whole function."""
        names = ", ".join(value.name for value, _ in self._results)
        types = ", ".join(str(value.type) for value, _ in self._results)
        lines = [
            f"func.func @{name}({', '.join(self._arguments)})",
            f"    -> ({', '.join(text for _, text in self._results)}) {{",
            *("  " + line for line in self._body),
            f"  return {names} : {types}",
            "}\n",
        ]
        return "\n".join(lines)
