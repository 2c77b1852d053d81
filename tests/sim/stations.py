import numpy as np

from rigd_drivers.samples import Frame, Reading
from rigd_drivers.sim.events import Event
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera

MS = 1_000_000


def devices(width=320, depth=False, **arm):
    size = {"width": width, "height": width * 3 // 4, "depth": depth}
    fixed = {view: SimCamera(view=view, **size) for view in ("top", "front", "side")}
    return {**fixed, "wrist": SimCamera(arm="arm", **size), "arm": SimArm(**arm)}


def station(*events, only=None, seed=0, **options):
    chosen = {n: d for n, d in devices(**options).items() if only is None or n in (only, "arm")}
    return OfflineStation(chosen, events, seed)


def event(at_s, kind, device=None, amount=0, **fields):
    return Event(time_ns=round(at_s * 1e9), kind=kind, device=device, amount=amount, **fields)


def frame_at(station, camera, time_s):
    return next(station.samples(camera, time_s, time_s + 1))


def joints(station, stream, start_s, stop_s):
    rows = [(t, r.values) for t, r in station.samples("arm", start_s, stop_s) if r.stream == stream]
    return tuple(map(np.array, zip(*rows, strict=True)))


def take(device, count):
    samples = []
    while len(samples) < count:
        samples += [item for item in device.read(1) if isinstance(item, Frame | Reading)]
    return samples
