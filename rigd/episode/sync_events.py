"""Timing a recording's cameras by its gripper snaps, claps and flashes."""

from collections.abc import Mapping

from rigd.timing.pooling import difference
from rigd.timing.results import Skew
from rigd.timing.sync import sync_skews
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream

EDGE_NS = 4_000_000_000  # How far into a take its first event may be, and its last from the end.


def skews_by_events(
    streams: Mapping[str, Series], start_ns: int, stop_ns: int, known: Mapping[str, Skew]
) -> dict[str, Skew]:
    """The skew of each camera that saw a sync event in that span.

    A camera in `known` can time another that saw the same event.
    """
    cameras, joints = {}, []
    for name, series in streams.items():
        time_ns = series.columns["time_ns"]
        inside = (time_ns >= start_ns) & (time_ns < stop_ns)
        if series.stream.kind == "camera" and "difference" in series.measures:
            cameras[name] = (time_ns[inside], series.measures["difference"][inside])
        elif isinstance(series.stream, JointStream):
            joints.append((series.stream, time_ns[inside], series.columns["position"][inside]))
    return sync_skews(cameras, joints, known)


def drifts_by_events(streams: Mapping[str, Series], start_ns: int, stop_ns: int) -> dict[str, Skew]:
    """Each camera's skew at the take's end less that at its start, if it saw an event at either."""
    edge_ns = min(EDGE_NS, (stop_ns - start_ns) // 2)
    first = skews_by_events(streams, start_ns, start_ns + edge_ns, {})
    last = skews_by_events(streams, stop_ns - edge_ns, stop_ns, {})
    unknown = Skew(reason="imprecise")
    return {
        camera: difference(last.get(camera, unknown), first.get(camera, unknown)) or unknown
        for camera in sorted(first | last)
    }
