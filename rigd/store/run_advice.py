"""Decides what the log should say of each take of a run: its correction, and its fault."""

import secrets
from collections.abc import Mapping

from rigd.gates.checks.skew import late_or_early, skew_verdict
from rigd.gates.recording import RunFault
from rigd.store.corrections import CameraTiming, Correction
from rigd.timing.runs.run import MIN_TAKES, Estimate, Obstacle, Run
from rigd.timing.runs.takes import TakeSkew

UNSAID = CameraTiming()
KEPT_SHARE = 0.25  # Of the limit. A correction stays while its run's skew is this near to it.
MEASURE_AGAIN = "Measure its latency again: `rigd shift check latency`."
WHY_NOT: dict[Obstacle, str] = {
    "unmeasured": "no take has a number",
    "drift": "it drifts",
    "small": "it is too small to matter, or to be sure of",
    "few": f"fewer than {MIN_TAKES} takes agree on it",
    "scattered": "its takes disagree",
    "leader": "a leader arm in view could explain the picture",
    "vague": "it is not known to within the limit",
    "early": "it may yet prove to be a drift",
}


def advice(camera: str, run: Run, said: Mapping[str, CameraTiming]) -> dict[str, CameraTiming]:
    """The word on each take that needs a new one. `said` has the latest so far, by ID.

    What a person decided is left alone. Once the advice is written, there is no more.
    """
    made = [c for take in run.takes if (c := said.get(take.id, UNSAID).correction)]
    made = [correction for correction in made if correction.source != "person"]
    changes = {}
    for take in run.takes:
        old = said.get(take.id, UNSAID)
        if old.by_hand:
            continue
        fault = _step_fault(camera, run, take)
        is_refused = fault is not None and fault.effect == "refuse"
        correction = None if is_refused else _correction(run, take, old.correction, made)
        if not (is_refused or correction):
            fault = _run_fault(camera, run, take) or fault
        if correction != old.correction or _gist(fault) != _gist(old.fault):
            why = _why(camera, correction, fault)
            changes[take.id] = CameraTiming(correction=correction, fault=fault, why=why)
    return changes


def _correction(
    run: Run, take: TakeSkew, old: Correction | None, made: list[Correction]
) -> Correction | None:
    """A take's correction: the one it has, or one that its run has, or a new one for `made`."""
    if (skew := run.skew(take)) is None:
        return old

    def holds(correction: Correction) -> bool:
        return abs(correction.skew_ms - skew.ms) <= KEPT_SHARE * take.limit_ms

    if old and holds(old) and not run.drift:
        return old
    obstacle = run.obstacle(take)
    # A run that was corrected stays so until a slip in it is proven. Each take is judged on that.
    if obstacle and not (obstacle == "scattered" and made):
        return None
    if not any(map(holds, made)):
        low_ms, high_ms = (round(end_ms, 2) for end_ms in skew.interval_ms)
        made.append(
            Correction(
                id=new_correction_id(),
                skew_ms=round(skew.ms, 2),
                source="check" if skew.source == "check" else "pooled",
                interval_ms=(low_ms, high_ms),
                episodes=0 if skew.source == "check" else len(run.pooled),
            )
        )
    return next(filter(holds, made))


def new_correction_id() -> str:
    return secrets.token_hex(4)


def _step_fault(camera: str, run: Run, take: TakeSkew) -> RunFault | None:
    if (doubt := run.doubts.get(take.id)) is None:
        return None
    size_ms = doubt.new_ms - doubt.old_ms
    slipped = (
        f"The {camera} camera slipped {abs(size_ms):.0f} ms {'later' if size_ms > 0 else 'earlier'}"
    )
    if doubt.kind == "holds":
        message = f"{slipped} during this take. Record it again."
        return RunFault("step", "fail", "refuse", round(size_ms, 1), message)
    if doubt.kind == "either_side":
        message = (
            f"{slipped} at about the time of this take, which cannot show when. Record it again."
        )
        return RunFault("step", "unknown", "refuse", round(size_ms, 1), message)
    message = f"{slipped} near this take, and perhaps within it."
    return RunFault("step", "unknown", "flag", round(size_ms, 1), message)


def _run_fault(camera: str, run: Run, take: TakeSkew) -> RunFault | None:
    """The fault of an uncorrected take whose run is beyond the limit."""
    skew, best = run.skew(take), run.best_skew(take)
    if not (skew and best) or min(abs(skew.ms), abs(best.ms)) <= take.limit_ms:
        return None
    is_proven = run.after_slip and (run.is_over or len(run.pooled) >= MIN_TAKES)
    if not (is_proven or _is_beyond(skew, take.limit_ms)) or take.own.reason == "still":
        return None
    obstacle = run.obstacle(take) or "few"
    if obstacle == "few" and skew_verdict(take.own, take.limit_ms) == "fail":
        return None  # Its own windows refuse it, and its run may yet grow.
    may_grow = obstacle in ("few", "early", "scattered") and not run.is_over
    remedy = "If the next takes agree, rigd corrects this one." if may_grow else MEASURE_AGAIN
    message = (
        f"The {camera} camera is {late_or_early(skew.ms)} over this run of takes, and the limit is "
        f"{take.limit_ms:g} ms. That is not corrected, since "
        f"{WHY_NOT[obstacle]}. {remedy}"
    )
    return RunFault(
        "drift" if run.drift else "beyond", "fail", "refuse", round(skew.ms, 1), message
    )


def _is_beyond(skew: Estimate, limit_ms: float) -> bool:
    return abs(skew.ms) - skew.half_width_ms > limit_ms


def _gist(fault: RunFault | None) -> tuple[str, ...]:
    """As much of a fault as is worth a new entry. Its size changes with every take."""
    return (fault.kind, fault.verdict, fault.effect) if fault else ()


def _why(camera: str, correction: Correction | None, fault: RunFault | None) -> str:
    if correction is None:
        return fault.message if fault else "Later takes showed otherwise."
    witness = "The next check" if correction.source == "check" else f"{correction.episodes} takes"
    return f"{witness} found the {camera} camera {late_or_early(correction.skew_ms)}."
