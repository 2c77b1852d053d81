"""Says which faults and activities are in force at any time, from a list of events."""

from collections.abc import Sequence
from typing import get_args

from rigd_drivers.sim.events import Activity, Event, Fault

ACTIVITIES = get_args(Activity)


class Timeline:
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
