"""Watches one fixed camera for bumps between checks. It does no I/O and reads no clock."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.background import Background, BackgroundShift, normalised
from rigd_calib.errors import CalibError

LIMIT_PX = 2.0  # Of the full picture.
# Shares of the limit: a shift right at the limit must count, and must not flicker.
DISPLACED, RETURNED = 0.85, 0.6
LASTING_NS = 2_000_000_000
LOST_NS = 5_000_000_000  # Someone may stand in front of the camera for a moment.
SEARCH_EVERY_NS = 1_500_000_000
UNKNOWN_SEARCH_EVERY_NS = 10_000_000_000

State = Literal["steady", "shaken", "moved", "unknown"]


@dataclass(frozen=True)
class BumpStatus:
    """Whether a camera has been bumped since its reference picture.

    `shaken` is a shift that has not lasted yet. `moved` is final, until a new reference.
    """

    state: State
    shift_px: float | None = None
    since_ns: int | None = None  # The last moment before it at which all was well.
    reason: Literal["plain", "changed"] | None = None  # Why it is unknown.


def make_reference(grey: Array) -> bytes:
    """Encode a picture, of the size of those that will be watched, as the reference PNG."""
    return cv2.imencode(".png", grey)[1].tobytes()


def read_reference(png: bytes) -> Array | None:
    """The picture in a reference PNG, or None if that is damaged."""
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE) if png else None


def moved_px(reference: bytes, grey: Array, full_width: int) -> float | None:
    """The shift of one picture against an old reference, if it is over the limit."""
    then, scale = read_reference(reference), full_width / grey.shape[1]
    if then is None or then.shape != grey.shape:
        return None
    background = Background(then, DISPLACED * LIMIT_PX / scale)
    shift = background.find(normalised(grey)) if background.usable else None
    return shift.size_px * scale if shift and shift.size_px * scale >= LIMIT_PX else None


class BumpDetector:
    def __init__(self, reference: bytes, full_width: int) -> None:
        if (grey := read_reference(reference)) is None:
            raise CalibError("The reference picture is damaged. Take a new one.")
        self._scale = full_width / grey.shape[1]
        self._background = Background(grey, DISPLACED * LIMIT_PX / self._scale)
        self.status = (
            BumpStatus("steady")
            if self._background.usable
            else BumpStatus("unknown", reason="plain")
        )
        self._steady_ns: int | None = None
        self._seen_ns: int | None = None
        self._searched_ns: int | None = None
        self._displaced: tuple[int, BackgroundShift] | None = None  # Since when, and how.
        self._guess: Array | None = None

    def feed(self, time_ns: int, grey: Array) -> BumpStatus:
        """Judge the next 8-bit grey picture. They are about 320 wide, and come a few a second."""
        if self._background.usable and self.status.state != "moved":
            if self._seen_ns is None:
                self._seen_ns = self._steady_ns = time_ns
            shift = self._measure(time_ns, grey) if grey.shape == self._background.shape else None
            if shift is not None:
                self._seen_ns, self.status = time_ns, self._judge(time_ns, shift)
            elif time_ns - self._seen_ns >= LOST_NS:
                self._displaced = None
                self.status = BumpStatus("unknown", since_ns=self._seen_ns, reason="changed")
        return self.status

    def _measure(self, time_ns: int, grey: Array) -> BackgroundShift | None:
        picture = normalised(grey)
        shift = self._background.shift(picture)
        if shift is None and self._guess is not None:
            shift = self._background.shift(picture, self._guess)
        every_ns = UNKNOWN_SEARCH_EVERY_NS if self.status.state == "unknown" else SEARCH_EVERY_NS
        due = self._searched_ns is None or time_ns - self._searched_ns >= every_ns
        if shift is None and due:
            self._searched_ns = time_ns
            if (guess := self._background.search(picture)) is not None:
                shift = self._background.shift(picture, guess)
        self._guess = shift.motion if shift else None
        return shift

    def _judge(self, time_ns: int, shift: BackgroundShift) -> BumpStatus:
        shift_px = shift.size_px * self._scale
        if shift_px < LIMIT_PX * (RETURNED if self._displaced else DISPLACED):
            self._steady_ns, self._displaced = time_ns, None
            return BumpStatus("steady", shift_px)
        # A camera that swings from side to side has not settled anywhere.
        if self._displaced is None or (shift.flow * self._displaced[1].flow).sum() < 0:
            self._displaced = time_ns, shift
        if time_ns - self._displaced[0] >= LASTING_NS and shift_px >= DISPLACED * LIMIT_PX:
            return BumpStatus("moved", shift_px, self._steady_ns)
        if shift_px < LIMIT_PX:  # One picture alone gets no benefit of the doubt.
            return BumpStatus("steady", shift_px)
        return BumpStatus("shaken", shift_px, self._steady_ns)
