"""The simulated station's pictures and joints, in the shapes that the estimators take."""

from collections import defaultdict

import cv2
import numpy as np

from rigd.timing.tracking import Tracker, shrink
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm


class Rendered:
    def __init__(self, devices, events=(), *, seed, seconds):
        self._station = OfflineStation(devices, events, seed)
        self._arms = [name for name, device in devices.items() if isinstance(device, SimArm)]
        self._seconds = seconds

    def joints(self):
        rows = defaultdict(list)
        for arm in self._arms:
            for time_ns, reading in self._station.samples(arm, 0, self._seconds):
                rows[reading.stream].append((time_ns, reading.values))
        return [
            (self._station.streams[name], *map(np.array, zip(*own, strict=True)))
            for name, own in rows.items()
        ]

    def pictures(self, camera):
        for time_ns, frame in self._station.samples(camera, 0, self._seconds):
            yield time_ns, cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)

    def tracked(self, camera):
        return tracked(self.pictures(camera))


def tracked(pictures):
    tracker = Tracker()
    return ((time_ns, tracker.track(shrink(luma))) for time_ns, luma in pictures)
