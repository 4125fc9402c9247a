"""Prints a page's MLIR examples as input for dnn-opt --split-input-file."""

import re
import sys
from pathlib import Path


def as_function(example: str) -> str:
    """Wrap a lone op in a function that takes its operands."""
    if "func.func" in example:
        return example
    names = re.findall(r"%\w+", example.partition("=")[2])
    types = re.findall(r"tensor<.*?>", example.partition("->")[0])
    arguments = ", ".join(f"{n}: {t}" for n, t in zip(names, types, strict=True))
    return f"func.func @example({arguments}) {{\n{example}return\n}}\n"


if __name__ == "__main__":
    page = Path(sys.argv[1]).read_text(encoding="utf-8")
    examples = re.findall(r"```mlir\n(.*?)```", page, re.DOTALL)
    sys.stdout.write("// -----\n".join(map(as_function, examples)))
