"""Runs dnn-gen for the benchmarks, and measures what the process used."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Record = dict[str, Any]


@dataclass
class Run:
    """One finished process."""

    status: int
    output: bytes
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def records(self) -> list[Record]:
        """Parse the output of --json."""
        return [json.loads(line) for line in self.output.splitlines()]

    def checked(self) -> "Run":
        """End the benchmark if the process failed."""
        if self.status:
            message = f"dnn-gen ended with status {self.status}"
            raise SystemExit(message)
        return self


def add_tool_flag(parser: argparse.ArgumentParser) -> None:
    """Add --tool."""
    parser.add_argument("--tool", type=Path, default=ROOT / "build/bin/dnn-gen")


def run_tool(tool: Path, *words: str | Path, text: str = "", cache: str = "") -> Run:
    """Run `tool` with `text` as standard input, and `cache` as DNN_CACHE_DIR."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(text.encode())
        given.seek(0)
        environment = os.environ | ({"DNN_CACHE_DIR": cache} if cache else {})
        start = time.perf_counter()
        process = subprocess.Popen(  # noqa: S603
            [tool, *words], stdin=given, stdout=output, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        cpu = usage.ru_utime + usage.ru_stime
        return Run(process.returncode, output.read(), wall, cpu, usage.ru_maxrss / 1000)
