"""Eager mode: our kernels take the place of ATen's in PyTorch's dispatcher."""

# ruff: noqa: ANN401 (the arguments are ATen's)

from __future__ import annotations

import collections
import contextlib
import functools
import logging
import threading
import warnings
from typing import TYPE_CHECKING, Any

import torch

from dnngen import Error

from . import kernels
from .formats import FORMATS
from .gradients import GRADIENTS
from .guesses import compile_later_layers
from .kernels import CapturingError, Family
from .launch import counts, find_emulator
from .layout import classify, layout_of
from .request import Request
from .switches import find_tf32
from .trace import UnsupportedError, require
from .translation import Argument, Call

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from .launch import Launch
    from .layout import Order
    from .translation import Translation

_C: Any = torch._C  # noqa: SLF001
# ATen's parameters that vary with the image, and so are no constants of a kernel.
_SIZES = {"output_size", "input_size", "N", "HxW"}
MOST_SIGNATURES = 4096
# Each momentum is a kernel, and a cumulative average has a new one at every step.
_MOST_MOMENTA = 4

_lock = threading.Lock()
_libraries: list[torch.library.Library] = []
_declined: collections.Counter[str] = collections.Counter()
_momenta: set[float] = set()
_foreseen: dict[torch.device, list[Translation]] = collections.defaultdict(list)


def count_refusal(reason: str) -> None:
    """Note that PyTorch has run a call, and say so at the first of each reason."""
    _declined[reason] += 1
    if _declined[reason] == 1:
        logging.getLogger("dnngen").warning("dnngen: PyTorch runs %s", reason)


def _take_foreseen(place: torch.device) -> Iterator[Translation]:
    """Give the gradients in the order of their calls, once iterated."""
    for translation in reversed(_foreseen.pop(place, [])):
        if not kernels.is_built(translation, place):
            yield translation


def _make_signer(parameters: Sequence[Any], more: str) -> Callable[..., Any]:
    """Give a function from a call's arguments to all that its launch depends on."""
    heads, parts = [], []
    for index, parameter in enumerate(parameters):
        name, kind = f"a{index}", str(parameter.type)
        heads.append(f"{name}=None" if parameter.has_default_value() else name)
        part = name
        if "Tensor" in kind:
            part = f"({name}.shape, {name}.stride(), {name}.dtype, {name}.get_device())"
        elif "List" in kind:
            part = f"tuple({name})"
        parts.append(part if part == name else f"None if {name} is None else {part}")
    # Written out, it takes half the time of a loop over the arguments.
    source = f"lambda {', '.join(heads)}: ({', '.join(parts)}, {more})"
    scope = {"find_tf32": find_tf32, "enabled": _C._get_cudnn_enabled, "torch": torch}  # noqa: SLF001
    signer: Callable[..., Any] = eval(source, scope)  # noqa: S307 (only names of ours)
    return signer


class _Operator:
    """Finds the launch for each call of one of ATen's operators."""

    def __init__(self, name: str) -> None:
        self.name = name
        schema = getattr(torch.ops.aten, name).default._schema  # noqa: SLF001
        parameters = list(enumerate(schema.arguments))
        self._tensor_slots = [i for i, p in parameters if "Tensor" in str(p.type)]
        self._size_slots = [i for i, p in parameters if p.name in _SIZES]
        self._has_momentum = name.endswith("batch_norm")
        self.has_one_result = len(schema.returns) == 1
        convolves = name.startswith("convolution")
        switches = (
            "enabled(), a0.dtype is torch.float32 and find_tf32(on_cpu=a0.is_cpu)"
        )
        self.sign = _make_signer(schema.arguments, switches * convolves)
        self.launches: dict[object, Launch | str] = {}
        """By signature; or why PyTorch runs such calls."""
        self._families: dict[object, Family] = {}

    def learn(self, signature: tuple[Any, ...], args: Sequence[Any]) -> Launch | str:
        """Handle a signature that is new, and give the launch for this one call."""
        launch: Launch | str
        is_new = False
        try:
            launch, is_new = self._prepare(signature, args)
        except CapturingError as error:
            return str(error)
        except UnsupportedError as error:
            launch = str(error)
        except Error as error:
            launch = f"dnn-gen cannot run: {error}"
        if len(self.launches) >= MOST_SIGNATURES:
            self.launches.clear()
        self.launches[signature] = launch
        if is_new and self.name in GRADIENTS and not isinstance(launch, str):
            return functools.partial(self._launch_and_foresee, launch)
        return launch

    def _launch_and_foresee(self, launch: Launch, args: Sequence[Any]) -> Sequence[Any]:
        """Note the backward call to come, so that all of them compile side by side."""
        results = launch(args)
        tensors = (args[slot] for slot in self._tensor_slots)
        if torch.is_grad_enabled() and any(
            x is not None and x.requires_grad for x in tensors
        ):
            backward = _get_operator(f"{self.name}_backward")
            backward.foresee(GRADIENTS[self.name](results, *args))
        return results

    def foresee(self, args: Sequence[Any]) -> None:
        """Translate a call, and leave compiling it until a gradient is needed."""
        with contextlib.suppress(UnsupportedError):
            key, shapes = self._classify(self.sign(*args), args)
            request = self._describe(args, shapes, key[-1])
            _foreseen[args[0].device].append(request.translate())

    def _classify(
        self, signature: tuple[Any, ...], args: Sequence[Any]
    ) -> tuple[tuple[Any, ...], dict[int, Sequence[int]]]:
        """Give the signature less its sizes, which names the family, and the sizes."""
        constants = [*signature, FORMATS[self.name](*args)]
        shapes: dict[int, Sequence[int]] = {}
        for slot in self._tensor_slots:
            if signature[slot]:
                shape, strides, dtype, device = signature[slot]
                shapes[slot] = shape
                constants[slot] = dtype, classify(shape, strides), device
        for slot in self._size_slots:
            sizes = signature[slot]
            shapes[slot] = sizes if isinstance(sizes, tuple) else (sizes,)
            constants[slot] = len(shapes[slot])
        return tuple(constants), shapes

    def _prepare(
        self, signature: tuple[Any, ...], args: Sequence[Any]
    ) -> tuple[Launch, bool]:
        """Give the launch, and whether it needed a new kernel."""
        if self._has_momentum and args[5] and args[3] is not None:
            if len(_momenta) < _MOST_MOMENTA:
                _momenta.add(args[6])
            require(args[6] in _momenta, "its momentum keeps changing")
        key, shapes = self._classify(signature, args)
        family = self._families.get(key)
        if family is None:
            places = {arg.device for arg in args if isinstance(arg, torch.Tensor)}
            require(len(places) == 1, "its tensors are on several devices")
            family = self._families.setdefault(key, Family(args[0].device, {}))
        is_new = False

        def translate_call() -> Translation:
            nonlocal is_new
            request = self._describe(args, shapes, key[-1])
            translation = request.translate()
            place, is_new = args[0].device, True
            compile_later_layers(request, translation, place)
            if self.name.endswith("backward") and _foreseen[place]:
                kernels.build_ahead(_take_foreseen(place), place)
            return translation

        launch = family.prepare(shapes, translate_call)
        return launch, is_new

    def _describe(
        self,
        args: Sequence[Any],
        shapes: dict[int, Sequence[int]],
        orders: Sequence[Order],
    ) -> Request:
        tensors = {
            slot: Argument(arg.dtype, layout_of(arg))
            for slot, arg in enumerate(args)
            if isinstance(arg, torch.Tensor)
        }
        constants = [None if slot in tensors else arg for slot, arg in enumerate(args)]
        on_cpu = args[0].is_cpu
        call = Call(shapes, tensors, on_cpu, find_tf32(on_cpu=on_cpu))
        return Request(self.name, constants, call, orders, self.has_one_result)


