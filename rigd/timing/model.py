"""How well an arm's joints, at each candidate skew, explain each track."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rigd.timing.kernels import likelihoods, residuals
from rigd.timing.links import behind_play, on_springs, sample
from rigd.timing.smoothing import GRID_S, Floats, Path
from rigd.timing.tracks import Tracks
from rigd.timing.window import CANDIDATES_MS, SKEWS_MS, WHOLE

Bend = Callable[[Floats, float], Floats]


class Noise(NamedTuple):
    """A track's errors, as the joint motion that would cause them."""

    white_rad: float
    jitter_s: float
    walk_rad: float  # After one second.
    slide: float  # The same for each radian a second of speed.
    bend_rad: float  # The distance over which a corner's path stops being straight.


QUIET = Noise(6e-4, 0.0015, 0.0012, 0.005, 4.0)
NOISY = Noise(1.5e-3, 0.007, 0.006, 0.02, 4.0)
PLAYS_RAD = tuple(0.001 * 2 ** (step / 2) for step in range(9))  # Half of the backlash.
FLEX_HZ = (8.0, 6.7, 5.6, 4.7, 3.9, 3.3)
SLACK_MARGIN = 0.01  # Nats for each row. Slack also hides encoder noise, so it must earn its place.
# The rival of the joints is a clock: a track that is merely smooth in time.
CLOCKS = ((4.0, 0.003), (4.0, 0.015), (8.0, 0.015), (4.0, 0.08))  # Its rate, and its noise.
CLOCK_BEND = 2.8
NEAR_MS: Floats = np.linspace(-51, 34, 6)  # Mostly earlier, since slack looks like lateness.
FINE_NEAR_MS = np.linspace(NEAR_MS[0], NEAR_MS[-1], 35)
# The finer skews, as fractional numbers of the skews that are fitted.
FINE = np.interp(SKEWS_MS, CANDIDATES_MS, np.arange(len(CANDIDATES_MS)))
_NEAR = np.interp(FINE_NEAR_MS, NEAR_MS, np.arange(len(NEAR_MS)))


@dataclass(frozen=True)
class Model:
    path: Path
    noise: Noise = QUIET

    def rows(self, tracks: Tracks, skews_ms: Floats) -> Floats:
        """The joints as [skew, joint, row]."""
        places = (tracks.frame_s - self.path.start_s - skews_ms[:, None] / 1e3) / GRID_S
        return sample(self.path.position, places, tracks.frames_per_row)

    def fit(self, tracks: Tracks, skews_ms: Floats = CANDIDATES_MS) -> Floats:
        """Residual sums as [depth, skew, sum, track]."""
        return _fit(self.rows(tracks, skews_ms), self.noise, tracks)

    def trial(self, tracks: Tracks, weights: Floats, near_ms: float) -> "Trial":
        sums = self.fit(tracks, near_ms + NEAR_MS)[WHOLE]
        total = likelihood(sums, tracks.lengths, _NEAR) @ weights
        score = float(total.max() / (tracks.lengths @ weights))
        return Trial(self, score, near_ms + float(FINE_NEAR_MS[total.argmax()]))


class Trial(NamedTuple):
    """A model at its best skew."""

    model: Model
    score: float  # The mean log-likelihood of a row.
    skew_ms: float


def likelihood(sums: Floats, rows: NDArray[np.intp], places: Floats | None = None) -> Floats:
    """Log-likelihoods as [skew, track]: at each candidate, or at `places` between them."""
    places = np.arange(len(sums), dtype=float) if places is None else places
    return likelihoods(np.ascontiguousarray(sums), rows, places)


def clock_likelihood(tracks: Tracks) -> Floats:
    """What the joints must beat, as [depth, track]."""
    clock = tracks.row_s[None, None]
    fits = [
        _fit(rate * clock, Noise(size, 0, 4 * size, 0, CLOCK_BEND), tracks) for rate, size in CLOCKS
    ]
    depths = zip(np.concatenate(fits, axis=1), tracks.depths, strict=True)
    return np.array([likelihood(sums, rows).max(axis=0) for sums, rows in depths])


def choose(path: Path, tracks: Tracks, weights: Floats, near_ms: float) -> tuple[Trial, Trial]:
    """The best model with rigid links, and the best once backlash and flex are allowed."""

    def attempt(bend: Bend, position: Floats, size: float, like: Trial) -> Trial:
        model = Model(Path(path.start_s, bend(position, size)), like.model.noise)
        return model.trial(tracks, weights, like.skew_ms)

    rigid = max(
        (Model(path, n).trial(tracks, weights, near_ms) for n in (QUIET, NOISY)), key=_score
    )
    loose = _climb(rigid, PLAYS_RAD, partial(attempt, behind_play, path.position), SLACK_MARGIN)
    # A spring of the wrong frequency fits worse than none, so every one must be tried.
    links = loose.model.path.position
    return rigid, _climb(loose, FLEX_HZ, partial(attempt, on_springs, links), np.inf)


def _climb(
    start: Trial, sizes: Sequence[float], attempt: Callable[[float, Trial], Trial], patience: float
) -> Trial:
    """Try each second size until the fit worsens beyond `patience`, then beside the best."""
    best, place = start, None
    for index in range(0, len(sizes), 2):
        trial = attempt(sizes[index], best)
        if trial.score > best.score:
            best, place = trial, index
        elif trial.score < best.score - patience:
            break
    if place is None or best.score < start.score + SLACK_MARGIN:
        return start
    beside = [sizes[index] for index in (place - 1, place + 1) if 0 <= index < len(sizes)]
    return max([best, *(attempt(size, best) for size in beside)], key=_score)


def _score(trial: Trial) -> float:
    return trial.score


def _fit(joints: Floats, noise: Noise, tracks: Tracks) -> Floats:
    return residuals(joints, tracks.row_s, np.array(noise, float), tracks.xy, tracks.depths)
