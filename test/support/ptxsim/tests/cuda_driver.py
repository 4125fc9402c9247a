"""Runs PTX on NumPy arrays through the CUDA driver that DNN_CUDA_LIBRARY names."""

import ctypes as c
import os
import unittest
from dataclasses import dataclass

import numpy as np

lib = c.CDLL(os.environ["DNN_CUDA_LIBRARY"])
simulated = hasattr(lib, "dnnSimulatedDevice")
simulator_only = unittest.skipUnless(simulated, "undefined on hardware")


class CudaError(Exception):
    pass


def call(name, *arguments):
    status = getattr(lib, name)(*arguments)
    if status:
        text = c.c_char_p()
        lib.cuGetErrorString(status, c.byref(text))
        message = text.value.decode()
        if simulated:
            lib.cuDevicePrimaryCtxReset_v2(0)
        raise CudaError(message)


def create(name, *arguments):
    handle = c.c_uint64()
    call(name, c.byref(handle), *arguments)
    return handle


call("cuInit", 0)
call("cuCtxPushCurrent_v2", create("cuDevicePrimaryCtxRetain", 0))


class Buffer:
    def __init__(self, array):
        self.array = np.array(array, order="C")
        self.size = c.c_size_t(self.array.nbytes)
        self.address = create("cuMemAlloc_v2", self.size)
        call("cuMemcpyHtoD_v2", self.address, self.array.ctypes, self.size)

    def read(self):
        call("cuMemcpyDtoH_v2", self.array.ctypes, self.address, self.size)
        return self.array


def c_array(kind, values):
    return (kind * len(values))(*values)


def tensor_map(buffer, box, swizzle=0, steps=None, corners=None):
    """Encode a tensor map, given lists that go innermost first.

    With `corners` it is an im2col map, and `box` is (channels, pixels).
    """
    array = buffer.array
    storage = c.create_string_buffer(192)
    result = (c.c_char * 128).from_buffer(storage, -c.addressof(storage) % 64)
    if corners:
        shape = [*(c_array(c.c_int, corner) for corner in corners), *box]
    else:
        shape = [c_array(c.c_uint32, box)]
    call(
        "cuTensorMapEncodeIm2col" if corners else "cuTensorMapEncodeTiled",
        result,
        array.itemsize // 2,
        array.ndim,
        buffer.address,
        c_array(c.c_uint64, array.shape[::-1]),
        c_array(c.c_uint64, array.strides[-2::-1]),
        *shape,
        c_array(c.c_uint32, steps or [1] * array.ndim),
        0,
        {0: 0, 32: 1, 64: 2, 128: 3}[swizzle],
        0,
        0,
    )
    return result


class Attribute(c.Structure):
    _fields_ = (("id", c.c_uint64), ("value", c.c_uint32 * 16))


class Config(c.Structure):
    _fields_ = (
        ("sizes", c.c_uint32 * 7),
        ("stream", c.c_void_p),
        ("attributes", c.POINTER(Attribute)),
        ("count", c.c_uint32),
    )


@dataclass
class Options:
    grid: int = 1
    threads: int = 32
    shared: int = 0
    cluster: int = 1
    overlap: bool = False

    def config(self):
        attributes = []
        if self.cluster > 1:
            attributes.append(Attribute(4, (self.cluster, 1, 1)))
        if self.overlap:
            attributes.append(Attribute(6, (1,)))
        return Config(
            (self.grid, 1, 1, self.threads, 1, 1, self.shared),
            None,
            c_array(Attribute, attributes),
            len(attributes),
        )


def launch(ptx, arguments, options, name="k"):
    module = create("cuModuleLoadData", ptx.encode())
    function = create("cuModuleGetFunction", module, name.encode())
    call("cuFuncSetAttribute", function, 8, options.shared)
    config = options.config()
    values = [a.address if isinstance(a, Buffer) else a for a in arguments]
    pointers = c_array(c.c_void_p, [c.addressof(value) for value in values])
    call("cuLaunchKernelEx", c.byref(config), function, pointers, None)
    call("cuCtxSynchronize")
    call("cuModuleUnload", module)


def run(body, *arguments, directives="", shared=16384, **options):
    """Run `body` as a kernel.

    Argument i's address is in %a<i>, the thread's index in %t, the block's in %b,
    and the address of shared memory in %s.
    """
    parameters, loads = [], ""
    for i, argument in enumerate(arguments):
        if isinstance(argument, Buffer):
            parameters.append(f".param .u64 p{i}")
            loads += f"ld.param.u64 %a{i}, [p{i}];"
        else:
            parameters.append(f".param .align 64 .b8 p{i}[128]")
            loads += f"mov.b64 %a{i}, p{i}; cvta.param.u64 %a{i}, %a{i};"
    ptx = f""".version 8.3
        .target sm_90a
        .address_size 64
        .extern .shared .align 1024 .b8 smem[];
        .visible .entry k({", ".join(parameters)}) {directives} {{
        .reg .pred %p<4>; .reg .b16 %h<4>;
        .reg .b32 %r<80>, %t, %b, %s; .reg .b64 %d<8>, %a<4>;
        mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %s, smem; {loads}
        {body}
        }}"""
    launch(ptx, arguments, Options(shared=shared, **options))


def per_thread(body, *arguments, words=1, threads=32, grid=1, **options):
    """As `run`, with the arguments from %a1; returns each thread's first registers."""
    out = Buffer(np.zeros((grid * threads, words), np.uint32))
    body += (
        f"mad.lo.u32 %r79, %b, {threads}, %t; mad.wide.u32 %d0, %r79, {4 * words}, %a0;"
    )
    body += "".join(f"st.global.b32 [%d0+{4 * i}], %r{i};" for i in range(words))
    run(body, out, *arguments, threads=threads, grid=grid, **options)
    return out.read()[:, 0] if words == 1 else out.read()


def wait(barrier, parity=0):
    return f"""{{ .reg .pred done;
        again: mbarrier.try_wait.parity.shared::cta.b64 done, [{barrier}], {parity};
        @!done bra again; }}"""


def swizzled(offset, width):
    """Within 8 lines of 128 bytes, the line's number permutes its 16-byte chunks."""
    return offset ^ (offset // 128 % (width // 16) * 16) if width else offset
