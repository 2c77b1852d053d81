"""The simulated station on simulated time, for tests and benchmarks. Nothing sleeps."""

from collections.abc import Iterator, Mapping, Sequence

from rigd_drivers.samples import Sample
from rigd_drivers.sim.arm import ArmSource
from rigd_drivers.sim.camera import CameraSource
from rigd_drivers.sim.events import Event, Timeline
from rigd_drivers.sim.settings import SimArm, SimCamera
from rigd_drivers.sim.ticks import TickSource
from rigd_drivers.sim.world import World


class OfflineStation:
    """Simulated devices that open at time zero."""

    def __init__(
        self, devices: Mapping[str, SimCamera | SimArm], events: Sequence[Event] = (), seed: int = 0
    ) -> None:
        self._sources: dict[str, TickSource] = {}
        openings = []
        for name, settings in devices.items():
            if isinstance(settings, SimArm):
                self._sources[name] = ArmSource(name, settings, seed)
                openings.append(Event(time_ns=0, kind="opened", device=name, arm=settings))
            else:
                self._sources[name] = CameraSource(name, settings, seed)
        self._timeline = Timeline([*openings, *events])
        self.world = World(seed, self._timeline)
        self.streams = {s.name: s for source in self._sources.values() for s in source.streams}

    def samples(self, device: str, start_s: float, stop_s: float) -> Iterator[tuple[int, Sample]]:
        """Each sample, after the `time_ns` that a perfect clock mapping and latency would give."""
        source, timeline = self._sources[device], self._timeline
        first, stop = (source.first_tick(timeline, round(s * 1e9)) for s in (start_s, stop_s))
        for tick in range(first, stop):
            for sample in source.samples(timeline, tick):
                yield source.instant_ns(timeline, tick), sample
