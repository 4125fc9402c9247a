"""Counts what chosen workgroups of any compiler's kernel do on the emulator."""

import ctypes
from pathlib import Path

from gfx.assembly import Kernel

COUNTERS = (
    "instructions",
    "matrix_instructions",
    "matrix_flops",
    "global_bytes",
    "lds_cycles",
    "lds_conflict_cycles",
)
Counters = dict[str, int]
# Every pointer gets this much memory, mapped only where it is touched.
BUFFER_BYTES = 1 << 30


class EmulationError(Exception):
    """A call failed, or the kernel faulted."""


class Emulator:
    """The emulator's library."""

    def __init__(self, path: Path) -> None:
        """Load it."""
        self.library = ctypes.CDLL(str(path))
        self.library.dnnemu_last_error.restype = ctypes.c_char_p

    def call(self, name: str, *arguments: object) -> None:
        """Call a function that returns a hipError_t."""
        if getattr(self.library, name)(*arguments):
            raise EmulationError(self.library.dnnemu_last_error().decode())

    def count(  # noqa: PLR0913
        self,
        target: str,
        code: bytes,
        kernel: Kernel,
        *,
        grid: int = 1,
        chosen: tuple[int, ...] = (0,),
        dynamic_lds: int = 0,
    ) -> Counters:
        """Run the chosen workgroups, and scale their counters to the grid."""
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("dnnemu_target_select", target.encode(), None)
        self.call("hipModuleLoadData", ctypes.byref(module), code)
        values = [ctypes.c_void_p() for _ in kernel.pointers]
        try:
            name = kernel.name.encode()
            self.call("hipModuleGetFunction", ctypes.byref(function), module, name)
            for value, is_pointer in zip(values, kernel.pointers, strict=True):
                if is_pointer:
                    size = ctypes.c_size_t(BUFFER_BYTES)
                    self.call("hipMalloc", ctypes.byref(value), size)
            addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            self.library.dnnemu_workgroups_choose(
                (ctypes.c_int64 * len(chosen))(*chosen), ctypes.c_size_t(len(chosen))
            )
            self.library.dnnemu_counters_reset()
            shape = (grid, 1, 1, kernel.threads, 1, 1, dynamic_lds)
            self.call("hipModuleLaunchKernel", function, *shape, None, addresses, None)
        finally:
            for value in values:
                self.call("hipFree", value)
            self.call("hipModuleUnload", module)
        counters = (ctypes.c_uint64 * len(COUNTERS))()
        size = ctypes.c_size_t(ctypes.sizeof(counters))
        self.library.dnnemu_counters_read(counters, size)
        return dict(zip(COUNTERS, counters, strict=True))
