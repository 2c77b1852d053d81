"""Gates on when samples came: gaps, drops, rates and phase."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from rigd.gates.finding_builder import FindingBuilder
from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput, title
from rigd.gates.motion import Floats
from rigd.gates.verdict import Finding
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream

GAP_PERIODS = 3
MIN_ROWS = 10  # For a rate.
CATCH_UP_FRAMES = 8  # A late frame's successors are back on time within this many.
PHASE_QUANTILE = 0.9
CAMERA_ADVICE = "Check its cable, its share of the USB bus and the load on the computer."
JOINT_ADVICE = "Check its connection, and the loop that publishes it."


def frame_gap(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("camera", "depth"):
        period_ms = _period_ms(inputs, series)
        usual_ms = GAP_PERIODS * period_ms
        builder = _loosened(inputs.builder("frame_gap", name, derived=usual_ms), usual_ms)
        # Frames come a whole number of periods apart, so less than half of one is only jitter.
        yield _gap(inputs, series, builder, CAMERA_ADVICE, slack_ms=period_ms / 2)


def joint_gap(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("joints", "signal"):
        is_signal, builder = series.stream.kind == "signal", inputs.builder("joint_gap", name)
        rate_hz, was_lost = series.stream.rate_hz, inputs.incidents(name, "device_lost")
        if is_signal and not (rate_hz or was_lost or inputs.rules.is_set("joint_gap", name)):
            continue  # It may speak only when it has news.
        if (is_signal and rate_hz) or inputs.is_foreign:
            builder = _loosened(builder, (GAP_PERIODS + 0.5) * _period_ms(inputs, series))
        finding, session = _gap(inputs, series, builder, JOINT_ADVICE), inputs.recording.session
        if session and name not in session.required_streams and finding.effect == "refuse":
            finding = finding.model_copy(update={"effect": "flag"})  # It may come and go.
        yield finding


def dropped_frames(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("camera", "depth"):
        builder, time_s = inputs.builder("dropped_frames", name), inputs.inside(series)
        if unknown := _without_rate(builder, series, time_s):
            yield unknown
            continue
        dropped = _dropped(series, time_s)
        due = len(time_s) + dropped
        yield builder.at_most(
            100 * dropped / due,
            f"{title(series)} dropped {dropped} of {due} frames ({dropped / due:.1%}), and the "
            f"limit is {builder.limit:g}%. {inputs.advice(name, CAMERA_ADVICE)}",
        )


def dropped_samples(inputs: GateInput) -> Iterator[Finding]:
    """Judges gaps in the counter alone, since a loop may keep an uneven pace and lose nothing."""
    for name, series in inputs.streams("joints", "signal"):
        inside = inputs.is_inside(inputs.time_s(series))
        if "seq" not in series.columns or inside.sum() < MIN_ROWS:
            continue
        builder = inputs.builder("dropped_samples", name)
        dropped = _counted_drops(series, series.columns["seq"][inside])
        due = int(inside.sum()) + dropped
        yield builder.at_most(
            100 * dropped / due,
            f"{title(series)} lost {dropped} of {due} samples ({dropped / due:.1%}), and the "
            f"limit is {builder.limit:g}%. {inputs.advice(name, JOINT_ADVICE)}",
        )


def frame_rate(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("camera", "depth"):
        builder, time_s = inputs.builder("frame_rate", name), inputs.inside(series)
        declared_hz = series.stream.rate_hz
        if unknown := _without_rate(builder, series, time_s):
            yield unknown
        elif not declared_hz:
            yield builder.unknown(f"{title(series)} declares no rate.")
        else:
            real_hz = _rate_hz(time_s, _dropped(series, time_s))
            yield builder.at_most(
                100 * abs(real_hz / declared_hz - 1),
                f"{title(series)} runs at {real_hz:.1f} fps, not the declared {declared_hz:g}. "
                "Give it more light or a shorter exposure, or declare the real rate.",
            )


def joint_rate(inputs: GateInput) -> Iterator[Finding]:
    cameras_hz = min((1000 / _period_ms(inputs, s) for _, s in inputs.streams("camera")), default=0)
    # A loop that is set to the very limit runs a little under it.
    tolerance = min(inputs.rules.limit("frame_rate") / 100, 0.5)
    for name, series in inputs.streams("joints"):
        builder, time_s = inputs.builder("joint_rate", name, cameras_hz), inputs.inside(series)
        if inputs.is_foreign and not inputs.rules.is_set("joint_rate", name):
            builder = replace(builder, limit=min(builder.limit, cameras_hz))
        if unknown := _without_rate(builder, series, time_s):
            yield unknown
            continue
        real_hz = _rate_hz(time_s)
        yield builder.fail_if(
            real_hz < builder.limit * (1 - tolerance),
            f"{title(series)} runs at {real_hz:.1f} Hz, and {builder.limit:g} Hz is needed. "
            "Speed up its loop, or lower the `joint_rate` limit.",
            real_hz,
        )


def phase(inputs: GateInput) -> Iterator[Finding]:
    wired = [
        (series.stream.sync != "master", name, series)
        for name, series in inputs.streams("camera")
        if isinstance(series.stream, CameraStream) and series.stream.sync
    ]
    if len(wired) < 2:
        return
    (_, first_name, first), *others = sorted(wired, key=lambda each: each[:2])
    first_s = inputs.inside(first)
    for _, name, series in others:
        builder, time_s = inputs.builder("phase", name), inputs.inside(series)
        unknown = _without_rate(builder, series, time_s) or _without_rate(builder, first, first_s)
        if unknown:
            yield unknown
            continue
        # Measured latencies carry an error, and raw stamps each model's delay. Either may agree.
        shifts_s = 0.0, (series.latency_ms - first.latency_ms) / 1000
        apart_ms = min(_apart_ms(time_s + shift_s, first_s) for shift_s in shifts_s)
        yield builder.at_most(
            apart_ms,
            f"The {name} camera exposes {apart_ms:.1f} ms apart from the {first_name} camera, "
            "though they are wired together. Check the sync wire and both sync modes.",
        )


def _gap(
    inputs: GateInput, series: Series, builder: FindingBuilder, advice: str, slack_ms: float = 0
) -> Finding:
    if not series.measured_time:
        return builder.unknown(_unmeasured(series))
    # The take was cut before any correction, which leaves no gap at either end.
    time_s = (
        inputs.time_s(series) + inputs.recording.corrections_ms.get(series.stream.name, 0) / 1e3
    )
    edges_s = np.concatenate([[0], np.sort(time_s[inputs.is_inside(time_s)]), [inputs.duration_s]])
    if inputs.live and len(edges_s) > 2:
        edges_s = edges_s[1:]  # Earlier windows saw what came before the first row.
    longest = int(np.diff(edges_s).argmax())
    from_s, to_s = float(edges_s[longest]), float(edges_s[longest + 1])
    gap_ms = 1000 * (to_s - from_s)
    length = f"{gap_ms:.0f} ms" if gap_ms < 1000 else f"{gap_ms / 1000:.1f} s"
    return builder.fail_if(
        gap_ms > builder.limit + slack_ms,
        f"{title(series)} sent nothing for {length}{inputs.at(from_s)}, and the limit is "
        f"{builder.limit:.0f} ms. {inputs.advice(series.stream.name, advice, (from_s, to_s))}",
        gap_ms,
    )


def _loosened(builder: FindingBuilder, limit: float) -> FindingBuilder:
    """Raises a default limit to at least this one. A limit that the user gave stays."""
    is_set = builder.rules.is_set(builder.name, builder.stream)
    return builder if is_set else replace(builder, limit=max(builder.limit, limit))


def _period_ms(inputs: GateInput, series: Series) -> float:
    """A stream's period, as declared or else as measured."""
    if series.stream.rate_hz and 0 < series.stream.rate_hz < math.inf:
        return 1000 / series.stream.rate_hz
    time_s = np.unique(inputs.inside(series))
    return 1000 * float(np.median(np.diff(time_s))) if len(time_s) > 1 else math.inf


