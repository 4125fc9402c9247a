"""Measures in a child process, which is replaced after a device fault or a hang."""

from __future__ import annotations

import contextlib
import dataclasses
import multiprocessing
import os
import time
from typing import TYPE_CHECKING, Any

from dnngen import Error

if TYPE_CHECKING:
    from collections.abc import Callable
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

    from .jobs import Result, Settings

_START_SECONDS = 180
_WARM_UP_SECONDS = 180


@dataclasses.dataclass(frozen=True)
class DeviceReport:
    """What a worker says once it is ready."""

    target: str
    emulated: bool
    description: str


def _start(target: Callable[..., None], *args: object) -> BaseProcess:
    process = multiprocessing.get_context("spawn").Process(target=target, args=args)
    process.start()
    return process


def _serve(settings: Settings, connection: Connection) -> None:
    from .measure import Measurer  # noqa: PLC0415 (only workers load PyTorch)

    try:
        measurer = Measurer(settings)
    except RuntimeError as error:
        connection.send(Error(str(error)))
        return
    device = measurer.device
    connection.send(DeviceReport(device.target, device.emulated, measurer.describe()))
    with contextlib.suppress(EOFError):
        while True:
            result = measurer.measure(connection.recv())
            connection.send((result, measurer.is_healthy()))


def _warm_up(settings: Settings, jobs: list[Result]) -> None:
    from .measure import Measurer  # noqa: PLC0415 (only workers load PyTorch)

    measurer = Measurer(dataclasses.replace(settings, time_ours=False))
    for job in jobs:
        # The measuring process meets the same failure, and reports it.
        with contextlib.suppress(Exception):
            measurer.warm_torch_compile(job)
    os._exit(0)


def warm_torch_compile(settings: Settings, jobs: list[Result]) -> None:
    """Fill torch.compile's cache on disk, on all cores, before anything is timed."""
    jobs = [job for job in jobs if not job.error and not job.is_contraction]
    count = min(len(os.sched_getaffinity(0)) - 2, len(jobs) // 2, 12)
    processes = [_start(_warm_up, settings, jobs[i::count]) for i in range(count)]
    deadline = time.monotonic() + _WARM_UP_SECONDS
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
        process.join()


class Worker(contextlib.AbstractContextManager["Worker"]):
    """The process that owns the device."""

    def __init__(self, settings: Settings) -> None:
        """Start the process without waiting for it."""
        self._settings = settings
        self._spawn()

    def __exit__(self, *_: object) -> None:
        """End the process."""
        self._process.kill()
        self._process.join(10)

    def _spawn(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._process = _start(_serve, self._settings, theirs)
        theirs.close()
        self._device: DeviceReport | None = None

    def _receive(self, seconds: float) -> Any:  # noqa: ANN401 (whatever was sent)
        if not self._connection.poll(seconds):
            message = f"no answer within {seconds:g} s"
            raise Error(message)
        try:
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join(10)
            message = f"the process died with status {self._process.exitcode}"
            raise Error(message) from None
        if isinstance(answer, Error):
            raise answer
        return answer

    def wait_until_ready(self) -> DeviceReport:
        """Give the worker's device."""
        if self._device is None:
            self._device = self._receive(_START_SECONDS)
        return self._device

    def run(self, job: Result, seconds: float) -> Result:
        """Measure one problem. A failure is in the result."""
        self.wait_until_ready()
        try:
            self._connection.send(job)
            job, healthy = self._receive(seconds)
        except (Error, ConnectionError) as error:
            job.error, healthy = str(error), False
        if not healthy:
            self.__exit__()
            self._spawn()
        return job
