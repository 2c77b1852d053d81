"""Weighs the tracks of one stretch against the arms that moved in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rigd.timing.lag import lag_between
from rigd.timing.model import FINE, QUIET, Model, Trial, choose, clock_likelihood, likelihood
from rigd.timing.smoothing import Floats, Path
from rigd.timing.tracks import Tracks
from rigd.timing.window import CANDIDATES_MS, SKEWS_MS, WHOLE, Evidence

# Gains are in nats for each row, above a track that is merely smooth in time.
MIN_GAIN = 0.05
FULL_GAIN = 1.0
LEAST_WEIGHT = 0.02  # Noisy tracks gain nothing until the noisy model is chosen for them.
CLEAR_GAIN = 0.2
TEMPERATURE = 6.0  # A track's errors are not as independent as the model has them.
OUTLIER_SHARE = 0.1
# Tracks share the joints' errors, so their support grows far more slowly than their number.
CROWD_SCALE, CROWD_POWER = 3.0, 0.8
MIN_FOLLOWED_WEIGHT = 1.0
MIN_FOLLOWED_SHARE = 0.1
FOLLOWER_SHARE = 0.5  # Of the corners, where a leader arm is in view.
MIN_LAG_MS = 20.0
NUDGE_MS = 20.0
NOVELTY_RIDGE = 1e-4


@dataclass(frozen=True)
class Arm:
    name: str
    state: Path
    find_command: Callable[[], Path | None]  # Only one arm's is needed, and each costs time.

    @cached_property
    def command_and_lag_ms(self) -> tuple[Path, float] | None:
        command = self.find_command()
        lag_ms = command and lag_between(command, self.state)
        return (command, lag_ms) if command and lag_ms and lag_ms >= MIN_LAG_MS else None


@dataclass(frozen=True)
class _Claim:
    """The tracks that one arm explains best."""

    arm: Arm
    tracks: Tracks
    weights: Floats  # A first guess, by which models are compared.
    rigid: Trial
    best: Trial
    gains: Floats  # [depth, skew, track]


def match(tracks: Tracks, arms: Sequence[Arm], stop_ns: int) -> Evidence:
    """Tracks and arms are timed from `stop_ns`."""
    clock = clock_likelihood(tracks)
    plain = [Model(arm.state).fit(tracks) for arm in arms]
    owner = np.argmax([likelihood(fit[WHOLE], tracks.lengths).max(axis=0) for fit in plain], axis=0)
    claims = [
        _claim(arm, tracks.only(own), plain[index][..., own], clock[:, own])
        for index, arm in enumerate(arms)
        if (own := owner == index).any()
    ]
    votes = [float(_weights(c.gains[WHOLE], c.tracks.lengths).sum()) for c in claims]
    quorum = max(MIN_FOLLOWED_WEIGHT, MIN_FOLLOWED_SHARE * sum(votes))
    main = claims[int(np.argmax(votes))]
    lag_ms, command_advantage = _against_command(main)
    depths = np.concatenate([claim.tracks.depths for claim in claims], axis=-1)
    gains = np.concatenate([claim.gains for claim in claims], axis=-1)
    return Evidence(
        support=np.array([_support(*d, lag_ms or 0) for d in zip(gains, depths, strict=True)]),
        witnesses=_witnesses(gains[WHOLE], depths[WHOLE]),
        corners=len(owner),
        since_ns=stop_ns + round(1e9 * tracks.frame_s[-1]),
        followed_arms=tuple(c.arm.name for c, v in zip(claims, votes, strict=True) if v >= quorum),
        lag_ms=lag_ms,
        command_advantage=command_advantage,
        novelty=float(np.average([_novelty(c) for c in claims], weights=np.add(votes, 1e-6))),
        slack_ms=main.rigid.skew_ms - main.best.skew_ms,
        jitter_ms=tracks.jitter_ms,
        wander_ms=tracks.wander_ms,
    )


def _claim(arm: Arm, tracks: Tracks, plain: Floats, clock: Floats) -> _Claim:
    """`plain` is the fit of the quiet model with rigid links."""
    gain = likelihood(plain[WHOLE], tracks.lengths) - clock[WHOLE]
    weights = _weights(gain, tracks.lengths) + LEAST_WEIGHT
    rigid, best = choose(arm.state, tracks, weights, CANDIDATES_MS[(gain @ weights).argmax()])
    fit = plain if best is rigid and best.model.noise == QUIET else best.model.fit(tracks)
    fine = [likelihood(*depth, FINE) for depth in zip(fit, tracks.depths, strict=True)]
    return _Claim(arm, tracks, weights, rigid, best, np.array(fine) - clock[:, None])


def _against_command(claim: _Claim) -> tuple[float | None, float | None]:
    """The arm's lag, and how much better than its state its command explains the tracks."""
    if claim.arm.command_and_lag_ms is None:
        return None, None
    command, lag_ms = claim.arm.command_and_lag_ms
    leader = Model(command, claim.rigid.model.noise)
    trial = leader.trial(claim.tracks, claim.weights, claim.rigid.skew_ms + lag_ms)
    return lag_ms, trial.score - claim.best.score


def _novelty(claim: _Claim) -> float:
    """In periodic motion, velocity is a linear function of position, and a fit absorbs any skew."""
    skews_ms = claim.best.skew_ms + np.array([-NUDGE_MS, NUDGE_MS])
    ahead, behind = claim.best.model.rows(claim.tracks, skews_ms)
    position, step = (x - x.mean(axis=1, keepdims=True) for x in (ahead + behind, ahead - behind))
    gram, cross = position @ position.T, position @ step.T
    gram += (NOVELTY_RIDGE * np.trace(gram) + 1e-12) * np.eye(len(gram))
    return float(1 - (cross * np.linalg.solve(gram, cross)).sum() / ((step**2).sum() + 1e-12))


def _weights(gain: Floats, rows: NDArray[np.intp]) -> Floats:
    return np.asarray(np.clip(gain.max(axis=0) / rows - MIN_GAIN, 0, FULL_GAIN))


def _support(gain: Floats, rows: NDArray[np.intp], lag_ms: float) -> Floats:
    """No track can object without limit, and many tracks on one arm are not many witnesses."""
    weights = _weights(gain, rows)
    gain, weights = gain[:, weights > 0], weights[weights > 0]
    belief = np.exp((gain - gain.max(axis=0)) / TEMPERATURE, dtype=np.float32)
    belief += OUTLIER_SHARE * belief.mean(axis=0)
    # A corner on the leader arm is ahead of the state, so it favours a skew that is one lag less.
    ahead = belief[np.searchsorted(SKEWS_MS + (SKEWS_MS[1] - SKEWS_MS[0]) / 2, SKEWS_MS - lag_ms)]
    views = np.log([belief, FOLLOWER_SHARE * belief + (1 - FOLLOWER_SHARE) * ahead]) @ weights
    support = (views - views.max()) * CROWD_SCALE / max(weights.sum(), 1) ** CROWD_POWER
    return np.asarray(support.astype(np.float16), np.float64)  # As it will be stored.


def _witnesses(gain: Floats, rows: NDArray[np.intp]) -> Floats:
    """At each candidate, how many tracks are clearly explained, and nowhere much better."""
    agrees = (gain > CLEAR_GAIN * rows) & (gain > gain.max(axis=0) - TEMPERATURE)
    edges = np.searchsorted(
        SKEWS_MS[:-1], CANDIDATES_MS - (CANDIDATES_MS[1] - CANDIDATES_MS[0]) / 2
    )
    return np.asarray(np.logical_or.reduceat(agrees, edges).sum(axis=1), np.float64)
