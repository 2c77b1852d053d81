"""One run of the shift check: its steps, in order, until one fails."""

from collections.abc import Callable, Collection
from typing import get_args

from rigd.config.station import Station
from rigd.episode.meta import CheckPart, CheckResult
from rigd.shift.check_validity import CheckValidity
from rigd.shift.health import Health
from rigd.shift.latency_step import LatencyStep
from rigd.shift.reports import SECOND_NS
from rigd.shift.shift_log import CheckItem
from rigd.shift.steps import CheckStep, DevicesStep, SurveyStep, ViewStep
from rigd.timing.rig.learned import LearnedCamera

PARTS: tuple[CheckPart, ...] = get_args(CheckPart)
SETTLE_PATIENCE_NS = 5 * SECOND_NS


class ShiftCheck:
    def __init__(
        self,
        station: Station,
        health: Health,
        validity: CheckValidity,
        wanted: Callable[[], Collection[CheckItem]],
        now_ns: int,
    ) -> None:
        """Begin the check. `wanted` is asked before each step, since a step may find more to do."""
        self.began_ns = self.since_ns = now_ns
        self.step: CheckStep | None = DevicesStep(station, health)
        self.results: list[CheckResult] = []
        self.learned: dict[str, LearnedCamera] = {}
        self.is_done = False
        self._station = station
        self._health = health
        self._validity = validity
        self._wanted = wanted
        self._later_parts = list(PARTS[1:])

    @property
    def passed(self) -> bool:
        return all(result.verdict == "pass" for result in self.results)

    def update(self, now_ns: int) -> list[CheckResult]:
        """Advance, and return any new results. The caller logs them before it calls again."""
        if self.step is None:
            if self._latencies_applied() or now_ns - self.since_ns > SETTLE_PATIENCE_NS:
                self.step, self.since_ns = self._next_step(now_ns), now_ns
                self.is_done = self.step is None
            return []
        if isinstance(self.step, LatencyStep) and self.step.restarts(now_ns):
            self.since_ns = now_ns
        results = self.step.update(self.since_ns, now_ns)
        if results is None:
            return []
        if isinstance(self.step, LatencyStep):
            self.learned = self.step.learned
        self.step, self.since_ns = None, now_ns
        newer = {(result.part, result.subject) for result in results}
        self.results = [r for r in self.results if (r.part, r.subject) not in newer] + results
        return results

    def _latencies_applied(self) -> bool:
        return all(
            stream.latency_ms == self._validity.latency(camera).latency_ms
            for camera, stream in self._health.streams.items()
            if camera in self._station.camera_streams
        )

    def _next_step(self, now_ns: int) -> CheckStep | None:
        while self._later_parts:
            part = self._later_parts.pop(0)
            if part == "sync" and (step := self._sync_step()):
                return step
            if not self.passed:
                break
            subjects = [name for wanted, name in self._wanted() if wanted == part and name]
            if subjects and part == "latency":
                applied_ms = {name: self._validity.latency(name).latency_ms for name in subjects}
                return LatencyStep(self._station, self._health, applied_ms, self._validity.models())
            if subjects and part == "view":
                return ViewStep(subjects, self._health, reference=str(now_ns))
            if subjects:
                return SurveyStep(part, subjects, self._health)
        return None

    def _sync_step(self) -> CheckStep | None:
        """The sync step, if it is due. It follows a failure only of cameras that see no arm."""
        failed = [result for result in self.results if result.verdict != "pass"]
        untimed = [
            result.subject
            for result in failed
            if result.subject and result.figures.get("reason") in ("still", "unexplained")
        ]
        is_due = untimed or ("sync", None) in self._wanted()
        if self._station.check.sync_event and is_due and len(untimed) == len(failed):
            return SurveyStep("sync", untimed, self._health)
        return None
