"""Prints a function that is one long chain of ops on floats or on masks."""

import sys

KIND, LENGTH = sys.argv[1], int(sys.argv[2])
FLOATS, MASKS = "tensor<8xf32>", "tensor<8xi1>"
OP, TYPE = ("xori", MASKS) if KIND == "masks" else ("addf", FLOATS)
FIRST = "cmpf olt," if KIND == "masks" else "subf"
LAST = f"uitofp %{LENGTH} : {MASKS} to" if KIND == "masks" else f"negf %{LENGTH} :"

LINES = [
    f"func.func @f(%x: {FLOATS}, %y: {FLOATS}) -> {FLOATS} {{",
    f"%0 = arith.{FIRST} %x, %y : {FLOATS}",
    *(f"%{i + 1} = arith.{OP} %{i}, %0 : {TYPE}" for i in range(LENGTH)),
    f"%last = arith.{LAST} {FLOATS}",
    f"return %last : {FLOATS}",
    "}\n",
]
sys.stdout.write("\n".join(LINES))
