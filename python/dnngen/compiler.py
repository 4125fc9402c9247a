"""Finds and runs the dnn-gen command."""

from __future__ import annotations

import os
import shutil
import subprocess
from typing import TYPE_CHECKING

from ._library import CHECKOUT_BUILD, Error

if TYPE_CHECKING:
    from collections.abc import Sequence


def find_compiler() -> str:
    """Give DNN_GEN if it is set, else this checkout's dnn-gen, else the PATH's."""
    found = (
        os.environ.get("DNN_GEN")
        or shutil.which(CHECKOUT_BUILD / "bin" / "dnn-gen")
        or shutil.which("dnn-gen")
    )
    if not found:
        message = "cannot find dnn-gen: put it on the PATH, or name it in DNN_GEN"
        raise Error(message)
    return found


def run_compiler(
    arguments: Sequence[str | os.PathLike[str]],
    compiler: str | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run dnn-gen and give its output. Raise unless its status is 0 or 1."""
    command = [compiler or find_compiler(), *arguments]
    try:
        done = subprocess.run(  # noqa: S603 (no shell, and the user's own compiler)
            command, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        message = f"cannot run {command[0]}: {error.strerror}"
        raise Error(message) from None
    if done.returncode not in {0, 1}:
        message = f"dnn-gen ended with status {done.returncode}: {done.stderr.strip()}"
        raise Error(message)
    return done
