"""Holds math functions to NumPy at their edges: special_values.py FOLDER COMMAND..."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np

FOLDER, COMMAND = Path(sys.argv[1]), sys.argv[2:]
SIZES = [0, 0.25, 1, 2, 2.5, 3, 89, 200, 1e30, 3e38, np.inf]
VALUES = np.array([*SIZES, *(-size for size in SIZES), np.nan], np.float32)
UNARY = {
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "cbrt": np.cbrt,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}
UNARY["erf_plus_1"] = lambda x: UNARY["erfc"](-x)
BINARY = {"powf": np.power, "atan2": np.arctan2}

x, y = (grid.ravel() for grid in np.meshgrid(VALUES, VALUES))
tensor = f"tensor<{x.size}xf32>"
source, flags = "", []
for name in UNARY | BINARY:
    body = f"%0 = math.{name} {'%x' if name in UNARY else '%x, %y'}"
    if name == "erf_plus_1":  # It has a formula of its own.
        body = f"""%one = arith.constant dense<1.0> : {tensor}
  %erf = math.erf %x : {tensor}
  %0 = arith.addf %erf, %one"""
    source += f"""
func.func @{name}(%x: {tensor} {{dnn.name = "x"}}, %y: {tensor} {{dnn.name = "y"}})
    -> ({tensor} {{dnn.name = "{name}"}}) {{
  {body} : {tensor}
  return %0 : {tensor}
}}"""
    flags += ["--output", f"{name}={FOLDER}/{name}.npy"]
(FOLDER / "math.mlir").write_text(source)
for name, values in ("x", x), ("y", y):
    np.save(FOLDER / f"{name}.npy", values)
    flags += ["--input", f"{name}={FOLDER}/{name}.npy"]
subprocess.run([*COMMAND, f"{FOLDER}/math.mlir", *flags], check=True)

wrong = set()
for name, function in (UNARY | BINARY).items():
    arguments = [v.astype(float) for v in ([x] if name in UNARY else [x, y])]
    with np.errstate(all="ignore"):
        expected = function(*arguments).astype(np.float32)
    got = np.load(FOLDER / f"{name}.npy")
    for i in np.flatnonzero(~np.isclose(got, expected, 1e-4, 1e-5, equal_nan=True)):
        at = ", ".join(f"{v[i]:g}" for v in arguments)
        wrong.add(f"{name}({at}) = {got[i]:g}, expected {expected[i]:g}")
sys.exit("\n".join(sorted(wrong)) or None)
