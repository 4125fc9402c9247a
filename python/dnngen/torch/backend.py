"""The torch.compile back end: Inductor, with regions of each graph given to us."""

from __future__ import annotations

import functools
import warnings
from typing import TYPE_CHECKING, Any

import torch
from torch._functorch import config as autograd_config
from torch._inductor import config as inductor_config
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.fx_passes.post_grad import view_to_reshape
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import GraphModule

from dnngen import Error

from .eager import count_refusal
from .flags import read_flags
from .kernels import build, compile_quietly
from .launch import open_device
from .memory_formats import MemoryFormats
from .nodes import NORMS, kind_of, short_name, tensors_of, traced_layout
from .program import GETITEM
from .regions import ROOTS, Partition
from .repeats import merge_repeats
from .report import Placement, does_work, place, split_at_roots, summarize
from .subgraph import Settings, Subgraph
from .switches import find_tf32
from .trace import UnsupportedError
from .whole import decompose_rest, keep_whole, restore_operators, select_decompositions

if TYPE_CHECKING:
    import os
    from collections.abc import Sequence

    from torch.fx import Graph, Node

__all__ = ["Backend", "Placement", "default_backend"]


def _find_refusal(settings: Settings, node: Node) -> str:
    """Try a node's rule by itself."""
    parts = [user for user in node.users if kind_of(user) == GETITEM]
    outputs = [each for each in parts or [node] if tensors_of(each)]
    try:
        alone = Subgraph(
            [node, *parts], outputs, lambda n: traced_layout(n).order, settings
        )
        open_device(alone.place)
    except UnsupportedError as error:
        if kind_of(node) in ROOTS | NORMS:
            count_refusal(f"a compiled {short_name(node)}: {error}")
        return str(error)
    return ""


