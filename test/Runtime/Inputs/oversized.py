"""Writes sparse files that are past the limits of docs/bundles.md, or just within."""

import struct
import zlib
from pathlib import Path

for name, size in {
    "past.dnnb": (4 << 30) + 1,
    "within.dnnb": 4 << 30,
    "past.npy": (64 << 30) + 1,
}.items():
    with Path(name).open("wb") as file:
        file.truncate(size)

for name, shape in {"axes.npy": (1,) * 17, "elements.npy": (1 << 40,) * 2}.items():
    header = str({"descr": "<f4", "fortran_order": False, "shape": shape}).encode()
    start = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header))
    Path(name).write_bytes(start + header + bytes(4))

# The index is only the head of a zstd frame, which states its size.
size = (64 << 20) + 1
index = struct.pack("<IBQ", 0xFD2FB528, 0xE0, size)
checked = struct.pack("<3Q", 40 + len(index), len(index), size) + index
start = b"DNNBUNDL" + struct.pack("<2I", 1, zlib.crc32(checked))
Path("index.dnnb").write_bytes(start + checked)
