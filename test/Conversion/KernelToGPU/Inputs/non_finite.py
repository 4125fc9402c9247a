"""Plants one infinity or NaN in a convolution: non_finite.py FOLDER COMMAND..."""

import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np

FOLDER, COMMAND = Path(sys.argv[1]), sys.argv[2:]
RANDOM = np.random.default_rng(1)
OPERANDS = {1: ("x", "w", "y"), 2: ("dy", "w", "dx"), 4: ("x", "dy", "dw")}


def convolve(direction, first, second, shapes, stride):
    """Sum the products of the definition, a tap at a time."""
    (_, c, size, _), (k, group, taps, _) = shapes["x"], shapes["w"]
    groups, pad, outputs = c // group, taps // 2, shapes["y"][2]

    def split(tensor):
        return tensor.reshape(len(tensor), groups, -1, *tensor.shape[2:])

    def padded(image):
        return split(np.pad(image, [(0, 0), (0, 0), (pad, pad), (pad, pad)]))

    x = padded(np.zeros(shapes["x"]) if direction == 2 else first)
    w = np.zeros(shapes["w"]) if direction == 4 else second
    w = w.reshape(groups, k // groups, group, taps, taps)
    y = split({1: np.zeros(shapes["y"]), 2: first, 4: second}[direction])
    for r, s in itertools.product(range(taps), repeat=2):
        window = x[..., r::stride, s::stride][..., :outputs, :outputs]
        if direction == 1:
            y += np.einsum("ngcpq,gkc->ngkpq", window, w[..., r, s])
        elif direction == 2:
            window += np.einsum("ngkpq,gkc->ngcpq", y, w[..., r, s])
        else:
            w[..., r, s] = np.einsum("ngkpq,ngcpq->gkc", y, window)
    return {
        1: y.reshape(shapes["y"]),
        2: x[..., pad : pad + size, pad : pad + size].reshape(shapes["x"]),
        4: w.reshape(shapes["w"]),
    }[direction]


def run(line, direction, inputs):
    *names, result = OPERANDS[direction]
    flags = ["--output", f"{result}={FOLDER}/result.npy"]
    for name, values in zip(names, inputs, strict=True):
        np.save(FOLDER / f"{name}.npy", values)
        flags += ["--input", f"{name}={FOLDER}/{name}.npy"]
    subprocess.run([*COMMAND, *flags, *line.split(), "-F", str(direction)], check=True)
    return np.load(FOLDER / "result.npy")


def check(layer, direction, plants, flags="--layout NHWC"):
    """Give the number of outputs that are not finite."""
    n, c, k, groups, size, taps, stride = layer
    outputs = (size - 1) // stride + 1
    shapes = {"x": (n, c, size, size), "w": (k, c // groups, taps, taps)}
    shapes["y"] = shapes["dy"] = (n, k, outputs, outputs)
    line = (
        f"{flags} -- convfp16 -n {n} -c {c} -k {k} -g {groups} -H {size} -W {size} "
        f"-y {taps} -x {taps} -p {taps // 2} -q {taps // 2} -u {stride} -v {stride}"
    )
    # Of one sign, since gfx11 is exact only then; never 0, which would hide a fault.
    inputs = [
        RANDOM.integers(1, 3, shapes[name]).astype(float)
        for name in OPERANDS[direction][:2]
    ]
    for operand, place, value in plants:
        inputs[operand][place] = value
    with np.errstate(invalid="ignore"):
        expected = convolve(direction, *inputs, shapes, stride).astype(np.float16)
    np.testing.assert_array_equal(run(line, direction, inputs), expected, line)
    return np.count_nonzero(~np.isfinite(expected))


NAN_INSIDE = [(0, (0, 5, 4, 4), np.nan)]
BOTH_AT_CORNERS = [(0, (0, 1, -1, -1), np.inf), (1, (-1, 0, 0, 0), -np.inf)]
STRIDED = (2, 64, 24, 1, 16, 3, 2)

assert check((1, 96, 96, 96, 28, 7, 1), 1, NAN_INSIDE) == 49
assert check(STRIDED, 2, NAN_INSIDE) == 576
# Depthwise, packed groups, joined stride phases, and a filter that is copied.
for layer in (1, 24, 24, 24, 13, 5, 2), (2, 24, 24, 6, 9, 3, 1):
    for direction in OPERANDS:
        check(layer, direction, BOTH_AT_CORNERS)
check((1, 3, 16, 1, 18, 7, 2), 2, BOTH_AT_CORNERS)
check(STRIDED, 2, BOTH_AT_CORNERS, "--config split_k=2")
check((1, 32, 32, 4, 8, 3, 1), 2, BOTH_AT_CORNERS, "--config reorder=1")
check((2, 32, 96, 1, 9, 3, 1), 2, BOTH_AT_CORNERS, "--config stream_k=4")
if "sm_90" in COMMAND:
    # In a weight gradient's patch, the zeros of a gap meet the last pixel of each row.
    check((2, 32, 32, 1, 8, 3, 1), 4, BOTH_AT_CORNERS, "--layout NHWC --config patch=1")
