"""Calls an entry on PyTorch's tensors, at the least cost to the host."""

# PyTorch's public functions for these cost several times as much.
# ruff: noqa: SLF001

from __future__ import annotations

import ctypes
import dataclasses
import functools
import os
import struct
from typing import TYPE_CHECKING, Any

import torch

from dnngen import Buffer, Device, Error
from dnngen._library import decode, find_own, library

from .layout import packed_strides
from .trace import UnsupportedError, require

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from dnngen import Entry

    from .translation import Operand

    Allocation = tuple[tuple[int, ...], tuple[int, ...], torch.dtype]
    """A shape and strides, as plain tuples: the allocator refuses a torch.Size."""
    Launch = Callable[[Sequence[Any]], Sequence[Any]]

_C: Any = torch._C
_ALIGNMENT = 16
_INVALID_ARGUMENT = 1


@dataclasses.dataclass
class Counts:
    """What this process has done."""

    launches: int = 0
    compiles: int = 0


counts = Counts()


@functools.cache
def find_emulator() -> Device | None:
    """Give the emulator, if the environment names it. That starts no GPU's driver."""
    path = os.environ.get("DNN_HIP_LIBRARY")
    if not path:
        return None
    try:
        driver = ctypes.CDLL(str(find_own(f"lib/{path}") or path))
    except OSError as error:
        message = f"cannot load DNN_HIP_LIBRARY: {error}"
        raise Error(message) from None
    return Device(backend="hip") if hasattr(driver, "dnnemu_version") else None


@functools.cache
def open_device(place: torch.device) -> Device:
    """Give the device that runs kernels on the tensors of `place`."""
    if place.type == "cuda":
        return Device(place.index, "hip" if torch.version.hip else "cuda")
    emulator = find_emulator() if place.type == "cpu" else None
    if emulator is None:
        message = f"it has a tensor on {place.type}"
        raise UnsupportedError(message)
    return emulator


def _find_allocator(place: torch.device) -> Callable[..., torch.Tensor]:
    # Inductor's own, which skips the dispatcher and takes the current device.
    name = f"_empty_strided_{place.type}"
    allocate: Callable[..., torch.Tensor] = getattr(_C._dynamo.guards, name)
    if place.type == "cpu" or torch.cuda.device_count() == 1:
        return allocate
    get_current, index = _C._cuda_getDevice, place.index
    return lambda shape, strides, dtype: (
        allocate(shape, strides, dtype)
        if get_current() == index
        else torch.empty_strided(shape, strides, dtype=dtype, device=place)
    )


def _stage(entry: Entry, launch: Callable[..., int]) -> Callable[..., int]:
    """Wrap the C function for the emulator, which sees only its own memory."""
    device = entry.bundle.device

    def staged(*args: Any) -> int:  # noqa: ANN401
        values = struct.unpack(f"{len(entry.dimensions)}q", args[3])
        names = [dimension.name for dimension in entry.dimensions]
        operands = entry.operands_at(dict(zip(names, values, strict=True)))
        hosted = struct.unpack(f"{len(operands)}P", args[5])
        buffers = [Buffer(device, operand.size) for operand in operands]
        for operand, buffer, address in zip(operands, buffers, hosted, strict=True):
            if operand.is_input:
                buffer.upload(address)
        # A misaligned tensor stays so, for the runtime to refuse.
        moved = (
            b.pointer + a % _ALIGNMENT for b, a in zip(buffers, hosted, strict=True)
        )
        workspace = Buffer(device, args[8].value)
        status = launch(
            *args[:5],
            struct.pack(f"{len(operands)}P", *moved),
            args[6],
            ctypes.c_void_p(workspace.pointer),
            args[8],
        )
        for operand, buffer, address in zip(operands, buffers, hosted, strict=True):
            if operand.is_output and not status:
                buffer.download(address)
        return status

    return staged


_LAUNCH = """
def bind(function, allocate, get_stream, pack, constants, outputs, recover):
    sizes, ranks, arity, room = constants
    {allocations} = outputs
    size = (room.value,)

    def launch(args):
        {results} = {allocated}
        workspace = {workspace}
        status = function(
            address(get_stream()), sizes, ranks, pack({pointers}), arity, {place}, room
        )
        if status:
            del {results} workspace
            return recover(status, args)
        counts.launches += 1
        return {results}

    return launch
"""


