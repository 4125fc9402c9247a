"""Compiles on other threads the kernels that calls to come are likely to need.

A call takes such a kernel only if it has exactly the text that the call would have
compiled, so a wrong guess costs time and changes no result.
"""

from __future__ import annotations

import functools
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import dnngen

if TYPE_CHECKING:
    from collections.abc import Mapping

# A compile with these threads keeps about two cores busy, but at times only one.
_THREADS = 3
_CORES = len(os.sched_getaffinity(0))
WORKERS = min(max((_CORES - 1) // 2, 3), _CORES, 16)
_MOST_KEPT = 256

_lock = threading.Lock()
_futures: dict[tuple[dnngen.Device, str], Future[dnngen.Compilation]] = {}


@functools.cache
def _get_pool() -> ThreadPoolExecutor:
    pool = ThreadPoolExecutor(WORKERS, "dnngen")
    # The pool would finish its whole queue before any handler of `atexit` runs.
    stop = functools.partial(pool.shutdown, wait=False, cancel_futures=True)
    threading._register_atexit(stop)  # type: ignore[attr-defined]  # noqa: SLF001
    return pool


def _forget_threads() -> None:
    _get_pool.cache_clear()
    _futures.clear()


os.register_at_fork(after_in_child=_forget_threads)


def start(device: dnngen.Device, texts: Mapping[str, str]) -> None:
    """Compile these texts, by their names, in place of the guesses that still wait."""
    with _lock:
        for key, future in list(_futures.items()):
            if future.cancel() or len(_futures) > _MOST_KEPT:
                del _futures[key]
        for name, text in texts.items():
            if (device, text) not in _futures:
                _futures[device, text] = _get_pool().submit(
                    dnngen.compile,
                    {name: text},
                    device,
                    threads=_THREADS,
                    keep_going=True,
                    transient=True,
                    warn=False,
                )


def take(device: dnngen.Device, text: str) -> dnngen.Compilation | None:
    """Wait for the text's bundle, if its compile has begun."""
    with _lock:
        future = _futures.pop((device, text), None)
    return None if future is None or future.cancel() else future.result()
