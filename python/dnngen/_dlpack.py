"""Reads the address and layout of any tensor that speaks DLPack."""

from __future__ import annotations

import ctypes
import dataclasses
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

import numpy as np

# DLDeviceType: plain and pinned host memory, and each back end's device memory.
_HOST_KINDS = (1, 3, 11)
_BACKEND_OF_KIND = {2: "cuda", 13: "cuda", 10: "hip"}
_PREFIX_OF_CODE = {0: "i", 1: "u", 2: "f", 4: "bf"}
_FP8_OF_CODE = {10: "f8E4M3FN", 11: "f8E4M3FNUZ", 12: "f8E5M2", 13: "f8E5M2FNUZ"}


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi),
)


@dataclasses.dataclass(frozen=True)
class View:
    """A tensor's memory, which `owner` keeps alive."""

    pointer: int
    type: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: tuple[str, int] | None
    """The back end and the ordinal, or None for host memory."""
    writable: bool
    owner: object


def _view_array(array: np.ndarray[Any, Any]) -> View:
    # Not through DLPack, by which NumPy exports no read-only array.
    dtype = array.dtype
    return View(
        array.ctypes.data,
        f"{dtype.kind}{dtype.itemsize * 8}" if dtype.isnative else dtype.str,
        array.shape,
        tuple(-1 if s % dtype.itemsize else s // dtype.itemsize for s in array.strides),
        None,
        array.flags.writeable,
        array,
    )


def view(tensor: Any, stream: int) -> View:  # noqa: ANN401 (any DLPack producer)
    """Describe `tensor`, and have its producer make it ready on `stream`."""
    if isinstance(tensor, np.ndarray):
        return _view_array(tensor)
    if not hasattr(tensor, "__dlpack__"):
        message = f"expected a DLPack tensor or a NumPy array, got {type(tensor)}"
        raise TypeError(message)
    kind, ordinal = tensor.__dlpack_device__()
    if kind in _HOST_KINDS:
        device, capsule = None, tensor.__dlpack__()
    else:
        device = (_BACKEND_OF_KIND.get(kind, f"DLPack device type {kind}"), ordinal)
        # DLPack numbers CUDA's default stream 1, and HIP's 0.
        capsule = tensor.__dlpack__(stream=stream or int(device[0] == "cuda"))
    # The capsule is only read, not consumed, so it frees the export itself.
    raw = _DLTensor.from_address(_open_capsule(capsule, b"dltensor"))
    shape = tuple(raw.shape[: raw.ndim]) if raw.ndim else ()
    if raw.strides:
        strides = tuple(raw.strides[: raw.ndim])
    else:
        strides = tuple(int(np.prod(shape[i + 1 :])) for i in range(raw.ndim))
    prefix = _PREFIX_OF_CODE.get(raw.code, f"DLPack type {raw.code} of width ")
    return View(
        (raw.data or 0) + raw.byte_offset,
        _FP8_OF_CODE.get(raw.code, f"{prefix}{raw.bits}"),
        shape,
        strides,
        device,
        writable=True,
        owner=capsule,
    )
