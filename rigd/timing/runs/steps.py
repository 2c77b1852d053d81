"""Places a slip in time, from the windows of the takes around it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rigd.timing.peak import best_view, curve, find_peak, window_run
from rigd.timing.runs.takes import TakeSkew
from rigd.timing.smoothing import Floats
from rigd.timing.window import RECENT, SKEWS_MS, Window

WindowsOf = Callable[[TakeSkew], Sequence[Window]]  # A take's own. Empty if its file is gone.
# Whether a take holds the step, or may lie on its other side, or may hold it near an end.
DoubtKind = Literal["holds", "either_side", "near"]

USUAL_DISPERSION = 2.0  # For a take that holds a change, and so has no peak to measure it at.
MOST_WINDOW_NATS = 6.0  # So that one wild window cannot place a step.
EDGE_S = 0.5  # Half a window. A step is placed no better than this.
HOLDS_CHANCE, NEAR_CHANCE = 0.5, 0.1  # That it is within a take, to refuse that or to flag it.
# A take is trusted only if so large a share of it is on the other side with at most this chance.
TRUSTED_CHANCES = {0.5: 0.01, 0.25: 0.1}


@dataclass(frozen=True)
class Doubt:
    """How a step from one latency to another may have reached a take."""

    kind: DoubtKind
    old_ms: float
    new_ms: float


@dataclass(frozen=True)
class Step:
    """When a latency changed, as the chance that it had by each of some times."""

    old_ms: float
    new_ms: float
    times_s: Floats
    chances: Floats

    def chance_by(self, time_s: float) -> float:
        return float(np.interp(time_s, self.times_s, self.chances))

    def is_before(self, take: TakeSkew) -> bool:
        return self.chance_by(take.middle_s) > 0.5

    def doubt(self, take: TakeSkew) -> DoubtKind | None:
        inside = self.chance_by(take.stop_s - EDGE_S) - self.chance_by(take.start_s + EDGE_S)
        is_sure = all(self._across(take, share) <= most for share, most in TRUSTED_CHANCES.items())
        if take.own.reason == "still":  # No skew shows in it, or harms it.
            return None if is_sure else "near"
        if inside > HOLDS_CHANCE and (take.is_measured or take.own.change):
            return "holds"
        if not is_sure:
            return "either_side"
        return "near" if inside > NEAR_CHANCE else None

    def _across(self, take: TakeSkew, share: float) -> float:
        """The chance that at least this share of a take is on the side that it was not given to."""
        if self.is_before(take):
            return 1 - self.chance_by(take.start_s + share * take.duration_s)
        return self.chance_by(take.stop_s - share * take.duration_s)


def place_step(
    takes: Sequence[TakeSkew],
    span_s: tuple[float, float],
    old_ms: float,
    new_ms: float,
    windows_of: WindowsOf,
) -> Step:
    """Places a change of latency that came within a span of time, which holds these takes."""
    votes = sorted(vote for take in takes for vote in _votes(take, old_ms, new_ms, windows_of))
    edges_s = np.array([span_s[0], *(time_s for time_s, _ in votes), span_s[1]])
    edges_s = np.maximum.accumulate(edges_s)
    support = -np.cumsum([0, *(nats for _, nats in votes)])
    masses = np.exp(support - support.max()) * (np.diff(edges_s) + 1e-6)
    return Step(old_ms, new_ms, edges_s, np.cumsum([0, *masses]) / masses.sum())


def _votes(
    take: TakeSkew, old_ms: float, new_ms: float, windows_of: WindowsOf
) -> Iterator[tuple[float, float]]:
    """Instants of a take, each with its support for the new latency over the old."""
    if not (take.is_measured or take.own.change):
        return
    windows = [w for w in windows_of(take) if take.own.method in (None, w.method)]
    view = best_view(windows)
    peak = find_peak(window_run(windows, view)) if windows and take.is_measured else None
    for window in windows:
        if evidence := window.evidence:
            skews_ms = np.array([old_ms, new_ms]) - take.applied_ms
            old, new = np.interp(skews_ms, SKEWS_MS, curve(evidence, RECENT, view))
            nats = (new - old) / (peak.dispersion if peak else USUAL_DISPERSION)
            time_s = take.start_s + (window.recent_middle_ns - take.start_ns) / 1e9
            yield time_s, float(np.clip(nats, -MOST_WINDOW_NATS, MOST_WINDOW_NATS))
    if not windows and take.is_measured:
        old, new = ((take.latency_ms - ms) ** 2 / take.sigma_ms**2 / 2 for ms in (old_ms, new_ms))
        times_s = np.linspace(take.start_s, take.stop_s, 10)
        yield from ((time_s, (old - new) / len(times_s)) for time_s in times_s.tolist())
