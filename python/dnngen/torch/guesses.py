"""Guesses the calls to come from the model that is running, without running any of it.

Modules are taken to run in the order in which they were registered, each on the latest
image that has its channels.
"""

# ruff: noqa: ANN401 (the attributes are those of PyTorch's modules)

from __future__ import annotations

import contextlib
import inspect
import itertools
from typing import TYPE_CHECKING, Any

from torch import nn
from torch.nn.modules import batchnorm, conv

from . import ahead
from .kernels import build_ahead, is_built
from .layout import classify, packed_strides, row_major
from .trace import UnsupportedError

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    import torch

    from .layout import Order
    from .request import Request
    from .translation import Argument, Translation

    Shape = tuple[int, ...]

_Convolution: Any = conv._ConvNd  # noqa: SLF001
_BatchNorm: Any = batchnorm._BatchNorm  # noqa: SLF001
_POOLS = (
    nn.MaxPool1d,
    nn.MaxPool2d,
    nn.MaxPool3d,
    nn.AvgPool1d,
    nn.AvgPool2d,
    nn.AvgPool3d,
)
_GLOBAL_POOLS = nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d, nn.AdaptiveAvgPool3d
_MOST_MODULES = 1000
# The operators of which a model has many kinds, with the modules that call them.
_KINDS = {"convolution": _Convolution} | {
    f"{library}_batch_norm": _BatchNorm for library in ("native", "miopen", "cudnn")
}


# Guesses copy what a module does not say from the latest real call of its kind.
_latest: dict[type, Request] = {}
_images: dict[int, Shape] = {}
# Each new kernel guesses the same calls again.
_translations: dict[str, Translation | None] = {}


def _find_modules() -> list[nn.Module]:
    """Give the module that is running, and those that its model registered later."""
    stack = []
    frame = inspect.currentframe()
    while frame:
        if frame.f_code is nn.Module._call_impl.__code__:  # noqa: SLF001
            stack.append(frame.f_locals["self"])
        frame = frame.f_back
    modules = stack[-1].modules() if stack else ()
    later = itertools.dropwhile(lambda module: module is not stack[0], modules)
    return list(itertools.islice(later, _MOST_MODULES))


def _spread(value: Any, shape: Shape) -> Sequence[Any]:
    """Give an attribute's value for each axis of an image."""
    values = value if isinstance(value, tuple | list) else [value]
    return list(itertools.islice(itertools.cycle(values), len(shape) - 2))


def _slide(module: Any, shape: Shape) -> Shape:
    """Give the image's sizes after a convolution or a pooling."""
    defaults = {
        "kernel_size": 1,
        "stride": 1,
        "padding": 0,
        "dilation": 1,
        "output_padding": 0,
    }
    window = (_spread(getattr(module, *each), shape) for each in defaults.items())
    return tuple(
        (size - 1) * stride - 2 * pad + dilation * (taps - 1) + more + 1
        if getattr(module, "transposed", False)
        else (size + 2 * pad - dilation * (taps - 1) - 1) // stride + 1
        for size, taps, stride, pad, dilation, more in zip(
            shape[2:], *window, strict=True
        )
    )


def _is_plain_convolution(module: Any, shape: Shape) -> bool:
    return (
        isinstance(module, _Convolution)
        and len(module.kernel_size) == len(shape) - 2
        and not isinstance(module.padding, str)
    )


def _resize(module: Any, shape: Shape) -> Shape:
    if isinstance(module, _POOLS):
        return _slide(module, shape)
    if isinstance(module, _GLOBAL_POOLS):
        return (1,) * (len(shape) - 2)
    if isinstance(module, nn.Upsample) and module.scale_factor:
        factors = _spread(module.scale_factor, shape)
        return tuple(int(n * f) for n, f in zip(shape[2:], factors, strict=True))
    return shape[2:]


def _note_image(images: dict[int, Shape], shape: Shape) -> None:
    """Keep the latest shape for each number of channels, and the very latest last."""
    if max(shape[2:]) > 1:
        images.pop(shape[1], None)
        images[shape[1]] = shape


