"""Judges fixed cameras by their backgrounds, where the board cannot decide."""

from collections.abc import Mapping, Sequence

from rigd_calib.checks.messages import listed, solve_again
from rigd_calib.checks.through_arm import FLOOR_ERRORS, FLOOR_MM
from rigd_calib.model import Calibration
from rigd_calib.report import Finding

LEAST_CULPRIT_MM = 1
CLEARLY_FARTHER = 3


def judge(finding: Finding, name: str, drift_mm: float, calibration: Calibration) -> Finding:
    """Fail a lone fixed camera whose background shifted, unless an arm rules out such a move."""
    if finding.verdict != "pass" or drift_mm <= FLOOR_MM:
        return finding
    slack_mm = max([0, *(FLOOR_ERRORS * (a.error_mm or 0) for a in calibration.arms.values())])
    if finding.moved_mm is not None and drift_mm > finding.moved_mm + max(slack_mm, FLOOR_MM):
        return finding
    message = (
        f"Camera '{name}' has moved by {drift_mm:.1f} mm against its background. "
        f"Tighten its mount, and {solve_again(name)}"
    )
    return _drifted(finding, drift_mm, message)


def which_moved(suspects: Sequence[str], drifts_mm: Mapping[str, float]) -> str | None:
    """Of two cameras that moved against each other, the only one whose background shifted."""
    if not drifts_mm.keys() >= set(suspects):
        return None
    steady, moved = sorted(suspects, key=drifts_mm.__getitem__)
    return moved if _clearly_farther(drifts_mm[moved], drifts_mm[steady]) else None


def moved_instead(found: Mapping[str, Finding], drifts_mm: Mapping[str, float]) -> list[str]:
    """The cameras that the board passes, if they drifted and one that it blames did not."""
    passed = [name for name, finding in found.items() if finding.verdict == "pass"]
    blamed = [name for name, finding in found.items() if finding.cause == "moved"]
    passed_mm, blamed_mm = _least_mm(passed, drifts_mm), _least_mm(blamed, drifts_mm)
    if passed_mm is None or blamed_mm is None:
        return []
    return passed if _clearly_farther(passed_mm, blamed_mm) else []


def moved_together(
    fixed: Mapping[str, Finding], drifts_mm: Mapping[str, float]
) -> dict[str, Finding]:
    """Fail the cameras that agree on the board, if all their known backgrounds shifted."""
    passed = [name for name, finding in fixed.items() if finding.verdict == "pass"]
    least_mm = _least_mm(passed, drifts_mm)
    if least_mm is None or least_mm <= FLOOR_MM:
        return {}
    # Solved one by one, each would be placed against another that has moved.
    names = [name for name, finding in fixed.items() if name in passed or finding.cause == "moved"]
    message = (
        f"The backgrounds show that {listed(names)} moved, by {least_mm:.1f} mm or more. "
        f"Tighten what holds them, and {solve_again(*names)}"
    )
    return {name: _drifted(fixed[name], drifts_mm.get(name, least_mm), message) for name in names}


def _drifted(finding: Finding, drift_mm: float, message: str) -> Finding:
    return finding.changed(moved_mm=drift_mm, moved_deg=None).judged("fail", "moved", message)


def _least_mm(names: Sequence[str], drifts_mm: Mapping[str, float]) -> float | None:
    return min((drifts_mm[name] for name in names if name in drifts_mm), default=None)


def _clearly_farther(drift_mm: float, other_mm: float) -> bool:
    return drift_mm > max(LEAST_CULPRIT_MM, CLEARLY_FARTHER * other_mm)
