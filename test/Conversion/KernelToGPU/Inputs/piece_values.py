"""Runs f32 GEMMs whose results show a lost bit: piece_values.py FOLDER COMMAND..."""

import subprocess
import sys
from pathlib import Path

import numpy as np

FOLDER, COMMAND = Path(sys.argv[1]), sys.argv[2:]
SIZE = 64
RANDOM = np.random.default_rng(1)


def multiply(a, b):
    flags = ["--output", f"y={FOLDER}/y.npy"]
    for name, matrix in (("a", a), ("b", b)):
        np.save(FOLDER / f"{name}.npy", matrix.astype(np.float32))
        flags += ["--input", f"{name}={FOLDER}/{name}.npy"]
    sizes = ["-m", len(a), "-n", b.shape[1], "-k", len(b)]
    subprocess.run([*COMMAND, *flags, "--", "gemm", *map(str, sizes)], check=True)
    return np.load(FOLDER / "y.npy")[0]


def check_every_bit():
    scales = 2.0 ** RANDOM.integers(-90, 120, (SIZE, SIZE))
    values = (RANDOM.uniform(-2, 2, (SIZE, SIZE)) * scales).astype(np.float32)
    values[0, :2] = np.finfo(np.float32).max, np.finfo(np.float32).min
    np.testing.assert_array_equal(multiply(values, np.eye(SIZE)), values)
    np.testing.assert_array_equal(multiply(np.eye(SIZE), values), values)


def check_specials():
    values = np.array([np.inf, -np.inf, np.nan, 0, 1, -1.2345678, 1000.001, -3e38])
    a, b = np.zeros((len(values), SIZE)), np.zeros((SIZE, len(values)))
    a[:, 5] = b[5] = values
    with np.errstate(all="ignore"):
        expected = np.outer(values.astype(np.float32), values.astype(np.float32))
    np.testing.assert_allclose(multiply(a, b), expected, rtol=5e-7)


def check_long_sum():
    a, b = (RANDOM.random(s, np.float32) for s in ((16, 8192), (8192, 16)))
    np.testing.assert_allclose(multiply(a, b), a.astype(float) @ b, rtol=1e-6)


check_every_bit()
check_specials()
check_long_sum()
