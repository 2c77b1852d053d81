"""Looks at the store from a thread of its own, so that a stalled disk stalls nothing else."""

import contextlib
import os
import shutil
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace

from rigd.episode.calibrations import CurrentCalibration
from rigd.episode.durable import disk_trouble
from rigd.episode.store import Store
from rigd.errors import RigdError
from rigd_calib.model import Calibration

PERIOD_S = 0.25
STALLED_S = 3
STALLED = "The disk does not answer. If this lasts, check it and what else is using it."


@dataclass(frozen=True)
class DiskReport:
    free_bytes: int = 0
    journal_bytes: int = 0  # Of the take in progress.
    calibration: Calibration | None = None
    problem: str | None = None


class DiskWatch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._calibration = CurrentCalibration(store)
        self._thread = ThreadPoolExecutor(1, "disk")
        self._looking: Future[None] = self._thread.submit(lambda: None)
        self._looked_s = 0.0  # How long ago the latest look began.
        self._latest = DiskReport()
        self._look(None)

    @property
    def report(self) -> DiskReport:
        return replace(self._latest, problem=STALLED) if self._is_stalled else self._latest

    def keep(self, take_id: str | None, elapsed_s: float) -> None:
        self._looked_s += elapsed_s
        if self._looked_s >= PERIOD_S and self._looking.done():
            self._begin(take_id)

    def refresh(self) -> None:
        """Between takes, so that a command sees what was done just before it."""
        if not self._is_stalled:
            self._begin(None)
            wait([self._looking], PERIOD_S)

    @property
    def _is_stalled(self) -> bool:
        return self._looked_s > STALLED_S and not self._looking.done()

    def _begin(self, take_id: str | None) -> None:
        if self._looking.done():
            self._looking.result()
            self._looked_s = 0
        self._looking = self._thread.submit(self._look, take_id)

    def _look(self, take_id: str | None) -> None:
        store, found = self._store, replace(self._latest, problem=None, journal_bytes=0)
        try:
            found = replace(found, free_bytes=shutil.disk_usage(store.root).free)
            with contextlib.suppress(FileNotFoundError):  # Not begun yet, or already filed.
                found = replace(found, journal_bytes=store.journal_bytes(take_id) if take_id else 0)
            found = replace(found, calibration=self._calibration.get())
            store.journals.mkdir(exist_ok=True)
            os.utime(store.journals)  # Only a write shows that a disk is read-only, or frozen.
        except OSError as error:
            found = replace(found, problem=disk_trouble(error))
        except RigdError as error:
            found = replace(found, problem=str(error))
        self._latest = found
