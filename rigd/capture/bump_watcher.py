"""Runs the bump watch for one fixed camera, and keeps its reference picture across restarts."""

import contextlib
from pathlib import Path

from rigd.capture.pixels import Picture
from rigd.episode.durable import write_whole
from rigd_calib.errors import CalibError
from rigd_calib.watch import BumpWatch, Status, make_reference, moved_px

PERIOD_NS = 330_000_000
NO_REFERENCE = Status("unknown", reason="changed")


class BumpWatcher:
    """Compares a fixed camera's pictures with its reference picture, which it keeps on disk."""

    def __init__(self, folder: Path, reference: str, *, is_new: bool) -> None:
        """Keep references in `folder`. If `is_new`, the next picture becomes the reference."""
        self.reference = reference
        self.status: Status | None = None
        self.moved_px: float | None = None  # Since the reference before this one.
        self._path = folder / f"{reference}.png"
        self._is_new = is_new
        self._watch: BumpWatch | None = None
        self._fed_ns = 0

    def look(self, time_ns: int, grey: Picture, full_width: int) -> None:
        if abs(time_ns - self._fed_ns) < PERIOD_NS:
            return
        self._fed_ns = time_ns
        if self.status is None:
            with contextlib.suppress(OSError, CalibError):
                self._watch = BumpWatch(self._picture(grey, full_width), full_width)
        self.status = self._watch.feed(time_ns, grey) if self._watch else NO_REFERENCE

    def _picture(self, grey: Picture, full_width: int) -> bytes:
        if self._is_new and not self._path.exists():
            for old in self._path.parent.glob("*.png"):
                self.moved_px = moved_px(old.read_bytes(), grey, full_width)
                old.unlink()
            write_whole(self._path, make_reference(grey))
        return self._path.read_bytes()
