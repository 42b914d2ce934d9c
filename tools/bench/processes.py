"""Lets processes prepare side by side, and stops all the others while one of them is timed."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

Process = subprocess.Popen[str]

# For the kernels that a stopped process had already queued.
DRAIN_SECONDS = 0.2


class StepError(Exception):
    """One step of one workload failed. The others go on."""


def signal_group(process: Process, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


class Processes:
    def __init__(self, section_limit: float) -> None:
        self._section_limit = section_limit
        self._turn = threading.RLock()
        self._running: set[Process] = set()
        self._stopped_seconds = 0.0
        self._ended = ""

    @contextmanager
    def start(self, command: Sequence[str], **options: Any) -> Iterator[Process]:
        """The process has a group of its own, so that signals reach its compile workers too."""
        with self._turn:
            self.check_not_ended()
            try:
                process = subprocess.Popen(
                    command, text=True, errors="replace", process_group=0, **options
                )
            except OSError as error:
                raise StepError(f"cannot start {command[0]}: {error.strerror}") from error
            self._running.add(process)
        with process:
            try:
                self.check_not_ended()
                yield process
            finally:
                signal_group(process, signal.SIGKILL)
                self._running.discard(process)

    @contextmanager
    def alone(self, owner: Process | None = None) -> Iterator[None]:
        """Only `owner` and what the caller starts run in here, with the GPU and every core."""
        with self._turn:
            others = self._running - {owner}
            watchdog = threading.Timer(self._section_limit, self._kill_all_but, [others])
            start = time.monotonic()
            for process in others:
                signal_group(process, signal.SIGSTOP)
            watchdog.start()
            try:
                time.sleep(DRAIN_SECONDS if others else 0)
                yield
            finally:
                watchdog.cancel()
                for process in others:
                    signal_group(process, signal.SIGCONT)
                self._stopped_seconds += time.monotonic() - start

    def running_clock(self) -> float:
        """Seconds on a clock that stands still while the others are stopped."""
        with self._turn:
            return time.monotonic() - self._stopped_seconds

    def end(self, reason: str) -> None:
        """Kills what runs, and fails whatever would start."""
        self._ended = reason
        self._kill_all_but(set())

    def check_not_ended(self) -> None:
        if self._ended:
            raise StepError(self._ended)

    def _kill_all_but(self, spared: set[Process]) -> None:
        for process in self._running - spared:
            signal_group(process, signal.SIGKILL)
