"""Reads every pedal and hotkey on its own thread, and turns presses into gestures."""

import queue
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial

from rigd.daemon.guarded_jobs import GuardedJobs
from rigd.shift.gestures import Gesture, OnePedal
from rigd.shift.machine import StateMachine
from rigd_drivers.device import DeviceError
from rigd_drivers.pedals.opening import open_pedal
from rigd_drivers.pedals.presses import Press
from rigd_drivers.pedals.settings import PedalSettings

READ_TIMEOUT_S = 1.0
# Presses are stamped by the kernel, and reach this code a little later.
DELIVERY_NS = 100_000_000


class Pedals:
    """Queues the pedals' presses, until `apply` hands them to the state machine as gestures."""

    def __init__(self, pedals: Mapping[str, PedalSettings], jobs: GuardedJobs) -> None:
        self._events: queue.SimpleQueue[tuple[str, Press | str | None]] = queue.SimpleQueue()
        self._one_pedal = OnePedal()
        for name, settings in pedals.items():
            jobs.repeat(f"Reading pedal {name}", partial(self._read, name, settings))

    def apply(self, machine: StateMachine) -> None:
        for gesture in self._gestures(machine):
            machine.do_gesture(gesture)

    def _gestures(self, machine: StateMachine) -> Iterator[Gesture]:
        problems = machine.health.pedal_problems
        while not self._events.empty():
            name, event = self._events.get()
            if event is None:
                problems.pop(name, None)
            elif isinstance(event, str):
                if name not in problems:
                    self._one_pedal.unplug()
                    machine.announcer.say("notice", f"Pedal {name}: {event}")
                problems[name] = event
            elif event.action != "pedal":
                yield from [Gesture(event.action, event.time_ns)] if event.down else []
            elif event.down:
                yield from self._one_pedal.press(
                    event.time_ns, recording=machine.state == "recording"
                )
            else:
                yield from self._one_pedal.release(event.time_ns)
        yield from self._one_pedal.wait(machine.now.station_ns - DELIVERY_NS)

    def _read(self, name: str, settings: PedalSettings) -> None:
        try:
            with closing(open_pedal(settings)) as pedal:
                self._events.put((name, None))
                while True:
                    for press in pedal.read(READ_TIMEOUT_S):
                        self._events.put((name, press))
        except DeviceError as error:
            self._events.put((name, str(error)))
        except Exception:
            # Or a press whose release was never read would count as a hold.
            self._events.put((name, "It is being opened again."))
            raise