def _follow(modules: Sequence[Any], shape: Shape) -> Iterator[tuple[Any, Shape]]:
    """Give each module with its input's shape, from that of the first."""
    _note_image(_images, shape)
    images = {
        key: known for key, known in _images.copy().items() if len(known) == len(shape)
    }
    for module in modules:
        if _is_plain_convolution(module, shape):
            channels = module.in_channels
            if channels != shape[1]:
                shape = images.get(channels, (shape[0], channels, *shape[2:]))
            yield module, shape
            shape = (shape[0], module.out_channels, *_slide(module, shape))
            # The result of a squeeze and an excitation scales a whole image.
            if max(shape[2:]) == 1 and shape[1] == next(reversed(images), None):
                shape = images[shape[1]]
        elif isinstance(module, _BatchNorm):
            yield module, (shape[0], module.num_features, *shape[2:])
        else:
            shape = (*shape[:2], *_resize(module, shape))
        _note_image(images, shape)


def _describe(like: Argument, shape: Shape, order: Order) -> Argument:
    return like._replace(layout=classify(shape, packed_strides(shape, order)))


def _guess_convolution(module: Any, shape: Shape, order: Order) -> Request:
    like = _latest[_Convolution]
    x = like.call.tensors[0]
    first, second = module.out_channels, module.in_channels
    if module.transposed:
        first, second = second, first
    shapes = {0: shape, 1: (first, second // module.groups, *module.kernel_size)}
    # Reading an attribute would run a parametrisation, such as weight norm.
    parameters = dict(module.named_parameters(recurse=False))
    tensors = {0: _describe(x, shape, order), 1: _describe(x, shapes[1], order)}
    if (w := parameters.get("weight")) is not None and type(w) is nn.Parameter:
        tensors[1] = x._replace(layout=classify(w.shape, w.stride()))
    if "bias" in parameters:
        shapes[2] = (module.out_channels,)
        tensors[2] = _describe(x, shapes[2], (0,))
    window = module.stride, module.padding, module.dilation
    constants = [None] * 3 + [*map(list, window), module.transposed]
    return like._replace(
        constants=[*constants, list(module.output_padding), module.groups],
        call=like.call._replace(shapes=shapes, tensors=tensors),
    )


def _guess_batch_norm(shape: Shape, order: Order) -> Request:
    like = _latest[_BatchNorm]
    shapes = {slot: shape[1:2] if slot else shape for slot in like.call.shapes}
    tensors = {**like.call.tensors, 0: _describe(like.call.tensors[0], shape, order)}
    return like._replace(call=like.call._replace(shapes=shapes, tensors=tensors))


def _guess_after(request: Request) -> Iterator[Request]:
    kind, shape = _KINDS[request.operator], tuple(request.call.shapes[0])
    modules = _find_modules()
    if not modules or not isinstance(modules[0], kind) or not shape[2:]:
        return
    order = request.orders[0] if request.orders else row_major(len(shape))
    for module, image in itertools.islice(_follow(modules, shape), 1, None):
        kind = _Convolution if isinstance(module, _Convolution) else _BatchNorm
        if kind not in _latest or len(_latest[kind].call.shapes[0]) != len(image):
            continue
        if kind is _Convolution:
            yield _guess_convolution(module, image, order)
        else:
            yield _guess_batch_norm(image, order)


def _find_new_kernels(
    request: Request, own: Translation, place: torch.device
) -> Iterator[Translation]:
    """Give each function once, since it is tuned for the sizes of its first call."""
    names = {own.name}
    for guess in _guess_after(request):
        key = repr(guess)
        if key not in _translations:
            _translations[key] = None
            with contextlib.suppress(UnsupportedError):
                _translations[key] = guess.translate()
        if (translation := _translations[key]) and translation.name not in names:
            names.add(translation.name)
            if not is_built(translation, place):
                yield translation


def compile_later_layers(
    request: Request, own: Translation, place: torch.device
) -> None:
    """Start on the kernels that may follow a module's call and its `own` new one."""
    if request.operator not in _KINDS:
        return
    _latest[_KINDS[request.operator]] = request
    # A module that never runs may hold anything, and this call needs no guess.
    with contextlib.suppress(Exception):
        guesses = _find_new_kernels(request, own, place)
        build_ahead(itertools.islice(guesses, 3 * ahead.WORKERS), place)
