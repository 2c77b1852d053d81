"""Skew from sync events: a gripper snap, a clap or a flash in a scene that is otherwise still.

This shares no data and no model with the tracker's estimate, so each checks the other.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rigd.timing.pooling import difference
from rigd.timing.results import Skew
from rigd.timing.smoothing import Floats, effective_count, smooth, usable_rows
from rigd.timing.window import SKEWS_MS
from rigd_drivers.series import Series
from rigd_drivers.streams import JointStream

EVENT_S = 0.3  # An event reaches this far to each side of its peak.
QUIET_S = 0.5  # From there to here, little else may happen.
QUIET_SHARE = 0.2  # Of the peak. More motion nearby would pull the event's centre.
NOISE_QUANTILE = 0.2  # Low, since the event itself fills much of the span around it.
FOOT_SHARE = 0.1  # Noise hides the foot of an event in some streams, so it is cut from all.
MIN_DIFFERENCE_LEVELS = 0.08  # Small, since a gripper fills little of a picture.
MIN_SNAP_SHARE = 0.3  # Of the gripper's travel. A smaller twitch may not show in a picture.
GRIPPER_STEP_S = 0.01  # Finer than frames are, so the gripper adds little error.
MAX_SPREAD_RATIO = 2.0  # Two events whose lengths differ more are not the same one.
MIN_AGREEING_SHARE = 0.6  # Unrelated events pair up too, but each at an offset of its own.
# Change in a picture is not proportional to motion, which moves a lopsided event's centre.
SHAPE_ERROR_SHARE, SLOW_SPREAD_MS = 0.15, 50.0  # Of its spread, and twice that for a slow event.
LEAST_ERROR_MS = 3.0  # For what no sharpness removes, such as a rolling shutter.

EDGE_NS = 4_000_000_000  # How far into a take its first event may be, and its last from the end.


@dataclass(frozen=True)
class SyncEvent:
    time_ns: int
    spread_ms: float  # The standard deviation of its course in time.
    error_ms: float  # From sampling it.


def sync_skews(
    cameras: Mapping[str, tuple[ArrayLike, ArrayLike]],
    joints: Iterable[tuple[JointStream, ArrayLike, ArrayLike]],
    known: Mapping[str, Skew] | None = None,
) -> dict[str, Skew]:
    """The skew of each camera that saw an event. Each gives its `time_ns` and frame differences.

    A camera is timed against the grippers' snaps. One that saw none is timed against a camera
    that saw the same clap or flash, and whose own skew is `known` or was just found.
    """
    snaps = [snap for stream, times, rows in joints for snap in find_snaps(stream, times, rows)]
    seen = {name: find_bursts(*signal) for name, signal in cameras.items()}
    direct = {name: skew for name, bursts in seen.items() if (skew := event_offset(bursts, snaps))}
    relays = [*direct.items(), *(known or {}).items()]
    relayed = {}
    for name in seen.keys() - direct.keys():
        routes = [
            _added(skew, step)
            for other, skew in relays
            if other != name and (step := event_offset(seen[name], seen.get(other, ())))
        ]
        if found := [route for route in routes if route is not None]:
            relayed[name] = _skew(*min(found, key=lambda route: route[1]))
    return direct | relayed


def find_bursts(time_ns: ArrayLike, difference: ArrayLike) -> list[SyncEvent]:
    """The sync events in a camera's frame differences.

    `difference` is each frame's mean absolute change from the frame before, in grey levels.
    """
    times, change = np.asarray(time_ns, np.int64), np.asarray(difference, np.float64)
    keep = usable_rows(times, change[:, None])
    times, change = times[keep], change[keep]
    if len(times) < 2:
        return []
    return _events(int(times[0]), (times - times[0]) / 1e9, change[1:], MIN_DIFFERENCE_LEVELS)


def find_snaps(stream: JointStream, time_ns: ArrayLike, position: ArrayLike) -> list[SyncEvent]:
    """Quick, large movements of a state stream's grippers."""
    times = np.asarray(time_ns, np.int64)
    spans = {
        stream.names.index(name): abs(gripper.open - gripper.closed)
        for name, gripper in stream.grippers.items()
        if name in stream.names and gripper.open != gripper.closed
    }
    if stream.role != "state" or stream.convention != "absolute" or not spans or not len(times):
        return []
    opening = np.asarray(position, np.float64)[:, list(spans)] / list(spans.values())
    keep = usable_rows(times, opening)
    time_s = (times[keep] - times[0]) / 1e9
    if len(time_s) < 2 or time_s[-1] - time_s[0] < 2 * QUIET_S:
        return []
    even_s = np.arange(time_s[0], time_s[-1], GRIPPER_STEP_S)
    steps = np.abs(np.diff(smooth(time_s, opening[keep]).at(even_s), axis=0)).mean(axis=1)
    return _events(int(times[0]), even_s, steps, MIN_SNAP_SHARE)


