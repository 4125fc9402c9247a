"""Keeps our operators whole while autograd is traced, and decomposes those we leave."""

# ruff: noqa: ANN401, FBT001 (the parameters are PyTorch's)

from __future__ import annotations

import inspect
import math
import operator
from typing import TYPE_CHECKING, Any

import torch
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.pattern_matcher import fwd_only
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, map_arg
from torch.nn import functional

from .nodes import CONVOLUTIONS, NORMS, WINDOWS, kind_of, tensors_of
from .program import rule_name
from .rules.resize import NAMES as RESIZES
from .trace import FLOATS

if TYPE_CHECKING:
    from torch.fx import Graph, Node

_WHOLE = (
    CONVOLUTIONS | NORMS | WINDOWS | {"_native_batch_norm_legit", "native_batch_norm"}
)


def select_decompositions() -> dict[Any, Any]:
    """Give Inductor's table, less the operators that we may take."""
    table = select_decomp_table()
    return {op: rule for op, rule in table.items() if rule_name(op) not in _WHOLE}


# ATen's resizes are decomposed into gathers before any table is asked.
@torch.library.custom_op("dnngen::resize", mutates_args=())
def _resize(
    x: torch.Tensor, name: str, size: list[int], aligned: bool, scales: list[float]
) -> torch.Tensor:
    y: torch.Tensor = _find_resize(name)(x, size, *_list_options(name, aligned, scales))
    return y


def _find_resize(name: str) -> Any:
    return getattr(torch.ops.aten, name).default


def _list_options(name: str, aligned: bool, scales: list[float]) -> list[Any]:
    return [aligned] * ("linear" in name) + list(scales)


