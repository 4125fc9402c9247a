"""Compiles C with clang and runs it through the emulator's HIP calls."""

import array
import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CDNA = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"]
TARGETS = [*CDNA, "gfx1030", "gfx1100", "gfx1201"]
COUNTERS = (
    "instructions matrix_instructions matrix_flops global_bytes lds_cycles "
    "lds_conflict_cycles global_instructions lds_instructions workgroups workgroups_run"
)

hip = ctypes.CDLL(os.environ["DNN_HIP_LIBRARY"])
hip.hipGetErrorString.restype = ctypes.c_char_p


class HipError(Exception):
    pass


def call(name, *arguments):
    if status := getattr(hip, name)(*arguments):
        raise HipError(hip.hipGetErrorString(status).decode())


def clang(source, *flags):
    """`source` is C, or the name of a file beside this one."""
    if source.endswith(".c"):
        source = f'#include "{source}"'
    source = '#include "gpu.h"\n' + source
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        command = ["clang", "-O3", "-x", "c", "-", f"-I{HERE}", "-o", output, *flags]
        subprocess.run(command, input=source.encode(), check=True)
        return output.read_bytes()


@functools.cache
def code_object(source, target, *flags):
    gpu = ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib"]
    return clang(source, *gpu, *flags)


class Buffer:
    def __init__(self, size, data=b""):
        self.size = size
        self.pointer = ctypes.c_void_p()
        call("hipMalloc", ctypes.byref(self.pointer), ctypes.c_size_t(size))
        call("hipMemcpy", self.pointer, data, ctypes.c_size_t(len(data)), 1)

    @classmethod
    def of(cls, values, code="I"):
        data = array.array(code, values).tobytes()
        return cls(len(data), data)

    def __del__(self):
        call("hipFree", self.pointer)

    def read(self, code="I", offset=0):
        data = ctypes.create_string_buffer(self.size - offset)
        start = ctypes.c_void_p(self.pointer.value + offset)
        call("hipMemcpy", data, start, ctypes.c_size_t(len(data)), 2)
        return array.array(code, data.raw).tolist()


class Module:
    def __init__(self, source, target, *flags):
        self.target = target
        self.wave = 64 if target in CDNA else 32
        self.handle = ctypes.c_void_p()
        call("dnnemu_target_select", target.encode(), None)
        image = code_object(source, target, *flags)
        call("hipModuleLoadData", ctypes.byref(self.handle), image)

    def function(self, name):
        function = ctypes.c_void_p()
        call("hipModuleGetFunction", ctypes.byref(function), self.handle, name.encode())
        return function

    def run(self, name, *arguments, grid=(1,), block=None, lds=0):
        """Arguments are Buffers, pointers or 32-bit integers. Gives the counters."""
        values = [
            ctypes.c_uint32(a) if isinstance(a, int) else getattr(a, "pointer", a)
            for a in arguments
        ]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (*grid, 1, 1)[:3] + (*(block or [self.wave]), 1, 1)[:3]
        hip.dnnemu_counters_reset()
        function = self.function(name)
        call("hipModuleLaunchKernel", function, *shape, lds, None, pointers, None)
        counters = (ctypes.c_uint64 * len(COUNTERS.split()))()
        hip.dnnemu_counters_read(counters, ctypes.c_size_t(ctypes.sizeof(counters)))
        return dict(zip(COUNTERS.split(), counters, strict=True))
