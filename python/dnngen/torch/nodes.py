"""The kinds of node in the graphs that Inductor is given, and their sizes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import torch
from torch.utils._pytree import tree_leaves

from .layout import classify
from .program import GETITEM, rule_name
from .rules import convolution, elementwise, norms, pooling, reductions, resize, views

if TYPE_CHECKING:
    from collections.abc import Iterable

    from torch.fx import Node

    from .layout import Layout

CONVOLUTIONS = {"convolution", "convolution_backward"}
GEMMS = convolution.RULES.keys() - CONVOLUTIONS
WINDOWS = pooling.RULES.keys() | resize.RULES.keys()
REDUCTIONS = set(reductions.RULES)
ELEMENTWISE = set(elementwise.RULES)
COPIES = {"cat", "constant_pad_nd"}
VIEWS = views.RULES.keys() - COPIES
# Inductor keeps layer norm and softmax: it fuses them with their neighbours, and its
# patterns for attention need them decomposed.
NORMS = {
    name
    for name in norms.RULES
    if name.startswith(("_native_batch", "native_batch_norm_", "native_group"))
}


def kind_of(node: Node) -> str:
    """Give the name of the node's rule, whether or not there is one."""
    return rule_name(node.target) if node.op == "call_function" else ""


def short_name(node: Node) -> str:
    """Give "convolution" for aten.convolution.default, and so on."""
    return str(getattr(node.target, "__name__", node.target)).split(".")[0].lstrip("_")


def tensors_of(node: Node) -> list[torch.Tensor]:
    """Give the fake tensors that a node results in."""
    return [x for x in tree_leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]


def is_view(node: Node) -> bool:
    """Tell whether the node only names another's memory."""
    return kind_of(node) == GETITEM or bool(getattr(node.target, "is_view", False))


def is_pointwise(node: Node) -> bool:
    """Tell whether the node is elementwise, with or without a rule of ours."""
    tags = getattr(node.target, "tags", ())
    return kind_of(node) in ELEMENTWISE or torch.Tag.pointwise in tags


def is_reduction(node: Node) -> bool:
    """Tell whether the node reduces, with or without a rule of ours."""
    return torch.Tag.reduction in getattr(node.target, "tags", ())


def symbol_of(size: Any) -> str | None:  # noqa: ANN401
    """Give the expression of a size that varies."""
    is_constant = isinstance(size, int) or size.node.expr.is_number
    return None if is_constant else str(size.node.expr)


def hints_of(sizes: Iterable[Any]) -> tuple[int, ...]:
    """Give sizes as they were when traced, with no guard; 0 where data decides."""
    return tuple(n if isinstance(n, int) else int(n.node.hint or 0) for n in sizes)


def count_elements(node: Node) -> int:
    """Give the elements of the node's largest result."""
    return max((math.prod(hints_of(x.shape)) for x in tensors_of(node)), default=0)


def count_bytes(node: Node) -> int:
    """Give the bytes of all the node's results."""
    return sum(math.prod(hints_of(x.shape)) * x.itemsize for x in tensors_of(node))


def traced_layout(node: Node) -> Layout:
    """Give the layout that eager mode would give the node's tensor."""
    tensor = node.meta["val"]
    return classify(hints_of(tensor.shape), hints_of(tensor.stride()))