def _save_resize(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:  # noqa: ARG001 (called by keyword)
    ctx.arguments = inputs[0].shape, *inputs[1:]


def _differentiate_resize(context: Any, dy: torch.Tensor) -> tuple[Any, ...]:
    shape, name, size, *options = context.arguments
    dx = _find_resize(f"{name}_backward")(
        dy, size, shape, *_list_options(name, *options)
    )
    return dx, None, None, None, None


_resize.register_fake(_resize._init_fn)  # noqa: SLF001
_resize.register_autograd(_differentiate_resize, setup_context=_save_resize)


def _list_extents(x: torch.Tensor) -> tuple[Any, ...]:
    """Give group norm's N, C, HxW and groups, for a group in each channel."""
    batch, channels, *image = x.shape
    return batch, channels, math.prod(image), int(channels)


# The norm is in f32, and autograd would save that copy of x if it could see it.
@torch.library.custom_op("dnngen::instance_norm", mutates_args=())
def _normalise(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    epsilon: float,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    y, mean, rstd = torch.ops.aten.native_group_norm(
        x.float().contiguous(), scale, bias, *_list_extents(x), epsilon
    )
    return y.to(x.dtype), mean, rstd


def _save_norm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(*inputs[:2], *output[1:])


def _differentiate_norm(context: Any, dy: torch.Tensor, *_: object) -> tuple[Any, ...]:
    x, scale, mean, rstd = context.saved_tensors
    dx, dscale, dbias = torch.ops.aten.native_group_norm_backward(
        dy.float().contiguous(),
        x.float().contiguous(),
        mean,
        rstd,
        scale,
        *_list_extents(x),
        list(context.needs_input_grad[:3]),
    )
    return dx if dx is None else dx.to(x.dtype), dscale, dbias, None


_normalise.register_fake(_normalise._init_fn)  # noqa: SLF001
_normalise.register_autograd(_differentiate_norm, setup_context=_save_norm)


def _is_transformed() -> bool:
    """Tell whether vmap or forward-mode AD is on, for which we have no rules."""
    return (
        torch._C._are_functorch_transforms_active()  # noqa: SLF001
        or torch.autograd.forward_ad._current_level >= 0  # noqa: SLF001
    )


def _interpolate(*args: Any, **kwargs: Any) -> Any:
    # It checks the arguments and gives the size and type, and is then dead code.
    y = functional.interpolate(*args, **kwargs)
    bound = inspect.signature(functional.interpolate).bind(*args, **kwargs)
    bound.apply_defaults()
    x, _, factor, mode, aligned, recompute, antialias = bound.arguments.values()
    rank = x.dim() - 2
    if (mode, rank) not in RESIZES or antialias or _is_transformed():
        return y
    factors = factor if isinstance(factor, tuple | list) else [factor] * rank
    scales = [] if factor is None or recompute else list(map(float, factors))
    size = list(y.shape[2:])
    return _resize(x.to(y.dtype), RESIZES[mode, rank], size, bool(aligned), scales)


def _instance_norm(*args: Any, **kwargs: Any) -> Any:
    """ATen folds the batch into the channels, which copies a channels-last image."""
    y = functional.instance_norm(*args, **kwargs)
    bound = inspect.signature(functional.instance_norm).bind(*args, **kwargs)
    bound.apply_defaults()
    x, mean, variance, scale, bias, use_input, _, epsilon = bound.arguments.values()
    if mean is not None or variance is not None or not use_input:
        return y
    scale, bias = (p if p is None else p.float() for p in (scale, bias))
    if x.dtype == y.dtype != torch.float32 and not _is_transformed():
        return _normalise(x, scale, bias, epsilon)[0]
    return functional.group_norm(x.float(), int(x.shape[1]), scale, bias, epsilon).to(
        y.dtype
    )


def keep_whole(module: GraphModule) -> None:
    """Rewrite Dynamo's graph of torch-level calls."""
    stand_ins = {
        functional.interpolate: _interpolate,
        functional.instance_norm: _instance_norm,
    }
    for each in module.modules():
        if isinstance(each, GraphModule):
            for node in each.graph.nodes:
                y = node.meta.get("example_value")
                if (
                    node.target in stand_ins
                    and type(y) is FakeTensor
                    and y.dtype in FLOATS
                ):
                    node.target = stand_ins[node.target]
            each.recompile()


def restore_operators(graph: Graph) -> None:
    """Put ATen's operators in the place of ours, now that autograd has been traced."""
    for node in graph.find_nodes(
        op="call_function", target=torch.ops.dnngen.resize.default
    ):
        x, name, size, *options = node.args
        node.target = _find_resize(name)
        node.args = x, size, *_list_options(name, *options)
        node.meta.pop("eager_input_vals", None)
    for node in graph.find_nodes(
        op="call_function", target=torch.ops.dnngen.instance_norm.default
    ):
        _inline(graph, node, _normalise._init_fn, select_decompositions)  # noqa: SLF001


def decompose_rest(graph: Graph) -> None:
    """Do what `select_decompositions` put off, where the operators are still there."""
    table = select_decomp_table()
    for node in list(graph.nodes):
        if kind_of(node) in _WHOLE and node.target in table:
            _inline(graph, node, node.target, select_decomp_table)


def _inline(graph: Graph, node: Node, op: Any, get_table: Any) -> None:
    """Replace a node by what `op` decomposes into."""
    sources = node.all_input_nodes

    def call(*values: Any) -> Any:
        known = dict(zip(sources, values, strict=True))
        args, kwargs = map_arg((node.args, node.kwargs), known.__getitem__)
        return op(*args, **kwargs)

    fake: Any = tensors_of(node)[0]
    with fake.fake_mode, torch.no_grad():
        traced = fwd_only(
            call,
            [n.meta["val"] for n in sources],
            run_functional_passes=False,
            get_decomp_fn=get_table,
        )
    places = dict(zip(traced.graph.find_nodes(op="placeholder"), sources, strict=True))
    with graph.inserting_before(node):
        results: Any = graph.graph_copy(traced.graph, places)
    if isinstance(node.meta["val"], torch.Tensor):
        node.replace_all_uses_with(
            results[0] if isinstance(results, list | tuple) else results
        )
    for user in list(node.users):
        assert user.target is operator.getitem  # noqa: S101
        user.replace_all_uses_with(results[user.args[1]])
        graph.erase_node(user)
    graph.erase_node(node)