class Backend:
    """Pass one to torch.compile. It runs CPU tensors only on the emulator."""

    def __init__(self, flags: Sequence[str] = (), *, tf32: bool | None = None) -> None:
        """Take flags of `dnn-gen compile`, and whether f32 may be TF32.

        By default, PyTorch's switches decide that.
        """
        self.flags = list(flags)
        self.tf32 = tf32
        self.placements: list[Placement] = []
        self.sources: dict[str, str] = {}
        """The function in the dnn dialect of each entry so far."""
        self._cu_counts: dict[str, int] = {}  # Of the devices used, by target.

    def __call__(
        self,
        module: GraphModule,
        inputs: Sequence[Any],
        *,
        mode: str | None = None,
        options: dict[str, Any] | None = None,
    ) -> object:
        """Compile a graph now, and its gradient when that is first needed.

        `mode` and `options` are Inductor's.
        """
        patches = torch._TorchCompileInductorWrapper(mode, options, None).config  # type: ignore[no-untyped-call]  # noqa: SLF001
        settings = Settings(self._find_tf32, read_flags(self.flags))
        keep_whole(module)
        with inductor_config.patch(patches):
            decompositions = select_decompositions()
        # Autograd's cache knows nothing of `inner_compile`, and would mix our graphs
        # with plain Inductor's. Inductor's own cache sees the rewritten graph.
        tag = f"{torch.compiler.config.cache_key_tag} dnngen"
        with (
            autograd_config.patch(enable_autograd_cache=False),
            torch.compiler.config.patch(cache_key_tag=tag),  # type: ignore[attr-defined]
        ):
            return compile_fx(
                module,
                inputs,
                inner_compile=functools.partial(self._compile_aten, settings),
                config_patches=patches,
                decompositions=decompositions,
            )

    def report(self) -> str:
        """Tell how often each chain of operators runs on our kernels or PyTorch's."""
        return summarize(self.placements)

    def save(self, path: str | os.PathLike[str], targets: Sequence[str] = ()) -> None:
        """Write all entries so far as a bundle, for `targets` or the devices used."""
        if not self.sources:
            message = "nothing has been compiled yet; call the model first"
            raise Error(message)
        wanted = targets or sorted(self._cu_counts)
        # Records are tuned for a board, whose CUs may not be the target's usual.
        cu_count = self._cu_counts.get(wanted[0], 0) if len(wanted) == 1 else 0
        options: dict[str, Any] = {"cu_count": cu_count} | read_flags(self.flags)
        compile_quietly(self.sources, wanted, **options).save(path)

    def _find_tf32(self, device: torch.device) -> Sequence[str]:
        if self.tf32 is None:
            return find_tf32(on_cpu=device.type == "cpu")
        return ("conv", "matmul") * self.tf32

    def _compile_aten(
        self,
        settings: Settings,
        module: GraphModule,
        inputs: Sequence[Any],
        **kwargs: Any,  # noqa: ANN401
    ) -> Any:  # noqa: ANN401
        """Rewrite a forward or backward graph, and hand it on to Inductor."""
        view_to_reshape(module)  # type: ignore[no-untyped-call]
        for each in module.modules():
            if isinstance(each, GraphModule):
                restore_operators(each.graph)
                each.graph.eliminate_dead_code()
                if each is module:
                    is_training = not kwargs.get("is_inference")
                    self._take_regions(each.graph, settings, is_training=is_training)
                decompose_rest(each.graph)
                each.graph.eliminate_dead_code()
                each.recompile()
        return compile_fx_inner(module, inputs, **kwargs)

    def _take_regions(
        self, graph: Graph, settings: Settings, *, is_training: bool
    ) -> None:
        if not is_training:  # Autograd has done so, and repeats others on purpose.
            merge_repeats(graph)
        partition = Partition(graph, functools.partial(_find_refusal, settings))
        ours = [node for region in partition.regions for node in region.nodes]
        formats = MemoryFormats(graph, ours, is_training=is_training)
        subgraphs = []
        for region in partition.regions:
            try:
                subgraphs.append(
                    Subgraph(region.nodes, region.outputs, formats.order_of, settings)
                )
            except UnsupportedError as error:
                _leave(region.nodes, str(error), partition.reasons)
        subgraphs = self._build(subgraphs, settings, partition.reasons)
        for each in subgraphs:
            for chain in split_at_roots(each.nodes):
                self.placements.append(place(chain, each.translation.name))

        before = set(graph.nodes)
        replacements: dict[Node, Node] = {}
        # From the last, so that the nodes that a region reads are still in use.
        for each in reversed(subgraphs):
            replacements |= each.replace()
        stable_topological_sort(graph)
        graph.eliminate_dead_code()
        self.placements += [
            place([node], None, partition.reasons.get(node, ""))
            for node in graph.nodes
            if node in before and does_work(node)
        ]
        formats.restore(replacements)

    def _build(
        self,
        subgraphs: Sequence[Subgraph],
        settings: Settings,
        reasons: dict[Node, str],
    ) -> list[Subgraph]:
        """Give those that compile."""
        built = {}
        for where in {each.place for each in subgraphs}:
            translations = [
                each.translation for each in subgraphs if each.place == where
            ]
            built[where] = build(translations, where, settings.options)
            self._cu_counts[open_device(where).target] = open_device(where).cu_count
        compiled = []
        for each in subgraphs:
            kernel, text = built[each.place][each.translation.name]
            if isinstance(kernel, str):
                _leave(each.nodes, f"dnn-gen refuses it: {kernel}", reasons)
            else:
                self.sources[each.translation.name] = text
                compiled.append(each)
        return compiled


def _leave(nodes: Sequence[Node], reason: str, reasons: dict[Node, str]) -> None:
    reasons |= dict.fromkeys(nodes, reason)
    ops = " + ".join(short_name(node) for node in nodes if does_work(node))
    warnings.warn(f"dnngen: PyTorch runs {ops}; {reason}", stacklevel=1)


default_backend = Backend()
"""What `torch.compile(model, backend="dnngen")` uses."""
