"""What a fixed camera's background adds, where the board cannot decide."""

from collections.abc import Mapping, Sequence

from rigd_calib.checks.messages import solve_again
from rigd_calib.checks.through_arm import FLOOR_ERRORS, FLOOR_MM
from rigd_calib.model import Calibration
from rigd_calib.report import Finding

LEAST_CULPRIT_MM = 1
CLEARLY_FARTHER = 3


def judged(finding: Finding, name: str, drift_mm: float, calibration: Calibration) -> Finding:
    """For a lone fixed camera. If an arm rules out such a move, the background moved."""
    if finding.verdict != "pass" or drift_mm <= FLOOR_MM:
        return finding
    slack_mm = max([0, *(FLOOR_ERRORS * (a.error_mm or 0) for a in calibration.arms.values())])
    if finding.moved_mm is not None and drift_mm > finding.moved_mm + max(slack_mm, FLOOR_MM):
        return finding
    message = (
        f"Camera '{name}' has moved by {drift_mm:.1f} mm against its background. "
        f"Tighten its mount, and {solve_again(name)}"
    )
    sized = finding.model_copy(update={"moved_mm": drift_mm, "moved_deg": None})
    return sized.judged("fail", "moved", message)


def culprit(suspects: Sequence[str], drifts_mm: Mapping[str, float]) -> str | None:
    """Of two cameras that moved against each other, the only one whose background shifted."""
    if not drifts_mm.keys() >= set(suspects):
        return None
    steady, moved = sorted(suspects, key=drifts_mm.__getitem__)
    is_clear = drifts_mm[moved] > max(LEAST_CULPRIT_MM, CLEARLY_FARTHER * drifts_mm[steady])
    return moved if is_clear else None
