"""Notices a stream that has stopped while its camera stays plugged in."""

from collections.abc import Iterable

FIRST_FRAME_S = 5.0
SILENCE_S = 1.5  # Less than the daemon waits, since the driver can say more about the cause.
SILENT_PERIODS = 4


class SilenceWatch:
    def __init__(self, streams: Iterable[str], fps: float) -> None:
        self._limit_s = max(SILENCE_S, SILENT_PERIODS / fps)
        self._left_s = dict.fromkeys(streams, max(FIRST_FRAME_S, self._limit_s))

    def heard(self, stream: str) -> None:
        self._left_s[stream] = self._limit_s

    def silent_after(self, waited_s: float, timeout_s: float) -> str | None:
        """Count one wait, and name a stream that has run out of time.

        A wait counts for no more than was asked, so a stalled host is not blamed on the camera.
        """
        for stream in self._left_s:
            self._left_s[stream] -= min(waited_s, timeout_s)
        return next((stream for stream, left_s in self._left_s.items() if left_s <= 0), None)