@functools.cache
def _write_launch(
    slots: tuple[int, ...],
    exist: tuple[bool, ...],
    written: tuple[int, ...],
    *,
    has_workspace: bool,
) -> Callable[..., Launch]:
    """Write out the loops over a launch's operands, which saves a third of its time.

    PyTorch's allocator keeps the workspace for this stream, in a graph too.
    """
    tensors = [*(f"args[{slot}]" for slot in slots), *(f"y{i}" for i in written)]
    source = _LAUNCH.format(
        allocations="".join(
            f"(shape{i}, strides{i}, dtype{i}), " if e else "_, "
            for i, e in enumerate(exist)
        ),
        results="".join(f"y{i}, " for i in range(len(exist))),
        allocated="".join(
            f"allocate(shape{i}, strides{i}, dtype{i}), " if e else "None, "
            for i, e in enumerate(exist)
        ),
        workspace="allocate(size, (1,), byte)" if has_workspace else None,
        place="address(workspace.data_ptr())" if has_workspace else None,
        pointers=", ".join(f"{tensor}.data_ptr()" for tensor in tensors),
    )
    scope: dict[str, Any] = {
        "address": ctypes.c_void_p,
        "byte": torch.uint8,
        "counts": counts,
    }
    exec(source, scope)  # noqa: S102 (only names and numbers of ours)
    bind: Callable[..., Launch] = scope["bind"]
    return bind


class Kernel:
    """A loaded entry, with all that its launches share."""

    def __init__(self, entry: Entry, place: torch.device) -> None:
        """Load the entry, for the tensors of `place`."""
        entry.load()
        self.entry = entry
        # A function object of its own has no declared types, so converts nothing.
        self.function: Callable[..., int] = library()["dnn_entry_launch_at"]
        self._allocate = _find_allocator(place)
        self._index = place.index
        self._get_stream: Callable[[int], int] = bool  # None's stream is 0.
        if place.type == "cpu":
            self.function = _stage(entry, self.function)
        else:
            self._get_stream = _C._cuda_getCurrentRawStream
        handles = entry.handle, entry.bundle.device.handle
        self._handles = tuple(map(ctypes.c_void_p, handles))
        self._counts = tuple(
            ctypes.c_size_t(len(each)) for each in (entry.dimensions, entry.operands)
        )
        self._pack_sizes = struct.Struct(f"{len(entry.dimensions)}q").pack
        self._pack_pointers = struct.Struct(f"{len(entry.operands)}P").pack
        self._measure = library()["dnn_entry_workspace_size_at"]

    def prepare(
        self,
        sizes: Sequence[int],
        operands: Sequence[Operand],
        outputs: Sequence[Allocation | None],
        written: Sequence[int],
    ) -> Launch:
        """Give a function from a call's arguments to new tensors for `outputs`."""
        values, room = self._pack_sizes(*sizes), ctypes.c_size_t()
        (entry, device), (ranks, arity) = self._handles, self._counts
        status = self._measure(entry, device, values, ranks, ctypes.byref(room))
        require(not status, "its sizes are beyond what its kernel takes")
        function = functools.partial(self.function, entry, device)

        def recover(status: int, args: Sequence[Any]) -> Sequence[Any]:
            askew = _find_misaligned(status, operands, args)
            again = self.prepare(sizes, operands, outputs, written)
            return _launch_on_copies(again, askew, args)

        launch = _write_launch(
            tuple(operand.slot for operand in operands),
            tuple(output is not None for output in outputs),
            tuple(written),
            has_workspace=room.value > 0,
        )(
            function,
            self._allocate,
            functools.partial(self._get_stream, self._index),
            self._pack_pointers,
            (values, ranks, arity, room),
            outputs,
            recover,
        )
        if copied := [operand for operand in operands if operand.is_copied]:
            return functools.partial(_launch_on_copies, launch, copied)
        return launch


def _find_misaligned(
    status: int, operands: Sequence[Operand], args: Sequence[Any]
) -> list[Operand]:
    """Explain a launch that failed. Looking beforehand would slow every call."""
    message = decode(library().dnn_error_message())
    if status != _INVALID_ARGUMENT:
        raise Error(message)
    askew = [each for each in operands if args[each.slot].data_ptr() % _ALIGNMENT]
    require(askew, message)
    return askew


def _launch_on_copies(
    launch: Launch, operands: Sequence[Operand], args: Sequence[Any]
) -> Sequence[Any]:
    """Pack and align some operands first, as PyTorch's own kernels do."""
    copies = list(args)
    for slot, order, _, _ in operands:
        tensor = args[slot]
        strides = packed_strides(tensor.shape, order)
        copies[slot] = tensor.new_empty_strided(tensor.shape, strides).copy_(
            tensor.data
        )
    results = launch(copies)
    for slot, _, _, is_updated in operands:
        if is_updated:
            args[slot].data.copy_(copies[slot])
    return results
