"""Another recorder's episodes, filmed on the simulated station."""

import numpy as np

from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.datasets.sets import TOP

LAG_MS = 70


def filmed(seconds, skew_ms, seed=0, width=320, fps=30):
    """The joint names, and columns in which each row's picture is `skew_ms` old."""
    camera = SimCamera(view="top", width=width, height=width * 3 // 4, fps=fps)
    station = OfflineStation({"top": camera, "arm": SimArm(lag_ms=LAG_MS)}, seed=seed)
    shown_ns, frames = zip(*station.samples("top", 2, 2 + seconds), strict=True)
    row_ns = np.array(shown_ns) + skew_ms * 1e6
    readings = list(station.samples("arm", 1, 3 + seconds))
    columns = {TOP: [frame.pixels for frame in frames]}
    for key, role in ("observation.state", "state"), ("action", "command"):
        (stream,) = [s for s in station.streams.values() if getattr(s, "role", None) == role]
        own = [(time_ns, row.values) for time_ns, row in readings if row.stream == stream.name]
        time_ns, values = map(np.array, zip(*own, strict=True))
        columns[key] = np.column_stack([np.interp(row_ns, time_ns, joint) for joint in values.T])
    return list(stream.names), columns
