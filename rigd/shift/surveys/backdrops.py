"""Keeps each fixed camera's background for as long as its calibration stands."""

from contextlib import suppress
from pathlib import Path

from rigd.config.station import Station, digest
from rigd.episode.durable import write_whole
from rigd.store.store import Store
from rigd_calib.backdrop import drift_mm, make_backdrop
from rigd_calib.model import Calibration
from rigd_calib.sweep import Sweep


class Backdrops:
    """Keeps each fixed camera's background for as long as its calibration stands.

    A station that does not watch its backgrounds has none. A lost one stops no check.
    """

    def __init__(self, station: Station, calibration: Calibration) -> None:
        self._folder = Store(station.store_root).shifts / "views"
        self._calibration = calibration
        self._cameras = calibration.fixed_cameras if station.check.watch else {}

    def drifts_mm(self, sweep: Sweep) -> dict[str, float]:
        board, drifts = self._calibration.parsed_board(), {}
        for name in self._cameras.keys() & sweep.cameras.keys():
            with suppress(OSError):
                then = self._path(name).read_bytes()
                drifts[name] = drift_mm(then, board, self._cameras[name], sweep.cameras[name])
        return {name: mm for name, mm in drifts.items() if mm is not None}

    def keep(self, name: str, sweep: Sweep) -> None:
        """Save a camera's background, from a sweep in which it was where the calibration has it."""
        if name in self._cameras and (
            backdrop := make_backdrop(self._calibration.parsed_board(), sweep.cameras[name])
        ):
            with suppress(OSError):
                write_whole(self._path(name), backdrop)

    def _path(self, name: str) -> Path:
        geometry = digest(self._cameras[name].model_dump(mode="json"))
        return self._folder / name / "calibrated" / f"{geometry}.png"