def _without_rate(builder: FindingBuilder, series: Series, time_s: Floats) -> Finding | None:
    """The `unknown` of a stream whose times give no rate."""
    if not series.measured_time:
        return builder.unknown(_unmeasured(series))
    if len(time_s) < MIN_ROWS or np.median(np.diff(time_s)) <= 0:
        return builder.unknown(f"{title(series)} has too few distinct times to tell.")
    return None


def _unmeasured(series: Series) -> str:
    return f"{title(series)}'s times are row numbers, not measurements. Record real timestamps."


def _rate_hz(time_s: Floats, dropped: int = 0) -> float:
    return (len(time_s) - 1 + dropped) / float(time_s[-1] - time_s[0])


def _dropped(series: Series, time_s: Floats) -> int:
    """How many frames are missing, by the counter or by the times, whichever shows more."""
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


FRAME_GAP = Gate("frame_gap", frame_gap, unit="ms", webcam_limit=250, live=True, rank=80)
JOINT_GAP = Gate("joint_gap", joint_gap, 100, "ms", webcam_limit=250, live=True, rank=90)
DROPPED_FRAMES = Gate("dropped_frames", dropped_frames, 0.5, "%", webcam_limit=5, rank=100)
DROPPED_SAMPLES = Gate(
    "dropped_samples", dropped_samples, 2, "%", webcam_limit=5, effect="flag", rank=110
)
FRAME_RATE = Gate("frame_rate", frame_rate, 5, "%", webcam_limit=10, rank=140)
JOINT_RATE = Gate(
    "joint_rate", joint_rate, 50, "Hz", webcam_limit=math.inf, is_minimum=True, rank=150
)
PHASE = Gate("phase", phase, 4, "ms", webcam_limit=10, rank=370)
