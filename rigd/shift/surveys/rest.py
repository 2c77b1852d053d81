"""The rest check: each follower against its leader. An offset would spoil every command."""

from collections.abc import Sequence

from rigd.config.station import Station
from rigd.episode.meta import CheckResult
from rigd.gates.checks.following import offset
from rigd.gates.gate_input import GateInput
from rigd.gates.recording import Recording
from rigd.shift.check_validity import paired_arms
from rigd.shift.reports import SECOND_NS, Prompt
from rigd.shift.surveys.observations import Observations

STILL_NS = SECOND_NS
PATIENCE_NS = 30 * SECOND_NS


class RestSurvey:
    def __init__(self, station: Station, arms: Sequence[str]) -> None:
        self.prompt = Prompt(activity="rest", text="Hold the leader arms still for a moment.")
        self._station = station
        self._arms = arms
        self._results: dict[str, CheckResult] = {}

    def update(self, seen: Observations, elapsed_ns: int) -> list[CheckResult] | None:
        for arm in self._arms:
            if arm not in self._results and (result := self._compare(arm, seen)):
                self._results[arm] = result
        if len(self._results) < len(self._arms) and elapsed_ns < PATIENCE_NS:
            return None
        return [self._results.get(arm) or _never_still(arm) for arm in self._arms]

    def _compare(self, arm: str, seen: Observations) -> CheckResult | None:
        pair = paired_arms(seen.streams.values()).get(arm, ())
        streams = {stream.name: series for stream in pair if (series := seen.series(stream.name))}
        if len(streams) < 2:
            return None
        times_ns = [series.columns["time_ns"] for series in streams.values()]
        stop_ns = int(min(time_ns[-1] for time_ns in times_ns))
        if stop_ns - max(time_ns[0] for time_ns in times_ns) < STILL_NS:
            return None
        take = GateInput(
            Recording(stop_ns - STILL_NS, stop_ns, streams, {}, {}), self._station.rules
        )
        if any(motion.moving(motion.grid_s).any() for motion in take.motions.values()):
            return None
        finding = next(offset(take), None)
        if finding is None or finding.value is None:
            message = f"Arm {arm} has no joints to compare with its leader's."
            return CheckResult(part="rest", subject=arm, verdict="pass", message=message)
        passed = f"Arm {arm} rests within {finding.value:.1f}° of its leader."
        return CheckResult(
            part="rest",
            subject=arm,
            verdict="fail" if finding.verdict == "fail" else "pass",
            message=finding.message or passed,
            figures={"offset_deg": finding.value},
        )


def _never_still(arm: str) -> CheckResult:
    message = f"Arm {arm} and its leader never stood still together. Put the leader down."
    return CheckResult(part="rest", subject=arm, verdict="unknown", message=message)
