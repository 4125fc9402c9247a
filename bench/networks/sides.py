"""The jobs that run a case in PyTorch, with and without our kernels."""

from __future__ import annotations

import functools
import os
import statistics
import time
from typing import TYPE_CHECKING, Any

import torch

import dnngen.torch

from .subject import Subject

if TYPE_CHECKING:
    from collections.abc import Callable

    from tooling import Record

    from .cases import Case
    from .pool import Steps
    from .subject import Settings

# What a new size is of the usual one. Odd results are as likely as even ones.
_NEW_SIZES = (0.53, 0.91, 0.68, 1.07, 0.77, 0.6, 0.84)
_ROUNDS, _ROUND_SECONDS = 15, 0.03


def _start(case: Case, settings: Settings) -> Subject:
    os.environ["DNN_CACHE_DIR"] = str(settings.folder / f"{case}.cache")
    subject = Subject(case, settings)
    torch.backends.cudnn.benchmark = True
    return subject


def _call_first(subject: Subject) -> Record:
    before = time.process_time()
    seconds = subject.clock(lambda: subject.step(subject.model))
    return {"first_s": seconds, "first_cpu_s": time.process_time() - before}


def _measure(subject: Subject) -> Steps:
    if not subject.timer:
        return
    work = functools.partial(subject.step, subject.model)
    work()
    torch.cuda.reset_peak_memory_stats()
    work()
    yield {"peak_bytes": torch.cuda.max_memory_allocated()}
    yield {"graph_us": subject.timer.time([work])[0]}


def _compare_plainly(subject: Subject) -> Record:
    """Time plain calls with and without us in turn, since processes vary by 10%."""
    work = functools.partial(subject.step, subject.model)
    calls = int(_ROUND_SECONDS / subject.clock(work)) + 1

    def time_after(switch: Callable[[], None]) -> float:
        switch()
        work()
        return subject.clock(work, calls)

    ratios = [
        time_after(dnngen.torch.disable) / time_after(dnngen.torch.enable)
        for _ in range(_ROUNDS)
    ]
    return {"plain_speed": statistics.median(ratios)}


def _try_new_sizes(subject: Subject) -> Record:
    """Compare the first call at each of several sizes with the second."""
    torch.backends.cudnn.benchmark = False  # As anyone's would be whose sizes vary.
    batch, channels, *usual = subject.input.shape
    before, ratios = dnngen.torch.stats()["compiles"], []
    for scale in _NEW_SIZES[:2] if subject.settings.emulated else _NEW_SIZES:
        x = subject.draw((batch, channels, *(round(size * scale) for size in usual)))
        work = functools.partial(subject.step, subject.model, x)
        ratios.append(subject.clock(work) / subject.clock(work))
    compiles = dnngen.torch.stats()["compiles"] - before
    return {"new_size": statistics.median(ratios), "new_size_compiles": compiles}


def _check(subject: Subject, *, ours: bool) -> Record:
    if not ours:
        return {"error": subject.find_error(subject.step(subject.model))}
    before = dnngen.torch.stats()["launches"]
    result = subject.step(subject.model)
    counts = dict(dnngen.torch.stats())
    counts["launches"] -= before
    if not counts["launches"]:
        counts["failure"] = "none of our kernels ran"
    dnngen.torch.disable()
    return counts | {"error": subject.find_error(result)}


def run_cold(case: Case, settings: Settings) -> Steps:
    """Make the first eager call, which fills the case's empty kernel cache."""
    subject = _start(case, settings)
    torch.backends.cudnn.benchmark = False
    dnngen.torch.enable()
    yield _call_first(subject)
    yield {"compiles": dnngen.torch.stats()["compiles"]}


def run_reference(case: Case, settings: Settings) -> Steps:
    """Find eager mode's error, by which the others' are judged, and time nothing."""
    subject = Subject(case, settings)
    yield _check(subject, ours=False)


def run_eager(case: Case, settings: Settings, *, ours: bool, new_sizes: bool) -> Steps:
    """Measure eager mode."""
    subject = _start(case, settings)
    if ours:
        dnngen.torch.enable()
    yield None
    yield _call_first(subject)
    yield from _measure(subject)
    if ours and subject.timer:
        yield _compare_plainly(subject)
    if new_sizes:
        yield _try_new_sizes(subject)
        torch.backends.cudnn.benchmark = True
    yield _check(subject, ours=ours)


def run_compiled(
    case: Case, settings: Settings, *, ours: bool, new_sizes: bool = False
) -> Steps:
    """Measure torch.compile: at the case's sizes, or else with dynamic ones."""
    subject = _start(case, settings)
    backend = dnngen.torch.Backend() if ours else "inductor"
    compiled: Any = torch.compile(subject.model, backend=backend, dynamic=new_sizes)
    subject.model = compiled
    with subject.share_gpu():
        yield _call_first(subject)
    yield None
    if new_sizes:
        yield _try_new_sizes(subject)
    else:
        yield from _measure(subject)
    yield _check(subject, ours=ours)
