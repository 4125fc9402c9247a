"""Compiles a convolution with IREE.

It is given as one padded linalg.generic, with the flags of IREE's own MIOpen front end
(BOO, in iree-turbine). For backward data it gets w already flipped and dy already
stuffed with zeros, which can only make its loop leaner.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from gfx.assembly import read_kernel
from gfx.emulation import EmulationError, Emulator
from gfx.problems import Conv, Result

FLAGS = (
    "--iree-hal-target-device=hip",
    "--iree-opt-level=O3",
    "--iree-dispatch-creation-enable-fuse-padding-into-linalg-consumer-ops",
    "--iree-dispatch-creation-enable-split-reduction",
    (
        "--iree-preprocessing-pass-pipeline="
        "builtin.module(iree-preprocessing-convert-conv-filter-to-channels-last)"
    ),
)
TEMPLATE = """
func.func @conv(%image: {image}, %filter: {filter}) -> {result} {{
  %none = arith.constant 0.0 : f16
  %padded = tensor.pad %image low[{low}] high[{high}] {{
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %none : f16
  }} : {image} to {padded}
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {sums}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {sums}) -> {sums}
  %sums = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}
      ins(%padded, %filter : {padded}, {filter}) outs(%zeros : {sums}) {{
  ^bb0(%a: f16, %b: f16, %sum: f32):
    %x = arith.extf %a : f16 to f32
    %y = arith.extf %b : f16 to f32
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  }} -> {sums}
  %result = arith.truncf %sums : {sums} to {result}
  return %result : {result}
}}
"""


def write_function(conv: Conv) -> str:
    """Give the MLIR. Each tensor is two channel-like loops and a window or an image."""
    extents = {"n": conv.batch, "c": conv.channels, "k": conv.filters}
    extents |= dict.fromkeys("rs", conv.taps) | dict.fromkeys("pq", conv.output_size)
    size, padding, stride = conv.size, conv.padding, conv.stride
    image, weights, result = "nc", "kcrs", "nkpq"
    if conv.direction == "bwd_data":
        image, result, stride = "nk", "ncpq", 1
        extents |= dict.fromkeys("pq", size)
    elif conv.direction == "bwd_weight":
        weights, result = result, weights
    # With a stride no window may reach the far padding; IREE then wants none.
    high = max((extents["p"] - 1) * stride + conv.taps - size - padding, 0)

    def arrange(axes: list[str]) -> list[str]:
        return [axes[0], *axes[2:], axes[1]] if conv.channels_last else axes

    def tensor(sizes: list[int], element: str = "f16") -> str:
        return f"tensor<{'x'.join(arrange(list(map(str, sizes))))}x{element}>"

    kept = arrange(list(result))
    loops = kept + [loop for loop in arrange(list(weights)) if loop not in kept]
    window = [*image, f"p * {stride} + r", f"q * {stride} + s"]
    outer = [extents[loop] for loop in image]
    return TEMPLATE.format(
        image=tensor([*outer, size, size]),
        padded=tensor([*outer, padding + size + high, padding + size + high]),
        low=", ".join(arrange(["0", "0", str(padding), str(padding)])),
        high=", ".join(arrange(["0", "0", str(high), str(high)])),
        filter=tensor([extents[loop] for loop in weights]),
        sums=tensor([extents[loop] for loop in result], "f32"),
        result=tensor([extents[loop] for loop in result]),
        maps=", ".join(
            f"affine_map<({', '.join(loops)}) -> ({', '.join(arrange(list(axes)))})>"
            for axes in (window, weights, result)
        ),
        iterators=", ".join(['"parallel"'] * 4 + ['"reduction"'] * 3),
    )


def measure(conv: Conv, target: str, emulator: Emulator) -> Result:
    """Compile, and run the first workgroup of the dispatch that multiplies."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = subprocess.run(  # noqa: S603
            [
                Path(sys.executable).with_name("iree-compile"),
                "-",
                *FLAGS,
                f"--iree-rocm-target={target}",
                f"--iree-hal-dump-executable-intermediates-to={folder}",
                f"--iree-hal-dump-executable-binaries-to={folder}",
                f"-o={folder / 'conv.vmfb'}",
            ],
            input=write_function(conv),
            capture_output=True,
            text=True,
            check=False,
        )
        if run.returncode:
            return Result(note=f"fails: {run.stderr.partition(chr(10))[0][:200]}")
        for path in sorted(folder.glob("*.rocmasm")):
            if kernel := read_kernel(path.read_text(), target):
                code = path.with_suffix(".hsaco").read_bytes()
                try:
                    return Result(kernel, emulator.count(target, code, kernel))
                except EmulationError as error:
                    return Result(kernel, note=f"not emulated: {error}")
    return Result(note="no matrix instructions")
