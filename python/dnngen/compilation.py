"""Compiles ONNX models, MLIR and MIOpen's driver lines in this process."""

from __future__ import annotations

import ctypes
import os
import warnings
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

from ._compiler_library import COptions, CSource, compiler_library
from ._library import Error, decode
from .bundle import Bundle
from .device import Device


class Compilation(Bundle):
    """A bundle that `compile` has made."""

    def __init__(self, handle: ctypes.c_void_p, device: Device | None) -> None:
        """Take over a dnn_compilation_t."""
        api = compiler_library()
        self._compilation = handle
        weakref.finalize(self, api.dnn_compilation_destroy, handle).atexit = False
        size = ctypes.c_size_t()
        self.data = ctypes.string_at(
            api.dnn_compilation_bundle(handle, size), size.value
        )
        """The bytes of the bundle."""
        self.cached_count: int = api.dnn_compilation_cached_count(handle)
        """How many entries came from the kernel cache."""
        self.errors: dict[str, str] = {}
        """Under `keep_going`, why each entry or source that failed did so."""
        self.warnings: list[str] = []
        """Those of the compiler."""
        for index in range(api.dnn_compilation_diagnostic_count(handle)):
            found = api.dnn_compilation_diagnostic_at(handle, index).contents
            if found.is_error:
                self.errors.setdefault(decode(found.subject), decode(found.message))
            else:
                self.warnings.append(f"dnn-gen: {decode(found.message)}")
        super().__init__(self.data, device)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bundle. On failure, `path` is left as it was."""
        compiler_library().dnn_compilation_save(self._compilation, _encode(path))


Source = str | bytes | os.PathLike[str]


def _encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        message = f"{text!r} holds a null character"
        raise Error(message)
    return encoded


def _encode_sizes(sizes: Mapping[str, int] | None) -> bytes:
    return _encode(",".join(f"{name}={size}" for name, size in (sizes or {}).items()))


def _read(name: str, source: Source) -> CSource:
    if isinstance(source, os.PathLike):
        try:
            return _read(os.fspath(source), Path(source).read_bytes())
        except OSError as error:
            message = f"{os.fspath(source)}: {error.strerror}"
            raise Error(message) from None
    data = source.encode() if isinstance(source, str) else source
    return CSource(_encode(name), data, len(data))


def compile(  # noqa: A001, PLR0913 (as torch.compile; a keyword for each flag)
    source: Source | Mapping[str, Source],
    target: str | Sequence[str] | Device | None = None,
    *,
    config: str = "",
    perf_dbs: Sequence[str | os.PathLike[str]] = (),
    dynamic: Mapping[str, int] | None = None,
    sizes: Mapping[str, int] | None = None,
    type: str = "",  # noqa: A002 (the flag's name)
    max_batch: int = 0,
    cu_count: int = 0,
    code_object_version: int = 0,
    threads: int = 0,
    no_user_db: bool = False,
    require_record: bool = False,
    no_cache: bool = False,
    ptx: bool = False,
    keep_going: bool = False,
    transient: bool = False,
    warn: bool = True,
) -> Compilation:
    """Compile text, bytecode, a model or a file, or several of them by name.

    `target` is one or more names, or a device; the default is the default device.
    `transient` spends less time on compressing the bundle, and `warn` makes the
    compiler's warnings Python's. The other keywords are the flags of `dnn-gen compile`.
    Other threads run meanwhile.
    """
    device = None
    if target is None or isinstance(target, Device):
        device = target or Device()
        target = device.target
        # Records are tuned for a board, whose CUs may not be the target's usual.
        cu_count = cu_count or device.cu_count
        ptx |= device.emulated  # No emulator runs a cubin.
    if isinstance(perf_dbs, str | os.PathLike):
        perf_dbs = [perf_dbs]
    options = COptions(
        struct_size=ctypes.sizeof(COptions),
        targets=_encode(target if isinstance(target, str) else ",".join(target)),
        config=_encode(config),
        perf_dbs=(ctypes.c_char_p * len(perf_dbs))(*map(_encode, perf_dbs)),
        perf_db_count=len(perf_dbs),
        dynamic=_encode_sizes(dynamic),
        sizes=_encode_sizes(sizes),
        type=_encode(type),
        no_user_db=no_user_db,
        require_record=require_record,
        no_cache=no_cache,
        ptx=ptx,
        keep_going=keep_going,
        transient=transient,
    )
    for name, number in (
        ("max_batch", max_batch),
        ("cu_count", cu_count),
        ("code_object_version", code_object_version),
        ("threads", threads),
    ):
        setattr(options, name, number)
        if getattr(options, name) != number:  # ctypes drops the high bits.
            message = f"{name}: {number} is out of range"
            raise Error(message)
    named = source if isinstance(source, Mapping) else {"<source>": source}
    sources = (CSource * len(named))(*(_read(*item) for item in named.items()))

    api = compiler_library()
    compiler, result = ctypes.c_void_p(), ctypes.c_void_p()
    api.dnn_compiler_create(options, ctypes.byref(compiler))
    try:
        api.dnn_compiler_compile(compiler, sources, len(sources), ctypes.byref(result))
    finally:
        api.dnn_compiler_destroy(compiler)
    compilation = Compilation(result, device)
    for message in compilation.warnings if warn else ():
        warnings.warn(message, stacklevel=2)
    return compilation
