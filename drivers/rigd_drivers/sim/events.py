"""The faults and activities of a simulated or replayed station, in one append-only file."""

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rigd_drivers.sim.settings import SimArm

FILE_NAME = "sim-events.jsonl"

Activity = Literal[
    "work",  # Reach, grasp, carry and release. The default.
    "wave",  # Slow and quick moves of every joint, idle arms' too, as a shift check asks.
    "wipe",  # Periodic motion.
    "rest",
    "board_sweep",
    "board_on_table",
    "gripper_snap",
]
Fault = Literal[
    "skew",  # `amount` ms. Positive shows an earlier instant, so the stamp is late.
    "drift",  # `amount` ms of skew each second.
    "jitter",  # `amount` ms, as the standard deviation of a skew that each sample has anew.
    "drops",  # `amount` percent of samples.
    "repeats",  # `amount` percent of samples show the instant before.
    "freeze",
    "hang",
    "unplug",
    "clock_reset",
    "cover",
    "flicker",  # Exposure hunts by `amount` percent.
    "person",
    "nudge",  # `amount` mm and `degrees`.
]
Kind = Literal[Activity, Fault, "clear", "opened"]

ACTIVITIES = get_args(Activity)


class Event(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    time_ns: int
    kind: Kind
    device: str | None = None  # None for an activity, and for a "clear" of every device.
    amount: float = 0
    degrees: float = 0
    duration_s: float | None = Field(None, gt=0)  # Of a fault. None lasts until it is cleared.
    arm: SimArm | None = None  # An arm that opens describes itself, so that cameras can draw it.


def append(
    run_dir: Path,
    kind: Kind,
    device: str | None = None,
    amount: float = 0,
    *,
    degrees: float = 0,
    duration_s: float | None = None,
    arm: SimArm | None = None,
) -> Event:
    """Adds an event that happens now."""
    event = Event(
        time_ns=time.monotonic_ns(),
        kind=kind,
        device=device,
        amount=amount,
        degrees=degrees,
        duration_s=duration_s,
        arm=arm,
    )
    run_dir.mkdir(parents=True, exist_ok=True)
    # One unbuffered write in append mode, so that lines from several processes never mix.
    with (run_dir / FILE_NAME).open("ab", buffering=0) as file:
        file.write(event.model_dump_json(exclude_defaults=True).encode() + b"\n")
    return event


class EventLog:
    """Reads the file of events as it grows."""

    def __init__(self, run_dir: Path) -> None:
        self.events: list[Event] = []
        self._path = run_dir / FILE_NAME
        self._read_bytes = 0
        self.refresh()

    def refresh(self) -> bool:
        """Reads new lines, and returns whether they held an event."""
        try:
            if self._path.stat().st_size <= self._read_bytes:
                return False
            lines = self._path.read_bytes()[self._read_bytes :].splitlines(keepends=True)
        except FileNotFoundError:
            return False
        known = len(self.events)
        for line in lines:
            if line.endswith(b"\n"):
                self._read_bytes += len(line)
                with contextlib.suppress(ValidationError):  # A full disk can cut a line short.
                    self.events.append(Event.model_validate_json(line))
        return len(self.events) > known


class Timeline:
    """Tells which faults and activities are in force at an instant."""

    def __init__(self, events: Sequence[Event]) -> None:
        openings = [event for event in events if event.kind == "opened"]
        self.epoch_ns = openings[0].time_ns if openings else 0
        self.arms = {event.device: event.arm for event in openings if event.device and event.arm}
        ordered = sorted(events, key=lambda event: event.time_ns)
        self.activities = [event for event in ordered if event.kind in ACTIVITIES]
        self._clears = [event for event in ordered if event.kind == "clear"]
        self._by_device: dict[tuple[str | None, str], list[Event]] = {}
        for event in ordered:
            self._by_device.setdefault((event.device, event.kind), []).append(event)

    def begun(self, device: str, kind: Fault, time_ns: int) -> list[Event]:
        """The faults of one kind so far, whether or not they have ended."""
        return [e for e in self._by_device.get((device, kind), ()) if e.time_ns <= time_ns]

    def fault(self, device: str, kind: Fault, time_ns: int) -> Event | None:
        """The fault in force. A later one replaces an earlier one of its kind."""
        begun = self.begun(device, kind, time_ns)
        return begun[-1] if begun and self.lasts(begun[-1], time_ns) else None

    def lasts(self, fault: Event, time_ns: int) -> bool:
        if fault.duration_s is not None and time_ns - fault.time_ns >= fault.duration_s * 1e9:
            return False
        return not any(
            clear.device in (None, fault.device) and fault.time_ns < clear.time_ns <= time_ns
            for clear in self._clears
        )
