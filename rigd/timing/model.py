"""How well an arm's joints, at each candidate skew, explain each track."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rigd.timing.kernels import likelihoods, residuals, sample, with_slack
from rigd.timing.slack import FLEX, FRICTION, PLAY, Shape, Slack
from rigd.timing.smoothing import GRID_S, Floats, JointPath
from rigd.timing.tracks import Tracks
from rigd.timing.window import CANDIDATES_MS, SKEWS_MS, WHOLE


class Noise(NamedTuple):
    """A track's errors, as the joint motion that would cause them."""

    white_rad: float
    jitter_s: float
    walk_rad: float  # After one second.
    slide: float  # The same for each radian a second of speed.
    bend_rad: float  # The distance over which a corner's path stops being straight.


QUIET = Noise(6e-4, 0.0015, 0.0012, 0.005, 4.0)  # A 12-bit encoder, and evenly stamped frames.
NOISY = Noise(1.5e-3, 0.007, 0.006, 0.02, 4.0)  # A loose arm, logged by a loop with poor timing.
# Of play or of friction: half of 0.1° to 1.8° of backlash.
SIZES_RAD = tuple(0.001 * 2 ** (step / 2) for step in range(9))
FLEX_HZ = (8.0, 6.7, 5.6, 4.7, 3.9, 3.3)  # Rows at about 15 Hz cannot show a faster swing.
SLACK_MARGIN_NATS = 0.01  # For each row. Slack also hides encoder noise, so it must earn its place.
PROBE_RAD, MAX_FRICTION_RAD = 0.002, 0.01  # Friction is tried at the first size, with both signs.
PROBE_SHAPE = Shape(knee_rad_s=0.12)  # A soft onset, which is the hardest to tell from a delay.
# The joints' rival is time itself, as one joint at a steady speed: its rad/s, and its noise in rad.
TIME_ONLY_MODELS = ((4.0, 0.003), (4.0, 0.015), (8.0, 0.015), (4.0, 0.08))
TIME_ONLY_BEND_RAD = 2.8  # At those speeds, a path turns within 0.35 to 0.7 s, as a hand's does.
NEAR_MS: Floats = np.linspace(-51, 34, 6)  # Mostly earlier, since slack looks like lateness.
FINE_NEAR_MS = np.linspace(NEAR_MS[0], NEAR_MS[-1], 35)  # About as fine as SKEWS_MS.
# The finer skews, as fractional numbers of the skews that are fitted.
FINE_PLACES = np.interp(SKEWS_MS, CANDIDATES_MS, np.arange(len(CANDIDATES_MS)))
NEAR_PLACES = np.interp(FINE_NEAR_MS, NEAR_MS, np.arange(len(NEAR_MS)))
_SCORE = attrgetter("score")


@dataclass(frozen=True)
class TrackModel:
    """Explains tracks as smooth functions of one path of an arm's joints."""

    path: JointPath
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
        found = likelihood(sums, tracks.lengths, NEAR_PLACES)
        return self.at_best(found, near_ms + FINE_NEAR_MS, tracks, weights)

    def at_best(self, found: Floats, skews_ms: Floats, tracks: Tracks, weights: Floats) -> "Trial":
        """The trial, from the log-likelihoods that were `found` as [skew, track]."""
        total = found @ weights
        score = float(total.max() / (tracks.lengths @ weights))
        return Trial(self, score, float(skews_ms[total.argmax()]))


class Trial(NamedTuple):
    """A model at its best skew."""

    model: TrackModel
    score: float  # The mean log-likelihood of a row.
    skew_ms: float


def learned_model(state: JointPath, stream: str, slack: Slack) -> TrackModel | None:
    """The model of that stream's links. None if nothing was learned of such a stream."""
    arm = slack.arms.get(stream)
    if arm is None or len(arm.play_rad) != state.position.shape[1]:
        return None
    return TrackModel(links_of(state, arm.sizes, slack.shape), noise_between(arm.noisiness))


def links_of(motors: JointPath, sizes: Floats, shape: Shape) -> JointPath:
    """The links' path, for slack whose `sizes` are [kind, joint]."""
    return JointPath(motors.start_s, with_slack(motors.position, sizes, np.array(shape, float)))


