"""The finalizer's part that goes back over the latest takes, and words what it found."""

from collections.abc import Sequence

from rigd.episode.durable import if_there_is_room
from rigd.episode.records import LateIncident
from rigd.gates.plugin_gates import PluginGates
from rigd.shift.reports import FiledTake, Retiming, filed_take
from rigd.store.going_back import LatestRun, RecentTakes
from rigd.store.log import Entry
from rigd.store.run_advice import MEASURE_AGAIN, WHY_NOT
from rigd.store.store import Store

PATIENCE_TAKES = 4  # Of a run that is beyond the limit, before the operator is asked for a check.


class Retimer:
    """Corrects the latest takes, and keeps each camera's new latency for the supervisor."""

    def __init__(self, store: Store, station: str, gates: PluginGates) -> None:
        # By camera: its new latency, or why it needs a check. They are replaced, never changed.
        self.findings: tuple[dict[str, Retiming], dict[str, str]] = {}, {}
        self._recent = RecentTakes(store, station, gates)
        self._latest: dict[str, LatestRun] = {}

    def after_filing(self, take_id: str, filed: FiledTake) -> FiledTake:
        """Count a take that was just filed, and return its verdict as its run then has it."""
        with if_there_is_room():
            self._recent.add(take_id)
        self.go_back()
        revisions = [entry.revision for entry in self._recent.history(take_id) if entry.revision]
        return filed_take(filed["path"], revisions[-1].verdict) if revisions else filed

    def go_back(self, late: Sequence[LateIncident] = ()) -> None:
        """Act on whatever is new. On a full disk, the next call tries again."""
        with if_there_is_room():
            if (latest := self._recent.review(late)) is not self._latest:
                self._latest = latest
                self.findings = (
                    {c: new for c, run in latest.items() if (new := self._retiming(c, run))},
                    {c: why for c, run in latest.items() if (why := _why_unsteady(c, run))},
                )

    def _retiming(self, camera: str, latest: LatestRun) -> Retiming | None:
        correction, recorded = latest.timing.correction, latest.latency
        if not (correction and correction.interval_ms and correction.source == "pooled"):
            return None
        low_ms, high_ms = (recorded.latency_ms + end_ms for end_ms in correction.interval_ms)
        flips = {key: _flip(camera, self._recent.history(key)) for key in latest.since_slip}
        return Retiming(
            replaces=recorded.measured_at,
            opened_ns=recorded.opened_ns,
            latency_ms=round(recorded.latency_ms + correction.skew_ms, 2),
            interval_ms=(round(low_ms, 2), round(high_ms, 2)),
            takes=tuple(take.id for take in latest.run.pooled),
            rescued=tuple(key for key, flip in flips.items() if flip > 0),
            refused=tuple(key for key, flip in flips.items() if flip < 0),
        )


def _flip(camera: str, history: Sequence[Entry]) -> int:
    """1 if the words on a camera's timing have saved a take, -1 if they refused it, and else 0."""
    revisions = [entry.revision for entry in history if entry.revision and camera in entry.timing]
    return revisions[-1].verdict.saved - revisions[0].previous.saved if revisions else 0


def _why_unsteady(camera: str, latest: LatestRun) -> str | None:
    fault, run = latest.timing.fault, latest.run
    if fault is None or fault.kind == "step" or latest.is_outdated:
        return None
    obstacle = run.obstacle(run.takes[-1])
    is_stuck = obstacle in ("leader", "vague") and len(run.measured) >= PATIENCE_TAKES
    if not (obstacle and (run.drift or is_stuck)):
        return None
    return (
        f"The skew of camera {camera} is beyond the limit, and is not corrected, since "
        f"{WHY_NOT[obstacle]}. {MEASURE_AGAIN}"
    )
