"""Holds every element of an output to a bound around a more precise result."""

from __future__ import annotations

import math

import torch

import dnngen

_INTEGER_OF_WIDTH = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(_INTEGER_OF_WIDTH[tensor.element_size()])


def poison(tensor: torch.Tensor) -> None:
    """Fill an output with what no kernel would write there."""
    if tensor.is_floating_point():
        tensor.fill_(math.nan)
    else:
        _bits(tensor).fill_(-91)


def has_same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Compare as integers, for which NaN and -0 are no exceptions."""
    return torch.equal(_bits(a), _bits(b))


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """Give the norm of the difference over the norm of `expected`."""
    difference = actual.reshape(expected.shape) - expected
    norm = torch.linalg.vector_norm
    return float(f"{norm(difference) / norm(expected):.3g}")


def check_output(
    name: str,
    actual: torch.Tensor,
    expected: torch.Tensor,
    tolerance: float,
) -> float:
    """Give the largest error as a fraction of its bound, and raise if it is above 1.

    The bound is one rounding to the output's type plus `tolerance` times the root
    mean square of the result, which allows for sums in another order. Integers
    must be equal.
    """
    expected = expected.reshape(actual.shape)
    if actual.is_floating_point():
        limits = torch.finfo(actual.dtype)
        bound = expected.abs()
        if not bound.max() <= limits.max:
            message = f"the reference for {name} does not fit {actual.dtype}"
            raise dnngen.Error(message)
        # An empty window's maximum is the lowest value, which must not set the scale.
        scale = torch.linalg.vector_norm(bound.where(bound < limits.max, 0))
        noise = tolerance * float(scale) / math.sqrt(bound.numel())
        bound.clamp_(min=limits.smallest_normal).mul_(limits.eps * 0.51).add_(noise)
        errors = actual.to(expected.dtype, copy=True).sub_(expected).abs_().div_(bound)
        errors.nan_to_num_(nan=math.inf, posinf=math.inf)
    else:
        errors = (_bits(actual) != expected.long().to(_bits(actual).dtype)) * 2.0
    worst = float(errors.max())
    if worst <= 1:
        return round(worst, 3)
    index = tuple(map(int, torch.unravel_index(errors.argmax(), errors.shape)))
    message = (
        f"{int((errors > 1).sum())} of {errors.numel()} elements of {name} are wrong; "
        f"{list(index)} is {actual[index].item():g}, not {expected[index].item():g}"
    )
    raise dnngen.Error(message)
