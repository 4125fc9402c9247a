"""Merges the equal nodes of a graph, where a region would store each of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch.fx.node import map_arg

from .nodes import is_pointwise, is_reduction, is_view

if TYPE_CHECKING:
    from torch.fx import Graph, Node


def merge_repeats(graph: Graph) -> None:
    """Store equal elementwise results once. Those that fuse are cheaper to repeat."""

    def needs_stored(user: Node) -> bool:
        # Results that the caller can see must not share their memory.
        is_seen = user.is_impure() or is_view(user)
        return not (is_seen or is_pointwise(user) or is_reduction(user))

    by_text: dict[str, Node] = {}
    first_equal: dict[Node, Node] = {}
    stored: dict[Node, Node] = {}
    for node in graph.nodes:
        if is_pointwise(node) and not node.is_impure():
            args = map_arg((node.args, node.kwargs), lambda x: first_equal.get(x, x))
            first_equal[node] = by_text.setdefault(repr((node.target, args)), node)
            if all(map(needs_stored, node.users)):
                node.replace_all_uses_with(stored.setdefault(first_equal[node], node))
    graph.eliminate_dead_code()
