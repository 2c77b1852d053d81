"""A run: consecutive takes in which a camera had one latency, and what they say of it together."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from rigd.timing.runs.levels import Drift, agreeing, step_gain
from rigd.timing.runs.steps import Doubt
from rigd.timing.runs.takes import SIGMAS_95, WANDER_MS, Check, TakeSkew
from rigd.timing.smoothing import Floats

MIN_TAKES = 3  # That agree, for a correction.
MOST_ODD_SHARE = 1 / 3  # Of a run's takes, that may disagree, or may show a leader.
SUSPECT_NATS = 2.5  # What a split must gain for its run to wait for more takes.
# A correction waits while a drift fits so much better than a step. Within the limit, it can wait
# until the step is the clearly better.
HARMFUL_DRIFT_NATS, HARMLESS_DRIFT_NATS = 1.5, -2.0
HARMLESS_SHARE = 0.5  # Of the limit. A smaller skew is left in, however well it is known.

Obstacle = Literal["unmeasured", "drift", "few", "scattered", "leader", "vague", "small", "early"]


@dataclass(frozen=True)
class Estimate:
    """A take's skew or latency with its 95% interval, and where that comes from."""

    ms: float
    interval_ms: tuple[float, float]
    source: Literal["run", "own", "check", "step"]

    @property
    def half_width_ms(self) -> float:
        return (self.interval_ms[1] - self.interval_ms[0]) / 2

    def less(self, ms: float) -> "Estimate":
        low_ms, high_ms = self.interval_ms
        return Estimate(self.ms - ms, (low_ms - ms, high_ms - ms), self.source)

    def excludes(self, ms: float) -> bool:
        return not self.interval_ms[0] <= ms <= self.interval_ms[1]


