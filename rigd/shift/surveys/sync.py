"""The sync check: a coarser but independent measurement of latency, from a gripper snap."""

from collections.abc import Mapping, Sequence

from rigd.config.station import Station
from rigd.episode.meta import CheckResult
from rigd.gates.checks.skew import late_or_early, skew_verdict
from rigd.shift.latency_step import PRECISION_SHARE, latency_result
from rigd.shift.reports import SECOND_NS, Prompt
from rigd.shift.surveys.observations import Observations
from rigd.timing.results import Skew, half_width_ms
from rigd.timing.sync import skews_by_events

SHORTEST_NS = 6 * SECOND_NS  # Time for more than one event.
PATIENCE_NS = 30 * SECOND_NS
WIDEST_LIMITS = 2  # As a half-width. An event is known to half a frame at best.
HOW = "Rest the arms. Snap a gripper shut, wait a second, and snap it open"


class SyncSurvey:
    """Compares the snap with each latency that tracking found, and supplies the missing ones."""

    def __init__(
        self, station: Station, untimed: Sequence[str], applied_ms: Mapping[str, float]
    ) -> None:
        clap = f". Or clap where {', '.join(untimed)} and another camera see it" if untimed else ""
        self.prompt = Prompt(activity="gripper_snap", text=f"{HOW}{clap}.")
        self._untimed = untimed
        self._applied_ms = applied_ms
        self._limits_ms = {name: station.rules.limit("skew", name) for name in applied_ms}
        self._timed = {
            name: Skew(0, (-limit_ms * PRECISION_SHARE, limit_ms * PRECISION_SHARE))
            for name, limit_ms in self._limits_ms.items()
            if name not in untimed
        }

    def update(self, seen: Observations, elapsed_ns: int) -> list[CheckResult] | None:
        streams = {name: series for name in seen.streams if (series := seen.series(name))}
        skews = {
            name: skew
            for name, skew in skews_by_events(streams, 0, 1 << 62, self._timed).items()
            if half_width_ms(skew) <= WIDEST_LIMITS * self._limits_ms[name]
        }
        is_enough = skews and skews.keys() >= set(self._untimed) and elapsed_ns > SHORTEST_NS
        if not is_enough and elapsed_ns < PATIENCE_NS:
            return None
        latencies = [
            latency_result(name, skews[name], self._applied_ms[name], self._limits_ms[name])
            for name in self._untimed
            if name in skews
        ]
        return [*latencies, self._comparison(skews)]

    def _comparison(self, skews: Mapping[str, Skew]) -> CheckResult:
        if not skews:
            message = f"No camera saw a sharp sync event. {HOW}, where the cameras see it."
            return CheckResult(part="sync", verdict="unknown", message=message)
        objections = [
            f"By the sync event, camera {name} is {late_or_early(skew.skew_ms or 0)} "
            f"(±{half_width_ms(skew):.0f} ms). Check that no leader arm is in its view."
            for name, skew in skews.items()
            if name in self._timed and skew_verdict(skew, self._limits_ms[name]) == "fail"
        ]
        return CheckResult(
            part="sync",
            verdict="fail" if objections else "pass",
            message=" ".join(objections) or f"The sync event was seen by {', '.join(skews)}.",
            figures={"skew_ms": {name: skew.skew_ms for name, skew in skews.items()}},
        )