def event_offset(events: Sequence[SyncEvent], references: Sequence[SyncEvent]) -> Skew | None:
    """How much later the events are stamped than the references that they pair with."""
    pairs = []
    for reference in references:
        near = [event for event in events if _may_be_same(event, reference)]
        if len(near) == 1:
            spread_ms = max(near[0].spread_ms, reference.spread_ms)
            shape_ms = SHAPE_ERROR_SHARE * spread_ms * (1 + spread_ms / SLOW_SPREAD_MS)
            error_ms = math.hypot(near[0].error_ms, reference.error_ms, shape_ms)
            pairs.append(((near[0].time_ns - reference.time_ns) / 1e6, error_ms))
    if not pairs:
        return None
    offsets_ms, errors_ms = np.array(pairs).T
    median_ms = np.quantile(offsets_ms, 0.5, weights=errors_ms**-2, method="inverted_cdf")
    agree = np.abs(offsets_ms - median_ms) < 2 * errors_ms
    if agree.mean() < MIN_AGREEING_SHARE:
        return None
    # Repeats of one gesture share its errors, so they do not narrow the interval, and the
    # sharpest gesture decides.
    weights = agree / errors_ms**4
    mean_ms = float(np.average(offsets_ms, weights=weights))
    scatter_ms = float(np.sqrt(np.average((offsets_ms - mean_ms) ** 2, weights=weights)))
    return _skew(mean_ms, math.hypot(errors_ms[agree].min(), scatter_ms, LEAST_ERROR_MS))


def _may_be_same(event: SyncEvent, reference: SyncEvent) -> bool:
    blur_ms = event.error_ms + reference.error_ms
    short, long = sorted([event.spread_ms, reference.spread_ms])
    alike = long < MAX_SPREAD_RATIO * short + blur_ms
    return bool(alike and SKEWS_MS[0] < (event.time_ns - reference.time_ns) / 1e6 < SKEWS_MS[-1])


def _events(origin_ns: int, edges_s: Floats, amounts: Floats, least: float) -> list[SyncEvent]:
    """Short events that stand alone. Amount number i accrued between edges i and i + 1."""
    time_s = (edges_s[:-1] + edges_s[1:]) / 2
    events = []
    for peak in np.flatnonzero((time_s > time_s[0] + QUIET_S) & (time_s < time_s[-1] - QUIET_S)):
        around = slice(*np.searchsorted(time_s, time_s[peak] + np.array([-QUIET_S, QUIET_S])))
        if around.start + amounts[around].argmax() != peak:
            continue
        inside = np.abs(time_s[around] - time_s[peak]) < EVENT_S
        excess = amounts[around] - np.quantile(amounts[around], NOISE_QUANTILE)
        quiet = max(excess[~inside], default=np.inf)
        weights = np.maximum(excess - max(quiet, FOOT_SHARE * excess.max()), 0) * inside
        if quiet < QUIET_SHARE * excess.max() and weights.sum() > least:
            period_s = np.diff(edges_s)[around][weights > 0].max()
            events.append(_event(origin_ns, time_s[around], weights, period_s))
    return events


def _event(origin_ns: int, time_s: Floats, weights: Floats, period_s: float) -> SyncEvent:
    """An event's centre and spread. The more frames it spans, the better its centre is known."""
    centre_s = np.average(time_s, weights=weights)
    spread_s = np.sqrt(np.average((time_s - centre_s) ** 2, weights=weights))
    error_s = period_s / 2 / max(1.0, effective_count(weights) - 1)
    return SyncEvent(origin_ns + round(1e9 * centre_s), float(1e3 * spread_s), float(1e3 * error_s))


def _added(first: Skew, second: Skew) -> tuple[float, float] | None:
    """The sum of two skews, and its half-width."""
    if first.skew_ms is None or second.skew_ms is None:
        return None
    halves_ms = [(i[1] - i[0]) / 2 for skew in (first, second) if (i := skew.interval_ms)]
    return first.skew_ms + second.skew_ms, math.hypot(*halves_ms)


def _skew(skew_ms: float, half_ms: float) -> Skew:
    return Skew(skew_ms, (skew_ms - half_ms, skew_ms + half_ms))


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
