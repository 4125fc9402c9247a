"""Each operator as PyTorch computes it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dnngen import Error

from .contractions import Conv, FusedConv, Gemm
from .pooling import AveragePool, MaxPool
from .reductions import L1Loss, Lrn, Reduce

if TYPE_CHECKING:
    from dnngen import Entry

    from .base import Operator


def make_operator(entry: Entry) -> Operator:
    """Give the operator that an entry's canonical text describes."""
    kinds: dict[str, type[Operator]] = {
        "conv": Conv,
        "CBAInfer": FusedConv,
        "gemm": Gemm,
        "pool": MaxPool if " -m max" in entry.problem else AveragePool,
        "reduce": Reduce,
        "l1loss": L1Loss,
        "lrn": Lrn,
    }
    for base, kind in kinds.items():
        if entry.problem.startswith(base):
            return kind(entry)
    message = "the problem has no counterpart in PyTorch"
    raise Error(message)
