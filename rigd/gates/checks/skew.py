"""Gates on whether pictures and joints agree in time."""

from collections.abc import Iterator
from itertools import permutations
from typing import Literal

from rigd.gates.checks.slips import with_run_fault
from rigd.gates.finding_builder import FindingBuilder
from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput
from rigd.gates.verdict import Effect, Finding
from rigd.timing.pooling import difference
from rigd.timing.results import Skew, SkewChange, without_leader_doubt

MEASURE_AGAIN = "Measure its latency again with `rigd shift check`."
# A rigid model's best estimate fails a take if its interval leaves it this share of the limit.
RIGID_PROVEN_SHARE = 0.8
# Of the limit. Two cameras that are each in time with the joints keep rigd's promise, so being
# this much further apart only flags them.
SLIGHT_SHARE = 0.35
NO_EVIDENCE = Skew(reason="no_evidence")


def skew_verdict(found: Skew, limit_ms: float) -> Literal["pass", "fail", "unknown"]:
    """Whether the skew is shown to be within the limit, or beyond it, or neither."""
    if found.change:
        return "fail"
    if found.skew_ms is None or found.interval_ms is None:
        return "unknown"
    low_ms, high_ms = found.interval_ms
    proven_ms = limit_ms * (RIGID_PROVEN_SHARE if found.method == "rigid" else 1)
    if abs(found.skew_ms) > limit_ms and (low_ms > proven_ms or high_ms < -proven_ms):
        return "fail"
    return "pass" if -limit_ms <= low_ms and high_ms <= limit_ms else "unknown"


def late_or_early(skew_ms: float) -> str:
    return f"{abs(skew_ms):.0f} ms {'late' if skew_ms >= 0 else 'early'}"


def skew(inputs: GateInput) -> Iterator[Finding]:
    for name, _ in inputs.streams("camera"):
        builder = inputs.builder("skew", name)
        found = _trusted_skew(inputs, name)
        if found.change:
            yield builder.failed(_changed(inputs, name, found.change), found.change.size_ms)
        elif not inputs.live:  # More evidence may still move the interval.
            finding = _with_number(inputs, builder, found)
            own = finding or _without_number(inputs, builder, name, found)
            yield with_run_fault(own, inputs.recording.run_faults.get(name), builder)


def camera_skew(inputs: GateInput) -> Iterator[Finding]:
    """Judges the two cameras that are furthest apart. `skew` already says what is uncertain."""
    cameras = {name: _trusted_skew(inputs, name) for name, _ in inputs.streams("camera")}
    steady = {name: found for name, found in cameras.items() if not found.change}
    pairs = []
    for late, early in permutations(steady, 2):
        apart = difference(steady[late], steady[early])
        if apart is None or apart.interval_ms is None or (apart_ms := apart.skew_ms or 0.0) < 0:
            continue
        limit_ms = max(inputs.rules.limit("camera_skew", name) for name in (early, late))
        culprit = max(late, early, key=lambda name: abs(steady[name].skew_ms or 0))
        excess_ms = apart.interval_ms[0] - limit_ms
        finding = FindingBuilder(inputs.rules, "camera_skew", culprit, limit_ms).fail_if(
            excess_ms > 0,
            f"The {late} camera is {apart_ms:.0f} ms later than the {early} camera, and the limit "
            f"is {limit_ms:g} ms. {_remedy(inputs, culprit)}",
            apart_ms,
        )
        is_slight = apart_ms < (1 + SLIGHT_SHARE) * limit_ms and not any(
            inputs.rules.is_set("camera_skew", name) or _is_over(inputs, name, steady[name])
            for name in (early, late)
        )
        if is_slight and finding.effect == "refuse":
            finding = finding.model_copy(update={"effect": "flag"})
        pairs.append((finding.effect == "refuse", excess_ms, finding))
    if pairs:
        yield max(pairs, key=lambda pair: pair[:2])[2]
    elif len(cameras) > 1:
        yield inputs.builder("camera_skew").unknown(
            "Fewer than two cameras have a skew to compare."
        )


def sync_drift(inputs: GateInput) -> Iterator[Finding]:
    for name, drift in inputs.recording.sync_drifts.items():
        builder = inputs.builder("sync_drift", name)
        verdict, drift_ms = skew_verdict(drift, builder.limit), drift.skew_ms
        if drift_ms is None:
            message = f"The {name} camera did not see both sync events. Make them in its view."
            yield builder.unknown(message, default="flag")
        elif verdict == "unknown":
            message = f"The {name} camera's drift is uncertain. Make the sync events sharper."
            yield builder.unknown(message, "imprecise", drift_ms)
        else:
            yield builder.fail_if(
                verdict == "fail",
                f"The {name} camera drifted {drift_ms:+.0f} ms between the sync events, and the "
                f"limit is {builder.limit:g} ms. {MEASURE_AGAIN}",
                drift_ms,
            )


