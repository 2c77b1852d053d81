"""Turns one pedal's presses into actions.

A tap starts a take or ends it as a success, a hold ends it as a failure, and a double tap discards
it. The same gesture never means two labels. A hold is a failure even when nothing is being
recorded, where it corrects the last take, and a double tap always leaves nothing running.
"""

from dataclasses import dataclass
from typing import Literal

Action = Literal["start", "success", "failure", "discard", "mark", "flip", "fail_last"]

HOLD_NS = 700_000_000
DOUBLE_TAP_NS = 400_000_000  # From one release to the next press.


@dataclass(frozen=True)
class Gesture:
    action: Action
    time_ns: int  # When the pedal first went down.


class OnePedal:
    def __init__(self) -> None:
        self._down_ns: int | None = None  # Of a press that means nothing yet.
        self._was_recording = False
        self._tap: Gesture | None = None  # A second press would turn it into a discard.
        self._released_ns: int | None = None

    def press(self, time_ns: int, *, recording: bool) -> list[Gesture]:
        gestures = self.wait(time_ns)
        if self._tap:
            tap, self._tap = self._tap, None
            return [Gesture("discard", tap.time_ns if tap.action == "success" else time_ns)]
        if not self._has_just_been_released(time_ns):  # Or it is the tail of another gesture.
            self._down_ns, self._was_recording = time_ns, recording and not gestures
        return gestures

    def release(self, time_ns: int) -> list[Gesture]:
        gestures = self.wait(time_ns)
        if self._down_ns is not None:
            self._tap = Gesture("success" if self._was_recording else "start", self._down_ns)
            gestures += [self._tap] if self._tap.action == "start" else []
        self._down_ns, self._released_ns = None, time_ns
        return gestures

    def wait(self, time_ns: int) -> list[Gesture]:
        """The gestures that the passing of time completes: a hold, or a tap with no second one."""
        if self._down_ns is not None and time_ns - self._down_ns >= HOLD_NS:
            down_ns, self._down_ns = self._down_ns, None
            return [Gesture("failure" if self._was_recording else "fail_last", down_ns)]
        if self._tap and not self._has_just_been_released(time_ns):
            tap, self._tap = self._tap, None
            return [tap] if tap.action == "success" else []
        return []

    def unplug(self) -> None:
        """Forget a press whose release will never come, so that it is not taken for a hold."""
        self._down_ns = None

    def _has_just_been_released(self, time_ns: int) -> bool:
        return self._released_ns is not None and time_ns - self._released_ns <= DOUBLE_TAP_NS


def how_to_restore(take_id: str) -> str:
    """The sentence that follows a discard, which may have been a stray double tap."""
    return f"If that was a mistake: `rigd restore {take_id} --success`, or `--failure`."
