"""Compiles translations, and finds the kernel and the launch for a call."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

import dnngen

from . import ahead
from .launch import Kernel, counts, open_device
from .trace import UnsupportedError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence

    from .launch import Launch
    from .translation import Translation

_lock = threading.Lock()
# With its text, each kernel or the compiler's reason; by device, name and options.
_built: dict[tuple[torch.device, str, str], tuple[Kernel | str, str]] = {}
# The devices whose latest kernel was not in the cache.
_missing: set[torch.device] = set()


class CapturingError(UnsupportedError):
    """A refusal that holds only while a graph is captured."""


def _find_note(translation: Translation) -> Path:
    """Name a file that the kernel cache prunes and clears with its own."""
    caches = Path(os.environ.get("XDG_CACHE_HOME", ""))
    caches = caches if caches.is_absolute() else Path.home() / ".cache"
    root = Path(os.environ.get("DNN_CACHE_DIR") or caches / "dnn-gen")
    key = hashlib.sha256(translation.name.encode()).hexdigest()[:40]
    return root / "kernels" / f"llvmcache-{key}.ref"


def _recall_typical(
    translation: Translation, *, record: bool = True
) -> list[int] | None:
    """Give the sizes that an earlier process compiled for, or else `record` these."""
    deterministic = torch.are_deterministic_algorithms_enabled()
    if (
        not translation.dimensions
        or deterministic
        or torch.backends.cudnn.deterministic
    ):
        return None
    # The compiler warns of a cache that it cannot use.
    with contextlib.suppress(OSError, RuntimeError):
        note = _find_note(translation)
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            values = json.loads(note.read_bytes())
            pairs = zip(values, translation.dimensions, strict=True)
            if all(type(value) is int and 0 < value <= d.max for value, d in pairs):
                note.touch()
                return list(values)
        if record:
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(json.dumps([d.value for d in translation.dimensions]))
    return None


def _warn(bundle: dnngen.Compilation, options: Mapping[str, Any]) -> None:
    """Drop the warnings about configs that the compiler chose itself."""
    for message in bundle.warnings:
        if options.get("config") or "spills registers" not in message:
            warnings.warn(message, stacklevel=1)


def compile_quietly(*args: Any, **options: Any) -> dnngen.Compilation:  # noqa: ANN401
    """Compile, with only the warnings that a user can act on."""
    bundle = dnngen.compile(*args, **options, warn=False)
    _warn(bundle, options)
    return bundle


def _compile(
    texts: dict[str, str], device: dnngen.Device, options: Mapping[str, Any]
) -> dnngen.Compilation:
    if (
        len(texts) == 1
        and not options
        and (bundle := ahead.take(device, *texts.values()))
    ):
        _warn(bundle, options)
        return bundle
    keywords = {**options, "keep_going": True, "transient": True}
    return compile_quietly(texts, device, **keywords)


def is_built(translation: Translation, place: torch.device) -> bool:
    """Tell whether eager mode has a kernel for the function."""
    return (place, translation.name, repr({})) in _built


def build_ahead(translations: Iterable[Translation], place: torch.device) -> None:
    """Start on kernels that eager mode may soon build, if the cache is missing."""
    if place in _missing:
        texts = {
            each.name: each.get_text(_recall_typical(each, record=False))
            for each in translations
        }
        ahead.start(open_device(place), texts)


def build(
    translations: Iterable[Translation], place: torch.device, options: Mapping[str, Any]
) -> dict[str, tuple[Kernel | str, str]]:
    """Give by name each kernel, or why there is none, and its text."""
    wanted = {translation.name: translation for translation in translations}
    keys = {name: (place, name, repr(options)) for name in wanted}
    with _lock:
        if missing := [name for name in wanted if keys[name] not in _built]:
            if place.type == "cuda" and torch.cuda.is_current_stream_capturing():
                message = "it was first called while a graph was captured"
                raise CapturingError(message)
            texts = {n: wanted[n].get_text(_recall_typical(wanted[n])) for n in missing}
            bundle = _compile(texts, open_device(place), options)
            compiled = len(texts) - len(bundle.errors) - bundle.cached_count
            counts.compiles += compiled
            (_missing.add if compiled else _missing.discard)(place)
            for name, text in texts.items():
                error = bundle.errors.get(name)
                kernel = error or Kernel(bundle[name], place)
                _built[keys[name]] = kernel, text
    return {name: _built[key] for name, key in keys.items()}


class Family:
    """The kernels of calls that differ only in their sizes."""

    def __init__(self, place: torch.device, options: Mapping[str, Any]) -> None:
        """Start with no kernel; `options` are keywords of `dnngen.compile`."""
        self._place, self._options = place, options
        self._members: list[tuple[Translation, Kernel, list[int]]] = []

    def prepare(
        self, shapes: Mapping[int, Sequence[int]], translate: Callable[[], Translation]
    ) -> Launch:
        """Give the launch for these shapes, translating only if no kernel serves."""
        for member in self._members:
            if bound := member[0].bind(shapes):
                break
        else:
            member = self._add(translate())
            bound = member[0].bind(shapes)
        translation, kernel, dimensions = member
        outputs = [
            (bound[2 * index + 1], bound[2 * index + 2], dtype) if dtype else None
            for index, dtype in enumerate(translation.dtypes)
        ]
        sizes = [bound[0][index] for index in dimensions]
        return kernel.prepare(sizes, translation.operands, outputs, translation.written)

    def _add(self, translation: Translation) -> tuple[Translation, Kernel, list[int]]:
        kernel, _ = build([translation], self._place, self._options)[translation.name]
        if isinstance(kernel, str):
            message = f"dnn-gen refuses it: {kernel}"
            raise UnsupportedError(message)
        dimensions = [int(d.name[1:]) for d in kernel.entry.dimensions]
        self._members.append((translation, kernel, dimensions))
        return translation, kernel, dimensions
