"""Gates on when samples came: gaps, drops, rates and phase."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from rigd.gates.finding_builder import FindingBuilder
from rigd.gates.gate_input import GateInput, title
from rigd.gates.runs import Floats
from rigd.gates.verdict import Finding
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream

GAP_PERIODS = 3
MIN_ROWS = 10  # For a rate.
CATCH_UP_FRAMES = 8  # A late frame's successors are back on time within this many.
PHASE_QUANTILE = 0.9
CAMERA_ADVICE = "Check its cable, its share of the USB bus and the load on the computer."
JOINT_ADVICE = "Check its connection, and the loop that publishes it."


def frame_gap(take: GateInput) -> Iterator[Finding]:
    for name, series in take.streams("camera", "depth"):
        period_ms = _period_ms(take, series)
        check = take.check("frame_gap", name, derived=GAP_PERIODS * period_ms)
        if not take.rules.is_set("frame_gap", name):
            check = _no_tighter_than(check, GAP_PERIODS * period_ms)
        # Frames come a whole number of periods apart, so less than half of one is only jitter.
        yield _gap(take, series, check, CAMERA_ADVICE, slack_ms=period_ms / 2)


def joint_gap(take: GateInput) -> Iterator[Finding]:
    for name, series in take.streams("joints", "signal"):
        is_signal, check = series.stream.kind == "signal", take.check("joint_gap", name)
        if not take.rules.is_set("joint_gap", name):
            if is_signal and not series.stream.rate_hz:
                continue  # It may speak only when it has news.
            if is_signal or take.foreign:
                check = _no_tighter_than(check, (GAP_PERIODS + 0.5) * _period_ms(take, series))
        finding, session = _gap(take, series, check, JOINT_ADVICE), take.recording.session
        if session and name not in session.required_streams and finding.effect == "refuse":
            finding = finding.model_copy(update={"effect": "flag"})  # It may come and go.
        yield finding


def dropped_frames(take: GateInput) -> Iterator[Finding]:
    for name, series in take.streams("camera", "depth"):
        check, time_s = take.check("dropped_frames", name), take.inside(series)
        if unknown := _without_rate(check, series, time_s):
            yield unknown
            continue
        dropped = _dropped(series, time_s)
        due = len(time_s) + dropped
        yield check.at_most(
            100 * dropped / due,
            f"{title(series)} dropped {dropped} of {due} frames ({dropped / due:.1%}), and the "
            f"limit is {check.limit:g}%. {take.cause(name, 0, take.duration_s) or CAMERA_ADVICE}",
        )


def dropped_samples(take: GateInput) -> Iterator[Finding]:
    """By the counter alone, since a loop may keep an uneven pace and lose nothing."""
    for name, series in take.streams("joints", "signal"):
        time_s = take.time_s(series)
        inside = (time_s >= 0) & (time_s < take.duration_s)
        if "seq" not in series.columns or inside.sum() < MIN_ROWS:
            continue
        check = take.check("dropped_samples", name)
        dropped = _counted_drops(series, series.columns["seq"][inside])
        due = int(inside.sum()) + dropped
        yield check.at_most(
            100 * dropped / due,
            f"{title(series)} lost {dropped} of {due} samples ({dropped / due:.1%}), and the "
            f"limit is {check.limit:g}%. {take.cause(name, 0, take.duration_s) or JOINT_ADVICE}",
        )


def frame_rate(take: GateInput) -> Iterator[Finding]:
    for name, series in take.streams("camera", "depth"):
        check, time_s = take.check("frame_rate", name), take.inside(series)
        declared_hz = series.stream.rate_hz
        if unknown := _without_rate(check, series, time_s):
            yield unknown
        elif not declared_hz:
            yield check.unknown(f"{title(series)} declares no rate.")
        else:
            real_hz = _rate_hz(time_s, _dropped(series, time_s))
            yield check.at_most(
                100 * abs(real_hz / declared_hz - 1),
                f"{title(series)} runs at {real_hz:.1f} fps, not the declared {declared_hz:g}. "
                "Give it more light or a shorter exposure, or declare the real rate.",
            )


def joint_rate(take: GateInput) -> Iterator[Finding]:
    cameras_hz = min((1000 / _period_ms(take, s) for _, s in take.streams("camera")), default=0)
    # A loop that is set to the very limit runs a little under it.
    tolerance = min(take.rules.limit("frame_rate") / 100, 0.5)
    for name, series in take.streams("joints"):
        check, time_s = take.check("joint_rate", name, derived=cameras_hz), take.inside(series)
        if take.foreign and not take.rules.is_set("joint_rate", name):
            check = FindingBuilder(take.rules, check.name, name, min(check.limit, cameras_hz))
        if unknown := _without_rate(check, series, time_s):
            yield unknown
            continue
        real_hz = _rate_hz(time_s)
        yield check.fail_if(
            real_hz < check.limit * (1 - tolerance),
            f"{title(series)} runs at {real_hz:.1f} Hz, and {check.limit:g} Hz is needed. "
            "Speed up its loop, or lower the `joint_rate` limit.",
            real_hz,
        )


def phase(take: GateInput) -> Iterator[Finding]:
    wired = [
        (series.stream.sync != "master", name, series)
        for name, series in take.streams("camera")
        if isinstance(series.stream, CameraStream) and series.stream.sync
    ]
    if len(wired) < 2:
        return
    (_, first_name, first), *others = sorted(wired, key=lambda each: each[:2])
    for _, name, series in others:
        check, time_s, first_s = take.check("phase", name), take.inside(series), take.inside(first)
        if unknown := _without_rate(check, series, time_s) or _without_rate(check, first, first_s):
            yield unknown
            continue
        # Measured latencies carry an error, and raw stamps each model's delay. Either may agree.
        shifts_s = 0.0, (series.latency_ms - first.latency_ms) / 1000
        apart_ms = min(_apart_ms(time_s + shift_s, first_s) for shift_s in shifts_s)
        yield check.at_most(
            apart_ms,
            f"The {name} camera exposes {apart_ms:.1f} ms apart from the {first_name} camera, "
            "though they are wired together. Check the sync wire and both sync modes.",
        )


def _gap(
    take: GateInput, series: Series, check: FindingBuilder, advice: str, slack_ms: float = 0
) -> Finding:
    if not series.measured_time:
        return check.unknown(_unmeasured(series))
    edges_s = np.concatenate([[0], take.inside(series), [take.duration_s]])
    if take.live and len(edges_s) > 2:
        edges_s = edges_s[1:]  # Earlier windows saw what came before the first row.
    longest = int(np.diff(edges_s).argmax())
    from_s, to_s = float(edges_s[longest]), float(edges_s[longest + 1])
    gap_ms = 1000 * (to_s - from_s)
    length = f"{gap_ms:.0f} ms" if gap_ms < 1000 else f"{gap_ms / 1000:.1f} s"
    return check.fail_if(
        gap_ms > check.limit + slack_ms,
        f"{title(series)} sent nothing for {length}{take.at(from_s)}, and the limit is "
        f"{check.limit:.0f} ms. {take.cause(series.stream.name, from_s, to_s) or advice}",
        gap_ms,
    )


def _no_tighter_than(check: FindingBuilder, limit: float) -> FindingBuilder:
    return FindingBuilder(check.rules, check.name, check.stream, max(check.limit, limit))


def _period_ms(take: GateInput, series: Series) -> float:
    """As declared, or else as measured."""
    if series.stream.rate_hz and 0 < series.stream.rate_hz < math.inf:
        return 1000 / series.stream.rate_hz
    time_s = np.unique(take.inside(series))
    return 1000 * float(np.median(np.diff(time_s))) if len(time_s) > 1 else math.inf


def _without_rate(check: FindingBuilder, series: Series, time_s: Floats) -> Finding | None:
    if not series.measured_time:
        return check.unknown(_unmeasured(series))
    if len(time_s) < MIN_ROWS or np.median(np.diff(time_s)) <= 0:
        return check.unknown(f"{title(series)} has too few distinct times to tell.")
    return None


def _unmeasured(series: Series) -> str:
    return f"{title(series)}'s times are row numbers, not measurements. Record real timestamps."


def _rate_hz(time_s: Floats, dropped: int = 0) -> float:
    return (len(time_s) - 1 + dropped) / float(time_s[-1] - time_s[0])


def _dropped(series: Series, time_s: Floats) -> int:
    """By the counter or by the times, whichever shows more."""
    counted = _counted_drops(series, series.columns.get("seq", ()))
    period_s = float(np.median(np.diff(time_s)))
    behind = time_s / period_s - np.arange(len(time_s))
    # A late frame is followed by punctual ones. After a drop, all stay a period behind.
    lasting = sliding_window_view(behind, CATCH_UP_FRAMES).min(axis=1)
    slips = np.diff(lasting[::CATCH_UP_FRAMES], append=lasting[-1])
    return max(counted, int(np.rint(slips).clip(min=0).sum()))


def _counted_drops(series: Series, seq: ArrayLike) -> int:
    steps: Floats = np.diff(seq).astype(np.float64)
    if series.stream.seq_wrap:
        steps %= series.stream.seq_wrap
    return int((steps[steps > 1] - 1).sum())


def _apart_ms(time_s: Floats, other_s: Floats) -> float:
    after = np.searchsorted(other_s, time_s).clip(1, len(other_s) - 1)
    nearest_s = np.minimum(np.abs(time_s - other_s[after]), np.abs(time_s - other_s[after - 1]))
    return 1000 * float(np.quantile(nearest_s, PHASE_QUANTILE))