def flex_s2_at(swing_hz: float) -> float:
    """The flex of a plain mass on a spring that swings at this frequency."""
    return float(2 * np.pi * swing_hz) ** -2


def noise_between(share: float) -> Noise:
    """The noise that lies this far from QUIET to NOISY."""
    return Noise(*(np.array(QUIET) * np.divide(NOISY, QUIET) ** share).tolist())


def likelihood(sums: Floats, rows: NDArray[np.intp], places: Floats | None = None) -> Floats:
    """Log-likelihoods as [skew, track]: at each candidate, or at `places` between them."""
    places = np.arange(len(sums), dtype=float) if places is None else places
    return likelihoods(np.ascontiguousarray(sums), rows, places)


def rival_likelihood(tracks: Tracks) -> Floats:
    """The log-likelihood that the joints must beat, of time alone, as [depth, track]."""
    time_s = tracks.row_s[None, None]
    fits = [
        _fit(rate * time_s, Noise(size, 0, 4 * size, 0, TIME_ONLY_BEND_RAD), tracks)
        for rate, size in TIME_ONLY_MODELS
    ]
    depths = zip(np.concatenate(fits, axis=1), tracks.depths, strict=True)
    return np.array([likelihood(sums, rows).max(axis=0) for sums, rows in depths])


def best_models(
    path: JointPath, tracks: Tracks, weights: Floats, near_ms: float
) -> tuple[Trial, Trial]:
    """The best model with rigid links, and the best once all joints may have the same slack."""

    def attempt(motors: JointPath, kind: int, size: float, like: Trial) -> Trial:
        sizes = np.zeros((3, motors.position.shape[1]))
        sizes[kind] = flex_s2_at(size) if kind == FLEX else size
        shape = Shape(swing_hz=size) if kind == FLEX else Shape()
        model = TrackModel(links_of(motors, sizes, shape), like.model.noise)
        return model.trial(tracks, weights, like.skew_ms)

    rigid = max(
        (TrackModel(path, n).trial(tracks, weights, near_ms) for n in (QUIET, NOISY)), key=_SCORE
    )
    loose = _best_size(rigid, SIZES_RAD, partial(attempt, path, PLAY), SLACK_MARGIN_NATS)
    # A spring of the wrong frequency fits worse than none, so every one must be tried.
    return rigid, _best_size(loose, FLEX_HZ, partial(attempt, loose.model.path, FLEX), np.inf)


def rigid_trial(state: JointPath, best: Trial, tracks: Tracks, weights: Floats) -> Trial:
    """The same noise with no slack, which is looked for mostly later than `best`."""
    if np.array_equal(state.position, best.model.path.position):
        return best
    near_ms = best.skew_ms - NEAR_MS[0] - NEAR_MS[-1]
    return TrackModel(state, best.model.noise).trial(tracks, weights, near_ms)


def friction_delay_ms(state: JointPath, best: Trial, tracks: Tracks, weights: Floats) -> float:
    """How much of `best`'s skew friction may be. It is too noisy to take out of one window.

    On an arm with none, it is as often negative as positive.
    """
    sizes = np.zeros((3, state.position.shape[1]))
    sizes[FRICTION] = PROBE_RAD
    held = links_of(state, sizes, PROBE_SHAPE).position - state.position
    less, more = (
        TrackModel(JointPath(state.start_s, links), best.model.noise).trial(
            tracks, weights, best.skew_ms
        )
        for links in (best.model.path.position - held, best.model.path.position + held)
    )
    slope, bend = (more.score - less.score) / 2, 2 * best.score - more.score - less.score
    probes = slope / max(bend, abs(slope) * PROBE_RAD / MAX_FRICTION_RAD, 1e-9)
    return float(np.nan_to_num(probes * (less.skew_ms - more.skew_ms) / 2))


def _best_size(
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
    if place is None or best.score < start.score + SLACK_MARGIN_NATS:
        return start
    beside = [sizes[index] for index in (place - 1, place + 1) if 0 <= index < len(sizes)]
    return max([best, *(attempt(size, best) for size in beside)], key=_SCORE)


def _fit(joints: Floats, noise: Noise, tracks: Tracks) -> Floats:
    return residuals(joints, tracks.row_s, np.array(noise, float), tracks.xy, tracks.depths)
