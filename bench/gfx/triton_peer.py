"""Compiles a GEMM with Triton, at a given tile."""

import itertools
import math

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from gfx.assembly import CHIPS, read_kernel
from gfx.emulation import EmulationError, Emulator
from gfx.problems import Gemm, Result


@triton.jit  # type: ignore[untyped-decorator]
def matmul(  # noqa: PLR0913, PLR0917
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.constexpr,
    n: tl.constexpr,
    k: tl.constexpr,
    strides: tl.constexpr,
) -> None:
    """Compute one tile. `strides` are a's, b's and the side; no tile needs a mask."""
    rows = tl.program_id(0) * m + tl.arange(0, m)[:, None]
    columns = tl.program_id(1) * n + tl.arange(0, n)[None, :]
    depths = tl.arange(0, k)
    left = a + rows * strides[0] + depths[None, :] * strides[1]
    right = b + depths[:, None] * strides[2] + columns * strides[3]
    total = tl.zeros((m, n), tl.float32)
    for _ in range(0, strides[4], k):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += k * strides[1]
        right += k * strides[2]
    tl.store(c + rows * strides[4] + columns, total.to(tl.float16))


def measure(
    gemm: Gemm, target: str, tile: tuple[int, ...], waves: int, emulator: Emulator
) -> Result:
    """Give the leanest loop among Triton's matrix instructions and ways of loading."""
    a, b = (
        (1, gemm.size) if transposed else (gemm.size, 1)
        for transposed in (gemm.transpose_a, gemm.transpose_b)
    )
    strides = tuple(map(tl.constexpr, (*a, *b, gemm.size)))
    constants = {"m": tile[0], "n": tile[1], "k": tile[2], "strides": strides}
    signature = dict.fromkeys("abc", "*fp16") | dict.fromkeys(constants, "constexpr")
    # Aligned pointers into less than 2 GiB allow wide buffer loads.
    hints = {
        (i,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for i in range(3)
    }
    results = []
    for rows, direct in itertools.product(
        (16, 32) if target.startswith("gfx9") else (0,),
        (False, True) if target == "gfx950" else (False,),
    ):
        triton.knobs.amd.use_async_copy = direct
        built = triton.compile(
            triton.compiler.ASTSource(matmul, signature, constants, hints),
            GPUTarget("hip", target, CHIPS[target].wave),
            {"num_warps": waves, "num_stages": 2, "matrix_instr_nonkdim": rows},
        )
        lds = built.metadata.shared
        kernel = read_kernel(built.asm["amdgcn"], target, lds)
        if kernel and lds <= CHIPS[target].lds:
            results.append((Result(kernel), built.asm["hsaco"], lds))
    if not results:
        return Result(note="the tile does not fit its LDS")
    result, code, lds = min(results, key=lambda r: r[0].leanness or math.inf)
    try:
        if result.kernel:
            result.counters = emulator.count(
                target, code, result.kernel, dynamic_lds=lds
            )
    except EmulationError as error:
        result.note = f"not emulated: {error}"
    return result
