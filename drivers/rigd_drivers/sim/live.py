"""Runs a source in real time, as a device."""

import time
from collections.abc import Sequence
from dataclasses import replace

from rigd_drivers.device import DeviceError, Item, Site
from rigd_drivers.samples import Sample
from rigd_drivers.sim import events
from rigd_drivers.sim.events import Timeline
from rigd_drivers.sim.settings import SimArm
from rigd_drivers.sim.ticks import TickSource


class LiveDevice:
    """A source as a device. A sample is made ahead, and is delivered when due or later."""

    def __init__(self, source: TickSource, site: Site, arm: SimArm | None = None) -> None:
        self._source = source
        self._described = False
        self._closed = False
        self._log = events.EventLog(site.run_dir)
        self._timeline = Timeline(self._log.events)
        self._check_plug()
        self._opened_ns = events.append(site.run_dir, "opened", source.name, arm=arm).time_ns
        self._refresh()
        self._tick: int | None = None
        self._held: list[Sample] | None = None

    def read(self, timeout_s: float) -> Sequence[Item]:
        if self._closed:
            raise DeviceError(f"{self._source.name} is closed. Open it again.")
        if not self._described:
            self._described = True
            return self._source.streams
        deadline_ns = time.monotonic_ns() + round(timeout_s * 1e9)
        while True:
            self._refresh()
            self._check_plug()
            samples = self._next(deadline_ns)
            if samples or time.monotonic_ns() >= deadline_ns:
                return samples

    def close(self) -> None:
        self._closed = True
        self._source.close()

    def _next(self, deadline_ns: int) -> list[Sample]:
        source, timeline = self._source, self._timeline
        if self._tick is None:
            self._tick = source.first_tick(timeline, time.monotonic_ns())
        if self._held is None:
            self._held = source.samples(timeline, self._tick)
        stamp = self._held[0].stamp if self._held else source.stamp(timeline, self._tick)
        wait_ns = min(stamp.host_ns, deadline_ns) - time.monotonic_ns()
        if wait_ns > 0:
            time.sleep(wait_ns / 1e9)
        now_ns = time.monotonic_ns()
        if now_ns < stamp.host_ns:
            return []
        due, self._held = self._held, None
        self._tick += 1
        arrived = replace(stamp, host_ns=now_ns)
        return [replace(sample, stamp=arrived) for sample in due]

    def _refresh(self) -> None:
        if self._log.refresh():
            # Opening a device cures the hangs that came before.
            self._timeline = Timeline(
                [e for e in self._log.events if e.kind != "hang" or e.time_ns > self._opened_ns]
            )

    def _check_plug(self) -> None:
        name = self._source.name
        if self._timeline.fault(name, "unplug", time.monotonic_ns()):
            raise DeviceError(f"{name} is unplugged. Plug it in with `rigd sim clear {name}`.")