# Kernels outlive disable(), since a captured graph may hold them.
_get_operator = functools.cache(_Operator)


def _make_kernel(
    operator: _Operator, original: Callable[..., Any]
) -> Callable[..., Any]:
    sign, launches = operator.sign, operator.launches
    has_one_result = operator.has_one_result

    def kernel(*args: Any) -> Any:
        signature = sign(*args)
        launch = launches.get(signature) or operator.learn(signature, args)
        if not isinstance(launch, str):
            try:
                results = launch(args)
                return results[0] if has_one_result else results
            except UnsupportedError as error:
                launch = str(error)
        result = original(*args)
        count_refusal(f"{operator.name}: {launch}")
        return result

    # Dynamo would trace this wherever a compiled function falls back to eager mode.
    frames = _C._dynamo.eval_frame  # noqa: SLF001
    skip = frames._FrameAction.SKIP  # noqa: SLF001
    strategy = frames._FrameExecStrategy(skip, skip)  # noqa: SLF001
    frames.set_code_exec_strategy(kernel.__code__, strategy)
    return kernel


def enable() -> None:
    """Route convolution, pooling, norms, softmax and resize to our kernels.

    It holds for all threads, and starts no GPU. Calling it again does nothing.
    """
    # ROCm's builds use the key CUDA too.
    keys = ["CUDA"] * torch.backends.cuda.is_built() + ["CPU"] * bool(find_emulator())  # type: ignore[no-untyped-call]
    if not keys:
        message = "dnngen: this PyTorch has no GPU support, so nothing is routed"
        warnings.warn(message, stacklevel=2)
    with _lock, warnings.catch_warnings():
        if _libraries:
            return
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered")
        library: Any = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
        for key in keys:
            # ATen's kernels ignore the keys, and having them passed would cost time.
            keyset = _C.DispatchKeySet(getattr(_C.DispatchKey, key))
            for name in FORMATS:
                if _has_kernel(name, key):
                    old: Any = torch.library.get_kernel(f"aten::{name}", key)
                    original = functools.partial(old.call_boxed, keyset)
                    library.impl(name, _make_kernel(_get_operator(name), original), key)
        _libraries.append(library)


def _has_kernel(name: str, key: str) -> bool:
    """Tell whether ATen has a kernel of its own, rather than a decomposition."""
    has = functools.partial(_C._dispatch_has_kernel_for_dispatch_key, f"aten::{name}")  # noqa: SLF001
    return bool(has(key) or has("CompositeExplicitAutograd"))


def disable() -> None:
    """Give the operators back to PyTorch."""
    with _lock:
        while _libraries:
            _libraries.pop()._destroy()  # type: ignore[no-untyped-call]  # noqa: SLF001


def stats() -> dict[str, Any]:
    """Count this process's `launches` and `compiles`, and `declined` calls by reason.

    A kernel that comes from the cache is no compile.
    """
    return {
        "launches": counts.launches,
        "compiles": counts.compiles,
        "declined": dict(_declined),
    }
