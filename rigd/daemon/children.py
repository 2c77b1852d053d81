"""Starts the daemon's processes, and starts them again when they die or freeze."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

log = logging.getLogger(__name__)

FIRST_REPORT_S = 180  # The monitor may have to compile its kernels.
FROZEN_S = 8
RESTART_GAP_S = 1  # From one start to the next. It doubles with each crash in a row.
MAX_RESTART_GAP_S = 30
STEADY_S = 10  # A process that ran for this long has ended a row of crashes.
EXIT_PATIENCE_S = 4
# Each process does one job; library thread pools would only fight over the cores.
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "MALLOC_ARENA_MAX": "2",
}
PR_SET_PDEATHSIG = 1


@dataclass
class _Process:
    popen: "subprocess.Popen[bytes] | None"
    started_s: float
    gap_s: float = RESTART_GAP_S  # Until its successor may start.
    silence_left_s: float = FIRST_REPORT_S
    ending: str | None = None


class ChildProcesses:
    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir
        self._processes: dict[str, _Process] = {}

    @property
    def pids(self) -> dict[str, int]:
        return {
            name: process.popen.pid for name, process in self._processes.items() if process.popen
        }

    @property
    def problems(self) -> list[str]:
        """A sentence on each process that keeps crashing."""
        return [
            f"The process {name} keeps failing: it {process.ending}. See the daemon's log."
            for name, process in self._processes.items()
            if process.ending and process.gap_s > 2 * RESTART_GAP_S
        ]

    def note_report(self, name: str, pid: int) -> bool:
        """Count a report as a heartbeat. Returns False if its process has since been replaced."""
        if self.pids.get(name) != pid:
            return False
        self._processes[name].silence_left_s = FROZEN_S
        return True

    def keep_running(self, modules: Mapping[str, str], elapsed_s: float) -> dict[str, str]:
        """Run just these modules, by name. Returns the cause for each that ended unasked."""
        ended, now_s = {}, time.monotonic()
        for name, process in list(self._processes.items()):
            process.silence_left_s -= elapsed_s
            if process.popen and (name not in modules or process.silence_left_s < 0):
                process.popen.kill()
            if process.popen and (status := process.popen.poll()) is not None:
                process.popen = None
                if name in modules:
                    process.ending = "froze" if process.silence_left_s < 0 else _ending(status)
                    ended[name] = f"Its process {process.ending}, and is being started again."
                    log.warning("%s: %s", name, ended[name])
            if process.popen and now_s - process.started_s > STEADY_S:
                process.gap_s, process.ending = RESTART_GAP_S, None
            if not process.popen and name not in modules:
                del self._processes[name]
        for name, module in modules.items():
            last = self._processes.get(name)
            if last is None:
                self._processes[name] = _Process(self._spawn(name, module), now_s)
            elif not last.popen and now_s - last.started_s > last.gap_s:
                gap_s = min(2 * last.gap_s, MAX_RESTART_GAP_S)
                self._processes[name] = _Process(
                    self._spawn(name, module), now_s, gap_s, ending=last.ending
                )
        return ended

    def end_all(self) -> None:
        running = [process.popen for process in self._processes.values() if process.popen]
        for popen in running:
            popen.terminate()
        deadline_s = time.monotonic() + EXIT_PATIENCE_S
        for popen in running:
            try:
                popen.wait(max(0, deadline_s - time.monotonic()))
            except subprocess.TimeoutExpired:
                popen.kill()
                popen.wait()

    def _spawn(self, name: str, module: str) -> "subprocess.Popen[bytes] | None":
        try:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", module, name, str(self._run_dir), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                env=ENVIRONMENT | dict(os.environ),
                start_new_session=True,  # Ctrl-C is for the supervisor, which ends things in order.
            )
        except OSError as error:
            log.error("Cannot start %s: %s", name, error)
            return None


def _ending(status: int) -> str:
    if status < 0:
        return f"was ended by a signal ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def ends_with_parent(by: signal.Signals = signal.SIGTERM) -> None:
    """Have the kernel signal this process when its parent dies, however that dies."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, by)
