"""Prints the target of a code object, as HIP has ROCm's comgr read it at a load."""

import ctypes
import sys
from ctypes import byref, c_size_t
from pathlib import Path

EXECUTABLE = 8  # An amd_comgr_data_kind_t.

comgr = ctypes.CDLL("libamd_comgr.so")
image = Path(sys.argv[1]).read_bytes()
data, name = ctypes.c_uint64(), ctypes.create_string_buffer(256)
status = (
    comgr.amd_comgr_create_data(EXECUTABLE, byref(data))
    or comgr.amd_comgr_set_data(data, c_size_t(len(image)), image)
    or comgr.amd_comgr_get_data_isa_name(data, byref(c_size_t(len(name))), name)
)
print(f"status {status}: {name.value.decode()}")
