"""The operator `dnngen::region`, through which Inductor's code calls a Program."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import torch
from torch._inductor import ir, lowering

from .eager import MOST_SIGNATURES, count_refusal
from .kernels import CapturingError, Family
from .layout import is_packed
from .program import parse
from .trace import UnsupportedError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .launch import Launch

    Tensors = list[torch.Tensor]


class _Region:
    """Finds the launch for each call of one program."""

    def __init__(self, text: str) -> None:
        self.program = parse(text)
        self._launches: dict[object, Launch | str] = {}
        self._families: dict[object, Family] = {}

    def __call__(self, inputs: Tensors, sizes: list[int]) -> Tensors:
        signature = [(x.shape, x.stride(), x.dtype) for x in inputs]
        key = inputs[0].get_device(), *signature, *sizes
        launch = self._launches.get(key) or self._learn(key, inputs, sizes)
        if not isinstance(launch, str):
            try:
                return list(launch(inputs))
            except UnsupportedError as error:
                launch = str(error)
        results = self.program.interpret(inputs, sizes)
        count_refusal(f"a compiled {self.program.name}: {launch}")
        return results

    def _learn(self, key: object, inputs: Tensors, sizes: list[int]) -> Launch | str:
        program, place = self.program, inputs[0].device
        shapes: dict[int, Sequence[int]] = dict(enumerate(x.shape for x in inputs))
        shapes[len(inputs)] = sizes
        kinds = tuple(
            (x.dtype, is_packed(x.shape, x.stride(), tuple(order)))
            for x, order in zip(inputs, program.orders, strict=True)
        )
        family = self._families.setdefault(
            (place, kinds), Family(place, program.options)
        )
        launch: Launch | str
        try:
            launch = family.prepare(
                shapes, lambda: program.translate(shapes, kinds, place)
            )
        except CapturingError as error:
            return str(error)
        except UnsupportedError as error:
            launch = str(error)
        if len(self._launches) >= MOST_SIGNATURES:
            self._launches.clear()
        self._launches[key] = launch
        return launch


_get_region = functools.cache(_Region)


def _constrain(
    _: object, text: str, inputs: Sequence[Any], sizes: object
) -> tuple[tuple[object, ...], dict[str, object]]:
    """Have Inductor write each input in the order that the kernels read."""
    program = parse(text)
    laid_out = [
        x
        if slot in program.unread
        else ir.ExternKernel.require_exact_strides(
            x, ir.FlexibleLayout.fill_ordered(x.get_size(), order[::-1])
        )
        for slot, (x, order) in enumerate(zip(inputs, program.orders, strict=True))
    ]
    return (text, laid_out, sizes), {}


# `torch.library.custom_op` would add several microseconds to each call.
_library: Any = torch.library.Library("dnngen", "FRAGMENT")  # type: ignore[no-untyped-call]
_library.define("region(str program, Tensor[] inputs, SymInt[] sizes) -> Tensor[]")
_library.impl(
    "region",
    lambda text, inputs, sizes: _get_region(text)(inputs, sizes),
    "CompositeExplicitAutograd",
)
torch.library.register_fake(
    "dnngen::region",
    lambda text, inputs, sizes: parse(text).interpret(inputs, sizes),
    lib=_library,
)
region = torch.ops.dnngen.region.default
lowering.make_fallback(region, _constrain)  # type: ignore[no-untyped-call]
