"""Checks that a PTX file has mul.hi instructions, and only shifts their results."""

import re
import sys
from pathlib import Path

text = Path(sys.argv[1]).read_text()
products = re.findall(r"mul\.hi\.u32\s+(%r\d+),", text)
assert products
for register in products:
    users = set(re.findall(rf"^\s*(\S+)\s+%\w+,.*{register}\b", text, re.MULTILINE))
    assert users == {"shr.u32"}, (register, users)
