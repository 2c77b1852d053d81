"""How well an arm's joints, at each candidate skew, explain each track."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rigd.timing.kernels import behind_play, on_springs, residuals, sample
from rigd.timing.smoothing import GRID_S, Floats, Path
from rigd.timing.tracks import Tracks
from rigd.timing.window import CANDIDATES_MS, SKEWS_MS, WHOLE


class Noise(NamedTuple):
    """A track's errors, as the joint motion that would cause them."""

    white_rad: float
    jitter_s: float
    walk_rad: float  # After one second.
    slide: float  # The same for each radian a second of speed.


QUIET = Noise(3e-4, 0.0015, 0.0012, 0.005)
NOISY = Noise(1.5e-3, 0.007, 0.006, 0.02)
PLAYS_RAD = (0.001, 0.002, 0.004, 0.008, 0.016)  # Half of the backlash.
FLEX_HZ = (8.0, 5.5, 3.8)
FLEX_DAMPING = 0.12
SLACK_MARGIN = 0.01  # Nats for each row. Slack also hides encoder noise, so it must earn its place.
# The rival of the joints is a clock: a track that is merely smooth in time.
CLOCKS = ((4.0, 0.003), (4.0, 0.015), (8.0, 0.015), (4.0, 0.08))  # Its rate, and its noise.
NEIGHBOURS = 6
NEAR_MS: Floats = np.linspace(-51, 34, 6)  # Mostly earlier, since slack looks like lateness.
FINE_NEAR_MS = np.linspace(NEAR_MS[0], NEAR_MS[-1], 35)
LEAST_SPREAD = 0.05  # Of the best candidate's, since a polynomial can dip below zero.
ROUNDING = 1e-9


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


def likelihood(sums: Floats, rows: NDArray[np.intp], between: Floats | None = None) -> Floats:
    """From residual sums to log-likelihoods as [skew, track]. Each track's 2x2 scale is fitted.

    A likelihood peaks sharply, but the sums are nearly polynomials in skew, so it is they that the
    matrix `between` interpolates.
    """
    spread = _spread(sums)
    if between is not None:
        sums = np.tensordot(between, sums, 1)
        spread = np.maximum(_spread(sums), LEAST_SPREAD * spread.min(axis=0))
    return np.asarray(-(rows - 1) / 2 * np.log(spread) - sums[:, 3])


def _spread(sums: Floats) -> Floats:
    both = sums[:, 0] + sums[:, 1]
    return np.asarray(sums[:, 0] * sums[:, 1] - sums[:, 2] ** 2 + ROUNDING * (1 + both**2))


def clock_likelihood(tracks: Tracks) -> Floats:
    """What the joints must beat, as [depth, track]."""
    clock = tracks.row_s[None, None]
    fits = [_fit(rate * clock, Noise(size, 0, 4 * size, 0), tracks) for rate, size in CLOCKS]
    depths = zip(np.concatenate(fits, axis=1), tracks.depths, strict=True)
    return np.array([likelihood(sums, rows).max(axis=0) for sums, rows in depths])


def choose(path: Path, tracks: Tracks, weights: Floats, near_ms: float) -> tuple[Trial, Trial]:
    """The best model with rigid links, and the best once backlash and flex are allowed."""

    def better(best: Trial, position: Floats, margin: float) -> Trial:
        model = Model(Path(path.start_s, position), best.model.noise)
        trial = model.trial(tracks, weights, best.skew_ms)
        return trial if trial.score > best.score + margin else best

    trials = [Model(path, noise).trial(tracks, weights, near_ms) for noise in (QUIET, NOISY)]
    best = rigid = max(trials, key=lambda trial: trial.score)
    found_rad = 0.0
    for play_rad in PLAYS_RAD:
        before = best
        best = better(best, behind_play(path.position, play_rad), SLACK_MARGIN * (best is rigid))
        if best is not before:
            found_rad = play_rad
        elif play_rad > PLAYS_RAD[0]:
            break
    if found_rad:
        for factor in (2**-0.5, 2**0.5):
            best = better(best, behind_play(path.position, factor * found_rad), 0)
    stiff = best
    for flex_hz in FLEX_HZ:
        swung = on_springs(stiff.model.path.position, 2 * np.pi * flex_hz * GRID_S, FLEX_DAMPING)
        best = better(best, swung, SLACK_MARGIN * (best is stiff))
    return rigid, best


def _fit(joints: Floats, noise: Noise, tracks: Tracks) -> Floats:
    return residuals(joints, tracks.row_s, np.array(noise, float), tracks.xy, tracks.depths)


def _interpolation(known: Floats, wanted: Floats) -> Floats:
    """The matrix of Lagrange interpolation from the nearest of evenly spaced values."""
    place = (wanted - known[0]) / (known[1] - known[0])
    first = np.clip(place.astype(int) - NEIGHBOURS // 2 + 1, 0, len(known) - NEIGHBOURS)
    nodes = np.arange(NEIGHBOURS)
    weights = (place - first)[:, None] ** nodes @ np.linalg.inv(nodes[:, None] ** nodes)
    matrix = np.zeros((len(wanted), len(known)))
    np.put_along_axis(matrix, first[:, None] + nodes, weights, axis=1)
    return matrix


FINE = _interpolation(CANDIDATES_MS, SKEWS_MS)
_NEAR = _interpolation(NEAR_MS, FINE_NEAR_MS)
