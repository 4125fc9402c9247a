"""Runs Triton's sm_90 matmuls, whose layouts are known to be right on hardware.

Needs Triton 3.6 from PyPI, so it is not part of the test suite.
"""

import ctypes
import itertools
import re
import sys

import cuda_driver as cuda
import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

M, N, K = 256, 256, 320
TYPES = {"fp16": np.float16, "fp32": np.float32, "i8": np.int8, "i32": np.int32}
ENCODE = {
    "bf16": lambda x: (x.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16),
    "fp8e5": lambda x: (x.astype(np.float16).view(np.uint16) >> 8).astype(np.uint8),
}


@triton.jit
def pointer_matmul(a, b, c, depth, plan: tl.constexpr):
    shape: tl.constexpr = plan[0]
    tile: tl.constexpr = plan[1]
    flip: tl.constexpr = plan[2]
    m = (
        tl.program_id(0) // (shape[1] // tile[1]) * tile[0]
        + tl.arange(0, tile[0])[:, None]
    )
    n = (
        tl.program_id(0) % (shape[1] // tile[1]) * tile[1]
        + tl.arange(0, tile[1])[None, :]
    )
    total = tl.zeros((tile[0], tile[1]), c.dtype.element_ty)
    for step in range(depth // tile[2]):
        k = step * tile[2] + tl.arange(0, tile[2])
        x = tl.load(
            a + (k[None, :] * shape[0] + m if flip[0] else m * shape[2] + k[None, :])
        )
        y = tl.load(
            b + (n * shape[2] + k[:, None] if flip[1] else k[:, None] * shape[1] + n)
        )
        if flip[2]:
            x = -x
        total = tl.dot(x, y, total, out_dtype=c.dtype.element_ty)
    tl.store(c + m * shape[1] + n, total)


@triton.jit
def tma_matmul(a, b, c, depth, plan: tl.constexpr):
    shape: tl.constexpr = plan[0]
    tile: tl.constexpr = plan[1]
    flip: tl.constexpr = plan[2]
    m = tl.program_id(0) // (shape[1] // tile[1]) * tile[0]
    n = tl.program_id(0) % (shape[1] // tile[1]) * tile[1]
    total = tl.zeros((tile[0], tile[1]), c.dtype)
    for k in range(0, depth, tile[2]):
        x = a.load([k, m]).T if flip[0] else a.load([m, k])
        y = b.load([n, k]).T if flip[1] else b.load([k, n])
        total = tl.dot(x, y, total, out_dtype=c.dtype)
    c.store([m, n], total)


def descriptor_arguments(buffer, meta):
    swizzle = [0, 32, 64, 128][meta["swizzle"]]
    rows, columns = buffer.array.shape
    return [
        cuda.tensor_map(buffer, meta["block_size"][::-1], swizzle),
        *map(ctypes.c_int32, (rows, columns)),
        *map(ctypes.c_int64, (columns, 1)),
    ]


def check(function, element, tile, flip, warps=4):
    """Compare one matmul with NumPy.

    `flip` says whether A and B are stored transposed, and whether A is negated in
    registers.
    """
    result = "i32" if element == "i8" else "fp32"
    if function is tma_matmul:
        m, n, k = tile
        boxes = [[k, m] if flip[0] else [m, k], [n, k] if flip[1] else [k, n], [m, n]]
        kinds = [
            f"tensordesc<{t}{box}>"
            for t, box in zip([element, element, result], boxes, strict=True)
        ]
    else:
        kinds = [f"*{element}", f"*{element}", f"*{result}"]
    plan = tuple(tuple(map(tl.constexpr, part)) for part in ((M, N, K), tile, flip))
    source = triton.compiler.ASTSource(
        function,
        dict(zip(function.arg_names, [*kinds, "i32", "constexpr"], strict=True)),
        {"plan": plan},
        {
            (i,): [["tt.divisibility", 16]]
            for i in range(3)
            if function is pointer_matmul
        },
    )
    kernel = triton.compile(
        source, GPUTarget("cuda", 90, 32), {"num_warps": warps, "num_stages": 3}
    )

    random = np.random.default_rng(0)
    a, b = random.integers(-4, 5, (M, K)), random.integers(-4, 5, (K, N))
    encode = ENCODE.get(element, lambda x: x.astype(TYPES[element]))
    out = cuda.Buffer(np.full((M, N), -1, TYPES[result]))
    arguments = [
        cuda.Buffer(encode(a.T if flip[0] else a)),
        cuda.Buffer(encode(b.T if flip[1] else b)),
        out,
    ]
    if function is tma_matmul:
        pairs = zip(arguments, kernel.metadata.tensordesc_meta, strict=True)
        arguments = [value for pair in pairs for value in descriptor_arguments(*pair)]
    unused_scratch = [ctypes.c_uint64(), ctypes.c_uint64()]
    cuda.launch(
        kernel.asm["ptx"],
        [*arguments, ctypes.c_int32(K), *unused_scratch],
        cuda.Options(
            grid=M // tile[0] * N // tile[1],
            threads=32 * warps,
            shared=kernel.metadata.shared,
        ),
        kernel.name,
    )
    right = np.array_equal(out.read(), (-a if flip[2] else a) @ b)
    instruction = re.search(r"mma[\w.]*?\.(m\d+n[\w.]+)", kernel.asm["ptx"])[1]
    swizzles = sorted(
        set(re.findall(r"swizzlingByteWidth = (\d+)", kernel.asm["ttgir"]))
    )
    print(
        "ok   " if right else "WRONG",
        kernel.name,
        tile,
        flip,
        instruction,
        *swizzles,
        flush=True,
    )
    return right


def main():
    cases = [
        (function, "fp16", tile, (*flip, 0))
        for function, tile in [
            (pointer_matmul, (128, 128, 64)),
            (pointer_matmul, (64, 32, 32)),
            (pointer_matmul, (64, 16, 16)),
            (tma_matmul, (128, 128, 64)),
        ]
        for flip in itertools.product((0, 1), repeat=2)
    ]
    cases += [
        (pointer_matmul, "fp16", (64, 64, 64), (0, 0, 1)),
        (pointer_matmul, "fp16", (32, 32, 32), (0, 0, 0)),
        (pointer_matmul, "fp16", (64, 8, 32), (0, 0, 0)),
        (pointer_matmul, "bf16", (128, 256, 64), (1, 0, 0), 8),
        (pointer_matmul, "fp32", (64, 64, 32), (0, 1, 0)),
        (pointer_matmul, "fp8e5", (64, 64, 64), (0, 1, 0)),
        (pointer_matmul, "i8", (64, 64, 64), (0, 1, 0)),
        (tma_matmul, "fp16", (64, 32, 32), (0, 0, 0)),
        (tma_matmul, "fp16", (64, 16, 16), (0, 0, 0)),
    ]
    wrong = sum(not check(*case) for case in cases)
    print(f"{len(cases) - wrong} of {len(cases)} agree")
    return wrong != 0


if __name__ == "__main__":
    sys.exit(main())
