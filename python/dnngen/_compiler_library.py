"""Finds libdnncompiler and declares its C API to ctypes."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import shutil
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._library import STATUS, Error, find_own, load
from .compiler import find_compiler


class COptions(ctypes.Structure):
    """dnn_compiler_options_t."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("targets", c_char_p),
        ("config", c_char_p),
        ("perf_dbs", POINTER(c_char_p)),
        ("perf_db_count", c_size_t),
        ("dynamic", c_char_p),
        ("max_batch", c_int64),
        ("cu_count", c_int32),
        ("code_object_version", c_int32),
        ("threads", c_int32),
        ("no_user_db", c_int32),
        ("require_record", c_int32),
        ("no_cache", c_int32),
        ("ptx", c_int32),
        ("keep_going", c_int32),
        ("type", c_char_p),
        ("sizes", c_char_p),
        ("transient", c_int64),
    )


class CSource(ctypes.Structure):
    """dnn_source_t."""

    _fields_ = (("name", c_char_p), ("bytes", c_char_p), ("size", c_size_t))


class CDiagnostic(ctypes.Structure):
    """dnn_diagnostic_t."""

    _fields_ = (("is_error", c_int), ("subject", c_char_p), ("message", c_char_p))


_P = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "dnn_compiler_error_message": (c_char_p,),
    "dnn_compiler_create": (STATUS, POINTER(COptions), _P),
    "dnn_compiler_destroy": (None, _P),
    "dnn_compiler_compile": (STATUS, _P, POINTER(CSource), c_size_t, _P),
    "dnn_compilation_destroy": (None, _P),
    "dnn_compilation_bundle": (_P, _P, POINTER(c_size_t)),
    "dnn_compilation_save": (STATUS, _P, c_char_p),
    "dnn_compilation_cached_count": (c_size_t, _P),
    "dnn_compilation_diagnostic_count": (c_size_t, _P),
    "dnn_compilation_diagnostic_at": (POINTER(CDiagnostic), _P, c_size_t),
}
_NAME = "libdnncompiler.so.0"
_VARIABLE = "DNN_COMPILER_LIBRARY"


def _find_library() -> str:
    if named := os.environ.get(_VARIABLE):
        return named
    # The library that was built or installed with dnn-gen.
    with contextlib.suppress(Error):
        program = find_compiler()
        prefix = Path(shutil.which(program) or program).resolve().parent.parent
        for folder in ("lib", "lib64", "lib/x86_64-linux-gnu"):
            if (prefix / folder / _NAME).exists():
                return str(prefix / folder / _NAME)
    # DNN_GEN may name pip's command, which has no library beside it.
    return str(find_own(f"lib/{_NAME}") or _NAME)


@functools.cache
def compiler_library() -> ctypes.CDLL:
    """Give libdnncompiler."""
    return load(_find_library(), _VARIABLE, _SIGNATURES, "dnn_compiler_error_message")