def _is_over(inputs: GateInput, camera: str, found: Skew) -> bool:
    return abs(found.skew_ms or 0) > inputs.rules.limit("skew", camera)


def _trusted_skew(inputs: GateInput, camera: str) -> Skew:
    """A camera's skew, as far as it counts. A part of the take can fail it, but not pass it."""
    found = _without_leader_doubt(inputs, camera, inputs.recording.skews.get(camera, NO_EVIDENCE))
    is_failed = skew_verdict(found, inputs.rules.limit("skew", camera)) == "fail"
    return found if is_failed or camera not in inputs.recording.partly_watched else NO_EVIDENCE


def _without_leader_doubt(inputs: GateInput, camera: str, found: Skew) -> Skew:
    """A skew without its allowance for a leader in view, if the shift check timed that view."""
    is_other_view = inputs.followed_arms(camera).isdisjoint(found.followed_arms)
    return found if is_other_view else without_leader_doubt(found)


def _with_number(inputs: GateInput, builder: FindingBuilder, found: Skew) -> Finding | None:
    if (skew_ms := found.skew_ms) is None or (interval_ms := found.interval_ms) is None:
        return None
    if (verdict := skew_verdict(found, builder.limit)) != "unknown":
        return builder.fail_if(
            verdict == "fail",
            f"The {builder.stream} camera is {late_or_early(skew_ms)} against the joints, and the "
            f"limit is {builder.limit:g} ms. {_remedy(inputs, builder.stream)}",
            skew_ms,
        )
    return builder.unknown(
        f"The {builder.stream} camera's skew lies between {interval_ms[0]:.1f} and "
        f"{interval_ms[1]:.1f} ms, which may or may not be within {builder.limit:g} ms. "
        "More arm motion in its view narrows that.",
        "imprecise",
        skew_ms,
        default="flag",
    )


def _without_number(inputs: GateInput, builder: FindingBuilder, name: str, found: Skew) -> Finding:
    reason = found.reason or "no_evidence"
    why = {
        "still": "the arms hardly moved in its view. That is fine if the task needs no more.",
        "imprecise": "the motion does not settle it. More varied arm motion in its view would.",
        "unexplained": "the arms moved and its picture does not follow them. Check that it is "
        "the right camera, and that it sees an arm.",
        "no_evidence": "there are no joints or pictures to compare."
        if inputs.is_foreign
        else "the monitor did not measure it. Check `rigd status` and the log.",
    }[reason]
    should_follow = reason == "unexplained" and inputs.followed_arms(name) & {*found.moving_arms}
    effect: Effect = "refuse" if should_follow or reason == "no_evidence" else "flag"
    return builder.unknown(f"The {name} camera's skew is unknown: {why}", reason, default=effect)


def _changed(inputs: GateInput, name: str, change: SkewChange) -> str:
    size = f"{abs(change.size_ms):.0f} ms {'later' if change.size_ms >= 0 else 'earlier'}"
    advice = (
        MEASURE_AGAIN if change.kind == "drift" else "Later takes will measure its latency again."
    )
    advice = "No one shift repairs that." if inputs.is_foreign else advice
    if change.kind == "drift":
        return f"The {name} camera drifted {size} against the joints. {advice}"
    when = inputs.at(inputs.moment_s(change.time_ns))
    return f"The {name} camera slipped {size} against the joints{when}. {advice}"


def _remedy(inputs: GateInput, camera: str | None) -> str:
    if inputs.is_foreign:
        return f"Shift the {camera} camera's frames by its skew before training."
    if camera in inputs.recording.corrections_ms:
        return "That remains after its correction. See `rigd retime --list`."
    return (
        f"If that lasts, rigd measures the {camera} camera's latency again from the next takes, "
        "and corrects this one. `rigd shift check` measures it at once."
    )


SKEW = Gate("skew", skew, 10, "ms", webcam_limit=33, live=True, rank=340)
CAMERA_SKEW = Gate("camera_skew", camera_skew, unit="ms", follows="skew", rank=350)
SYNC_DRIFT = Gate("sync_drift", sync_drift, unit="ms", follows="skew", rank=360)
