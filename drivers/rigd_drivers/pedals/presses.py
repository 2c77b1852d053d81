"""Presses, and the logic that makes them from a switch's raw edges."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

# "pedal" leaves the meaning to the gesture: tap, hold or double-tap.
Action = Literal["pedal", "start", "success", "failure", "discard", "mark", "flip"]

DEBOUNCE_NS = 30_000_000


@dataclass(frozen=True, slots=True)
class Press:
    action: Action
    down: bool
    time_ns: int


class Debouncer:
    """Gives each action alternating downs and ups, however many keys it has.

    A down counts at once, since some pedals send a whole keystroke in a few milliseconds. An up
    counts once it has lasted, and keeps its own time.
    """

    def __init__(self) -> None:
        self._held: dict[int, Action] = {}
        self._released_ns: dict[Action, int] = {}

    @property
    def due_ns(self) -> int | None:
        """When `settle` next has a press to give."""
        return min(self._released_ns.values()) + DEBOUNCE_NS if self._released_ns else None

    def down(self, key: int, action: Action, time_ns: int) -> list[Press]:
        presses = self.settle(time_ns)
        if key not in self._held:
            bounced = self._released_ns.pop(action, None) is not None
            if not bounced and action not in self._held.values():
                presses.append(Press(action, True, time_ns))
            self._held[key] = action
        return presses

    def up(self, key: int, time_ns: int) -> None:
        action = self._held.pop(key, None)
        if action is not None and action not in self._held.values():
            self._released_ns[action] = time_ns

    def settle(self, now_ns: int) -> list[Press]:
        lasted = [(a, ns) for a, ns in self._released_ns.items() if now_ns - ns >= DEBOUNCE_NS]
        for action, _ in lasted:
            del self._released_ns[action]
        return [Press(action, False, released_ns) for action, released_ns in lasted]


class Pedal(ABC):
    """An open pedal, keyboard or switch. One that is held as it opens gives no press."""

    def __init__(self) -> None:
        self._debouncer = Debouncer()

    def read(self, timeout_s: float) -> list[Press]:
        """Wait for presses, and return none on a time-out. Raise DeviceError once it is lost."""
        deadline_ns = time.monotonic_ns() + round(timeout_s * 1e9)
        while True:
            # Taken before the read, so that a stall cannot settle an up whose bounce is unread.
            now_ns = time.monotonic_ns()
            presses = self._read_edges() + self._debouncer.settle(now_ns)
            if presses or now_ns >= deadline_ns:
                return presses
            self._wait((min(deadline_ns, self._debouncer.due_ns or deadline_ns) - now_ns) / 1e9)

    @abstractmethod
    def close(self) -> None:
        """Releases the device. Safe after a DeviceError, and a second time."""

    @abstractmethod
    def _read_edges(self) -> list[Press]:
        """Give the debouncer what has happened, without waiting."""

    @abstractmethod
    def _wait(self, timeout_s: float) -> None:
        """Return when there may be a new edge, or at the time-out."""
