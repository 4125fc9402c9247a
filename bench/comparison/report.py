"""Prints results, and keeps them as TSV or JSON."""

from __future__ import annotations

import csv
import dataclasses
import io
import json
import re
import statistics
from typing import TYPE_CHECKING, Any

from dnngen import Error

from .jobs import Result

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from pathlib import Path

HEADING = (
    f"{'problem':<52}{'ours us':>9}{'eager':>9}{'compiled':>9}{'ratio':>7}"
    f"{'of floor':>9}  check"
)
_SUMMARY_HEADING = (
    f"{'geometric means':<30}{'count':>6}{'failed':>7}{'vs eager':>9}{'worst':>7}"
    f"{'vs compiled':>12}{'vs better':>10}{'x floor':>9}{'worst':>8}"
)


def _divide(a: float | None, b: float | None) -> float | None:
    return a / b if a and b else None


def _cell(value: float | None, width: int, digits: int = 2) -> str:
    return f"{'-':>{width}}" if value is None else f"{value:>{width}.{digits}f}"


def _label(result: Result) -> str:
    if not result.name:
        return f"{result.problem} {result.direction}"
    label = re.sub(r"_[0-9a-f]{12}$", "", result.name)
    if result.problem.startswith(("conv", "CBAInfer")):
        for flag, letter in (("-u", "s"), ("-l", "d"), ("-g", "g")):
            found = re.search(rf" {flag} (\d+)", result.problem)
            label += f" {letter}{found[1]}" if found and found[1] != "1" else ""
    return label + (" cl" if re.search("ND?HWC", result.problem) else "")


def format_row(result: Result) -> str:
    """Give a line under HEADING, and another with the cause of a failure."""
    check = "-" if result.worst_error is None else f"ok {result.worst_error:.2f}"
    row = (
        f"{_label(result):<52}{_cell(result.ours_us, 9, 1)}"
        f"{_cell(result.eager_us, 9, 1)}{_cell(result.compiled_us, 9, 1)}"
        f"{_cell(_divide(result.eager_us, result.ours_us), 7)}"
        f"{_cell(_divide(result.floor_us, result.ours_us), 9)}"
        f"  {'FAILED' if result.error else check}"
    )
    if result.error:
        row += f"\n    {result.error}\n    {result.problem}  {result.config}"
    return row + (f"\n    {result.note}" if result.note else "")


def _best_peer(result: Result) -> float | None:
    if result.compiled_us is None:
        return None
    return min(result.compiled_us, result.eager_us or result.compiled_us)


def _geometric_mean(values: list[float]) -> float | None:
    return statistics.geometric_mean(values) if values else None


def _summarize(label: str, results: list[Result]) -> str:
    def over_ours(time: Callable[[Result], float | None]) -> list[float]:
        ratios = (_divide(time(r), r.ours_us) for r in results if not r.error)
        return [ratio for ratio in ratios if ratio]

    eager = over_ours(lambda result: result.eager_us)
    floors = [1 / fraction for fraction in over_ours(lambda result: result.floor_us)]
    return (
        f"{label:<30}{len(results):>6}{sum(bool(r.error) for r in results):>7}"
        f"{_cell(_geometric_mean(eager), 9)}{_cell(min(eager, default=None), 7)}"
        f"{_cell(_geometric_mean(over_ours(lambda r: r.compiled_us)), 12)}"
        f"{_cell(_geometric_mean(over_ours(_best_peer)), 10)}"
        f"{_cell(_geometric_mean(floors), 9)}{_cell(max(floors, default=None), 8)}"
    )


def format_summary(results: list[Result]) -> str:
    """Give the geometric means of each workload and of its directions."""
    lines = ["", _SUMMARY_HEADING]
    for workload in dict.fromkeys(result.workload for result in results):
        rows = [result for result in results if result.workload == workload]
        lines.append(_summarize(workload, rows))
        directions = dict.fromkeys(result.direction for result in rows)
        lines += [
            _summarize("  " + name, [row for row in rows if row.direction == name])
            for name in directions
            if len(directions) > 1
        ]
    return "\n".join(lines)


def write_results(path: Path, results: Iterable[Result]) -> None:
    """Replace `path` with JSON, or with TSV if it is named so."""
    rows = [vars(result) for result in results]
    text = io.StringIO()
    if path.suffix == ".tsv":
        names = [field.name for field in dataclasses.fields(Result)]
        writer = csv.DictWriter(text, names, delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    else:
        text.write("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")
    partial = path.with_name(path.name + "~")
    partial.write_text(text.getvalue(), encoding="utf-8")
    partial.replace(path)


def read_results(path: Path) -> dict[tuple[str, str], Result]:
    """Read what write_results wrote, by problem and direction."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    results = {}
    try:
        rows: Iterable[dict[str, Any]] = (
            csv.DictReader(io.StringIO(text), delimiter="\t")
            if path.suffix == ".tsv"
            else json.loads(text)
        )
        for row in rows:
            for name in row:
                if name.endswith(("_us", "_error")):
                    row[name] = None if row[name] in {"", None} else float(row[name])
            result = Result(**row)
            results[result.key] = result
    except (TypeError, ValueError, AttributeError) as error:
        message = f"{path} is not an --output of compare.py: {error}"
        raise Error(message) from None
    return results
