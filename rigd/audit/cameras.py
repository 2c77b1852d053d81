"""Pools one camera's skew over all the episodes, and words the conclusions about it."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rigd.audit.results import CameraResult
from rigd.gates.checks.skew import late_or_early, skew_verdict
from rigd.timing.pooling import SkewPool
from rigd.timing.results import Method
from rigd.timing.window import Window

NOTABLE_JITTER_MS = 5
UNKNOWN_BECAUSE = {
    "still": "the arms hardly move in its view",
    "imprecise": "the motion does not settle it",
    "unexplained": "its picture does not follow the joints",
    "no_evidence": "there is nothing to compare",
}


@dataclass
class CameraTally:
    name: str
    limit_ms: float = 0
    pool: SkewPool = field(default_factory=SkewPool)
    outcomes: Counter[str] = field(default_factory=Counter)  # Verdicts, reasons and changes.
    skews_ms: list[float] = field(default_factory=list)
    jitters_ms: list[float] = field(default_factory=list)
    estimators: Counter[tuple[Method, str | None]] = field(default_factory=Counter)  # With why.

    def add(self, result: CameraResult, windows: Sequence[Window]) -> None:
        self.limit_ms = result.limit_ms or self.limit_ms
        self.outcomes["change" if result.change else result.reason or result.verdict] += 1
        self.pool.add(windows)
        if result.skew_ms is not None and not result.change:
            self.skews_ms.append(result.skew_ms)
        if result.method:
            self.estimators[result.method, result.why_no_model] += 1
        if result.jitter_ms is not None:
            self.jitters_ms.append(result.jitter_ms)

    def pooled(self) -> CameraResult:
        skew = self.pool.result()
        verdict = skew_verdict(skew, self.limit_ms)
        reason = "episodes_disagree" if self.pool.disagrees else skew.reason or "imprecise"
        method, why = self.estimators.most_common(1)[0][0] if self.estimators else (None, None)
        return CameraResult(
            method=method,
            why_no_model=why,
            skew_ms=skew.skew_ms,
            interval_ms=skew.interval_ms,
            verdict=verdict,
            reason=reason if verdict == "unknown" else None,
            limit_ms=self.limit_ms,
            jitter_ms=statistics.median(self.jitters_ms) if self.jitters_ms else None,
        )

    def conclusions(self, pooled: CameraResult) -> Iterator[str]:
        camera, limit = f"The {self.name} camera", f"{self.limit_ms:g} ms"
        failed, passed = self.outcomes["fail"], self.outcomes["pass"]
        if pooled.skew_ms is not None and pooled.interval_ms:
            low_ms, high_ms = pooled.interval_ms
            skew, span = (
                late_or_early(pooled.skew_ms),
                f"95% interval {low_ms:z.0f} to {high_ms:z.0f} ms",
            )
            if failed:
                yield f"{camera} is {skew} in {self._share(failed)} ({span})."
            elif pooled.verdict == "fail":
                yield f"{camera} is {skew} over all episodes together ({span})."
            elif pooled.verdict == "pass":
                yield f"{camera} is in time with the joints ({span})."
            else:
                yield f"{camera} is about {skew}, and may or may not be within {limit} ({span})."
        elif len(self.skews_ms) == 1:
            yield f"{camera} is {late_or_early(self.skews_ms[0])} in {self._share(1)}."
        elif self.skews_ms:
            yield (
                f"{camera} has no one skew: it ranges from {min(self.skews_ms):z.0f} to "
                f"{max(self.skews_ms):z.0f} ms. It is beyond {limit} in {self._share(failed)}, "
                f"and within it in {passed}."
            )
        if changed := self.outcomes["change"]:
            yield f"{camera} slips or drifts in mid-episode in {self._share(changed)}."
        untimed = {
            because: count
            for reason, because in UNKNOWN_BECAUSE.items()
            if (count := self.outcomes[reason]) and (reason != "imprecise" or not self.skews_ms)
        }
        if untimed:
            whys = [
                f"in {count} {why}" if len(untimed) > 1 else why for why, count in untimed.items()
            ]
            share_untimed = self._share(sum(untimed.values()))
            yield f"{camera} cannot be timed in {share_untimed}: {', and '.join(whys)}."
        if pooled.jitter_ms and pooled.jitter_ms >= NOTABLE_JITTER_MS:
            yield f"{camera}'s timing jitters by {pooled.jitter_ms:z.0f} ms from frame to frame."

    def _share(self, count: int) -> str:
        return share(count, self.outcomes.total())


def share(count: int, total: int) -> str:
    return f"{count} of {total} episode{'' if total == 1 else 's'}"