@dataclass(frozen=True)
class Run:
    """Consecutive takes with no slip, check or reopening between them."""

    takes: tuple[TakeSkew, ...]
    after_slip: bool = False  # It begins where the latency changed. Otherwise at a check.
    is_over: bool = False  # No take will join it.
    next_check: Check | None = None  # One that ends it, and finds its latency.
    drift: Drift | None = None
    drift_nats: float = -math.inf  # How much better than a step an unproven drift fits.
    # By ID, the takes at its ends that a step may have reached.
    doubts: Mapping[str, Doubt] = field(default_factory=dict)

    @property
    def telling_take(self) -> TakeSkew:
        """The take whose skew stands for it in a summary: its first, or a drift's last."""
        return self.takes[-1 if self.drift else 0]

    @cached_property
    def measured(self) -> list[TakeSkew]:
        """The takes that have a number, but for one that holds a step."""
        apart = {key for key, doubt in self.doubts.items() if doubt.kind == "holds"}
        return [take for take in self.takes if take.is_measured and take.id not in apart]

    @cached_property
    def pooled(self) -> list[TakeSkew]:
        """Those of them that agree."""
        agree = agreeing(*latencies_of(self.measured)) if self.measured else ()
        return [take for take, agrees in zip(self.measured, agree, strict=True) if agrees]

    @cached_property
    def latency(self) -> Estimate | None:
        """The latency of its steady part. A check stands in while it has few takes."""
        if self.next_check and len(self.pooled) < MIN_TAKES:
            return _around(self.next_check.latency_ms, self.next_check.half_width_ms, "check")
        if not self.pooled:
            return None
        values_ms, sigmas_ms = latencies_of(self.pooled)
        check = None if self.after_slip or len(self.pooled) >= MIN_TAKES else self.takes[0].check
        systematic_ms = np.average(
            [take.own.systematic_ms for take in self.pooled], weights=sigmas_ms**-2
        )
        if check:
            both = np.append(values_ms, check.latency_ms), np.append(sigmas_ms, sigma_of(check))
            if np.ptp(both[0]) < SIGMAS_95 * np.hypot(sigmas_ms.max(), sigma_of(check)):
                values_ms, sigmas_ms = both
        weights = sigmas_ms**-2
        mean_ms = float(np.average(values_ms, weights=weights))
        expected_ms = (
            np.array([self._drifted_ms(take) for take in self.pooled]) if self.drift else mean_ms
        )
        scatter = (weights * (values_ms - expected_ms) ** 2).sum() / max(1, len(weights) - 1)
        random_ms = SIGMAS_95 * math.sqrt(max(1, scatter) / weights.sum())
        return _around(mean_ms, math.hypot(random_ms, systematic_ms), "run")

    def skew(self, take: TakeSkew) -> Estimate | None:
        """What the run says of a take's skew, before any correction."""
        if self.latency is None:
            return None
        drifted_ms = self._drifted_ms(take) - self.latency.ms if self.drift else 0
        return self.latency.less(take.applied_ms - drifted_ms)

    def best_skew(self, take: TakeSkew, correction_ms: float = 0) -> Estimate | None:
        """A take's best estimate after a correction: its run's, unless its own excludes that.

        A take that holds a step has two skews, and the worse one counts.
        """
        best, own, doubt = self.skew(take), take.own, self.doubts.get(take.id)
        if best and doubt and doubt.kind == "holds":
            sides_ms = (ms - take.applied_ms - correction_ms for ms in (doubt.old_ms, doubt.new_ms))
            return _around(max(sides_ms, key=abs), best.half_width_ms, "step")
        if take.is_measured and own.skew_ms is not None and own.interval_ms is not None:
            alone = Estimate(own.skew_ms, own.interval_ms, "own")
            best = alone if best is None or alone.excludes(best.ms) else best
        return best and best.less(correction_ms)

    def obstacle(self, take: TakeSkew) -> Obstacle | None:
        """Why rigd may not correct a take by its run's skew. None if it may."""
        if (skew := self.skew(take)) is None:
            return "unmeasured"
        is_pooled, odd = skew.source == "run", MOST_ODD_SHARE * len(self.measured)
        # With no slip to show, it is the takes' word against the check's, which has an error too.
        unsure_ms = 0 if self.after_slip else min(2 * skew.half_width_ms, take.limit_ms)
        obstacles: dict[Obstacle, object] = {
            "drift": self.drift,
            "small": abs(skew.ms) <= max(HARMLESS_SHARE * take.limit_ms, unsure_ms)
            or not skew.excludes(0),
            "leader": self.pooled and sum(each.may_be_leader for each in self.pooled) >= odd,
            "few": is_pooled and len(self.pooled) < MIN_TAKES,
            "vague": skew.half_width_ms >= take.limit_ms,
            "early": self.drift_nats
            > (HARMFUL_DRIFT_NATS if abs(skew.ms) > take.limit_ms else HARMLESS_DRIFT_NATS),
            "scattered": is_pooled and self._is_scattered,
        }
        return next((name for name, applies in obstacles.items() if applies), None)

    @cached_property
    def _is_scattered(self) -> bool:
        """Whether many takes disagree with it, or it may hold a slip that is not yet proven."""
        if len(self.pooled) < (1 - MOST_ODD_SHARE) * len(self.measured):
            return True
        if len(self.pooled) < 2:
            return False
        # A longer run has more places at which chance can split it.
        return step_gain(*latencies_of(self.pooled)) > SUSPECT_NATS + math.log(len(self.pooled))

    def _drifted_ms(self, take: TakeSkew) -> float:
        return self.drift.latency_ms(take.middle_s) if self.drift else 0


def latencies_of(takes: Sequence[TakeSkew]) -> tuple[Floats, Floats]:
    """The takes' latencies and standard errors. One of a rarer method has a bias of its own."""
    usual = Counter(take.own.method for take in takes).most_common(1)
    biases_ms = [take.own.systematic_ms * (take.own.method != usual[0][0]) for take in takes]
    sigmas_ms = np.hypot([take.sigma_ms for take in takes], np.divide(biases_ms, SIGMAS_95))
    return np.array([take.latency_ms for take in takes]), sigmas_ms


def sigma_of(check: Check) -> float:
    return max(check.half_width_ms / SIGMAS_95, WANDER_MS)


def _around(ms: float, half_width_ms: float, source: Literal["run", "check", "step"]) -> Estimate:
    return Estimate(ms, (ms - half_width_ms, ms + half_width_ms), source)
