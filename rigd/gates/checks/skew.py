"""Gates on whether pictures and joints agree in time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import Literal

from rigd.gates.catalog import Effect
from rigd.gates.finding_builder import FindingBuilder
from rigd.gates.gate_input import GateInput
from rigd.gates.verdict import Finding
from rigd.timing.pooling import difference
from rigd.timing.results import Skew, SkewChange

MEASURE_AGAIN = "Measure its latency again with `rigd shift check`."
NO_EVIDENCE = Skew(reason="no_evidence")


def skew_verdict(found: Skew, limit_ms: float) -> Literal["pass", "fail", "unknown"]:
    if found.change:
        return "fail"
    if found.skew_ms is None or found.interval_ms is None:
        return "unknown"
    low_ms, high_ms = found.interval_ms
    if low_ms > limit_ms or high_ms < -limit_ms:
        return "fail"
    return "pass" if -limit_ms <= low_ms and high_ms <= limit_ms else "unknown"


def late_or_early(skew_ms: float) -> str:
    return f"{abs(skew_ms):.0f} ms {'late' if skew_ms >= 0 else 'early'}"


def skew(take: GateInput) -> Iterator[Finding]:
    for name, _ in take.streams("camera"):
        check = take.check("skew", name)
        found = _vouched(take, name)
        if found.change:
            yield check.failed(_changed(take, name, found.change), found.change.size_ms)
        elif take.live:
            continue  # More evidence may still move the interval.
        elif found.skew_ms is None or found.interval_ms is None:
            yield _without_number(take, check, name, found)
        else:
            yield _with_number(take, check, found, found.skew_ms, found.interval_ms)


def camera_skew(take: GateInput) -> Iterator[Finding]:
    """The worst pair. It can only object, since `skew` already says what is uncertain."""
    cameras = {name: _vouched(take, name) for name, _ in take.streams("camera")}
    steady = {name: found for name, found in cameras.items() if not found.change}
    pairs = []
    for late, early in permutations(steady, 2):
        apart = difference(steady[late], steady[early])
        if apart is None or apart.interval_ms is None or (apart_ms := apart.skew_ms or 0.0) < 0:
            continue
        limit_ms = max(take.rules.limit("camera_skew", name) for name in (early, late))
        culprit = max(late, early, key=lambda name: abs(steady[name].skew_ms or 0))
        excess_ms = apart.interval_ms[0] - limit_ms
        finding = FindingBuilder(take.rules, "camera_skew", culprit, limit_ms).fail_if(
            excess_ms > 0,
            f"The {late} camera is {apart_ms:.0f} ms later than the {early} camera, and the limit "
            f"is {limit_ms:g} ms. {_remedy(take, culprit)}",
            apart_ms,
        )
        pairs.append((finding.effect == "refuse", excess_ms, finding))
    if pairs:
        yield max(pairs, key=lambda pair: pair[:2])[2]
    elif len(cameras) > 1:
        yield take.check("camera_skew").unknown("Fewer than two cameras have a skew to compare.")


def sync_drift(take: GateInput) -> Iterator[Finding]:
    for name, drift in take.recording.sync_drifts.items():
        check = take.check("sync_drift", name)
        verdict, drift_ms = skew_verdict(drift, check.limit), drift.skew_ms
        if drift_ms is None:
            message = f"The {name} camera did not see both sync events. Make them in its view."
            yield check.unknown(message, default="flag")
        elif verdict == "unknown":
            message = f"The {name} camera's drift is uncertain. Make the sync events sharper."
            yield check.unknown(message, "imprecise", drift_ms)
        else:
            yield check.fail_if(
                verdict == "fail",
                f"The {name} camera drifted {drift_ms:+.0f} ms between the sync events, and the "
                f"limit is {check.limit:g} ms. {MEASURE_AGAIN}",
                drift_ms,
            )


def _vouched(take: GateInput, camera: str) -> Skew:
    """What was seen of a part of the take can fail it, but not pass it."""
    found = _without_leader_doubt(take, camera, take.recording.skews.get(camera, NO_EVIDENCE))
    is_failed = skew_verdict(found, take.rules.limit("skew", camera)) == "fail"
    return found if is_failed or camera not in take.recording.partly_watched else NO_EVIDENCE


def _without_leader_doubt(take: GateInput, camera: str, found: Skew) -> Skew:
    """The shift check timed what this camera sees. If that is now early, the camera has slipped."""
    session = take.recording.session
    checked = session.followed_arms.get(camera, ()) if session else ()
    if found.interval_ms is None or set(checked).isdisjoint(found.followed_arms):
        return found
    low_ms, high_ms = found.interval_ms
    return replace(found, interval_ms=(low_ms, high_ms - found.leader_doubt_ms))


def _with_number(
    take: GateInput,
    check: FindingBuilder,
    found: Skew,
    skew_ms: float,
    interval_ms: tuple[float, float],
) -> Finding:
    verdict = skew_verdict(found, check.limit)
    if verdict == "pass":
        return check.passed(skew_ms)
    if verdict == "fail":
        return check.failed(
            f"The {check.stream} camera is {late_or_early(skew_ms)} against the joints, and the "
            f"limit is {check.limit:g} ms. {_remedy(take, check.stream)}",
            skew_ms,
        )
    return check.unknown(
        f"The {check.stream} camera's skew lies between {interval_ms[0]:.1f} and "
        f"{interval_ms[1]:.1f} ms, which may or may not be within {check.limit:g} ms. "
        "More arm motion in its view narrows that.",
        "imprecise",
        skew_ms,
        default="flag",
    )


def _without_number(take: GateInput, check: FindingBuilder, name: str, found: Skew) -> Finding:
    reason, session = found.reason or "no_evidence", take.recording.session
    why = {
        "still": "the arms hardly moved in its view. That is fine if the task needs no more.",
        "imprecise": "the motion does not settle it. More varied arm motion in its view would.",
        "unexplained": "the arms moved and its picture does not follow them. Check that it is "
        "the right camera, and that it sees an arm.",
        "no_evidence": "there are no joints or pictures to compare."
        if take.foreign
        else "the monitor did not measure it. Check `rigd status` and the log.",
    }[reason]
    followed = session.followed_arms.get(name, ()) if session else ()
    should_follow = reason == "unexplained" and not set(followed).isdisjoint(found.moving_arms)
    effect: Effect = "refuse" if should_follow or reason == "no_evidence" else "flag"
    return check.unknown(f"The {name} camera's skew is unknown: {why}", reason, default=effect)


def _changed(take: GateInput, name: str, change: SkewChange) -> str:
    size = f"{abs(change.size_ms):.0f} ms {'later' if change.size_ms >= 0 else 'earlier'}"
    advice = "No one shift repairs that." if take.foreign else MEASURE_AGAIN
    if change.kind == "drift":
        return f"The {name} camera drifted {size} against the joints. {advice}"
    when = take.at(take.moment_s(change.time_ns))
    return f"The {name} camera slipped {size} against the joints{when}. {advice}"


def _remedy(take: GateInput, camera: str | None) -> str:
    if take.foreign:
        return f"Shift the {camera} camera's frames by its skew before training."
    return MEASURE_AGAIN.replace("its", f"the {camera} camera's")
