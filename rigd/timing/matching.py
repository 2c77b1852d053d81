"""Fits one window's tracks to the arms that moved in it, and sums up the evidence."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rigd.timing.lag import lag_between_ms
from rigd.timing.model import (
    FINE_PLACES,
    QUIET,
    TrackModel,
    Trial,
    best_models,
    friction_delay_ms,
    learned_model,
    likelihood,
    rigid_trial,
    rival_likelihood,
)
from rigd.timing.slack import Slack, without_readout
from rigd.timing.smoothing import Floats, JointPath
from rigd.timing.tracks import Tracks
from rigd.timing.window import ALONE, CANDIDATES_MS, SKEWS_MS, WHOLE, WITH_LEADER, WindowEvidence

# Gains are for each row, above a track that is merely smooth in time.
MIN_GAIN_NATS = 0.05  # A track of something else gains this much by luck.
FULL_GAIN_NATS = 1.0  # No track weighs more, so one sharp corner cannot decide.
LEAST_WEIGHT = 0.02  # Noisy tracks gain nothing until the noisy model is chosen for them.
CLEAR_GAIN_NATS = 0.2  # From here a corner is a witness: it clearly follows the joints.
TEMPERATURE = 6.0  # A track's errors are not as independent as the model has them.
OUTLIER_SHARE = 0.1  # Some tracks are simply wrong, so none may rule a skew out.
# Tracks share the joints' errors, so their support grows far more slowly than their number.
CROWD_SCALE, CROWD_POWER = 3.0, 0.8
MIN_FOLLOWED_WEIGHT, MIN_FOLLOWED_SHARE = 1.0, 0.1  # An arm out of view wins a few tracks by luck.
FOLLOWER_SHARE = 0.5  # Of the corners, where a leader arm is in view.
MIN_LAG_MS = 20.0  # With less lag, a leader's corners cannot be told from the follower's.
MISFIT_SHARE = 0.3  # Of the delay put down to learned slack, whose models no gear obeys exactly.
VELOCITY_STEP_MS = 20.0  # To each side: short against a movement, and long against encoder noise.
NOVELTY_RIDGE = 1e-4  # Keeps a still joint's noise from explaining the others' velocity.


@dataclass(frozen=True)
class MovingArm:
    name: str
    state: JointPath
    find_command: Callable[[], JointPath | None]  # Only one arm's is needed, and each costs time.
    stream: str = ""  # The state's.

    @cached_property
    def command_and_lag_ms(self) -> tuple[JointPath, float] | None:
        command = self.find_command()
        lag_ms = command and lag_between_ms(command, self.state)
        return (command, lag_ms) if command and lag_ms and lag_ms >= MIN_LAG_MS else None


@dataclass(frozen=True)
class ArmFit:
    """The tracks that one arm explains best, and its models of them."""

    arm: MovingArm
    tracks: Tracks
    weights: Floats  # A first guess, by which models are compared.
    rigid: Trial | None  # None if the slack was learned, and no search was needed.
    best: Trial
    gains: Floats  # [depth, skew, track]


def window_evidence(
    tracks: Tracks, arms: Sequence[MovingArm], stop_ns: int, slack: Slack | None = None
) -> WindowEvidence:
    """What the tracks say of the skew. Tracks and arms are timed from `stop_ns`."""
    return evidence_of(fit_arms(tracks, arms, slack), stop_ns, slack)


def fit_arms(tracks: Tracks, arms: Sequence[MovingArm], slack: Slack | None) -> list[ArmFit]:
    """Give each track to the arm that explains it best, and fit each arm that has any."""
    tracks = without_readout(tracks, slack.readout_ms, slack.height_px) if slack else tracks
    time_only = rival_likelihood(tracks)
    learned = [learned_model(arm.state, arm.stream, slack) if slack else None for arm in arms]
    first = [model or TrackModel(arm.state) for model, arm in zip(learned, arms, strict=True)]
    plain = [model.fit(tracks) for model in first]
    owner = np.argmax([likelihood(fit[WHOLE], tracks.lengths).max(axis=0) for fit in plain], axis=0)
    return [
        _fit_arm(arm, learned[index], tracks.only(own), plain[index][..., own], time_only[:, own])
        for index, arm in enumerate(arms)
        if (own := owner == index).any()
    ]


def evidence_of(fits: Sequence[ArmFit], stop_ns: int, slack: Slack | None) -> WindowEvidence:
    """Sum up the arms' fits to one window."""
    tracks = fits[0].tracks
    arm_weights = [float(_weights(f.gains[WHOLE], f.tracks.lengths).sum()) for f in fits]
    least_weight = max(MIN_FOLLOWED_WEIGHT, MIN_FOLLOWED_SHARE * sum(arm_weights))
    weighed = zip(fits, arm_weights, strict=True)
    main = fits[int(np.argmax(arm_weights))]
    rigid = main.rigid or rigid_trial(main.arm.state, main.best, main.tracks, main.weights)
    lag_ms, command_advantage = _against_command(main, rigid)
    slack_ms, friction_ms, systematic_ms = rigid.skew_ms - main.best.skew_ms, 0.0, 0.0
    if slack and main.rigid is None:
        slack_ms, systematic_ms = 0.0, math.hypot(slack.systematic_ms, MISFIT_SHARE * slack_ms)
    else:
        friction_ms = friction_delay_ms(main.arm.state, main.best, main.tracks, main.weights)
    depths = np.concatenate([fit.tracks.depths for fit in fits], axis=-1)
    gains = np.concatenate([fit.gains for fit in fits], axis=-1)
    return WindowEvidence(
        support=np.array([_support(*d, lag_ms or 0) for d in zip(gains, depths, strict=True)]),
        witnesses=_witnesses(gains[WHOLE], depths[WHOLE]),
        corners=gains.shape[-1],
        since_ns=stop_ns + round(1e9 * tracks.frame_s[-1]),
        followed_arms=tuple(fit.arm.name for fit, own in weighed if own >= least_weight),
        lag_ms=lag_ms,
        command_advantage=command_advantage,
        novelty=float(np.average([_novelty(f) for f in fits], weights=np.add(arm_weights, 1e-6))),
        slack_ms=slack_ms,
        jitter_ms=tracks.jitter_ms,
        wander_ms=tracks.wander_ms,
        systematic_ms=systematic_ms,
        friction_ms=friction_ms,
    )


def _fit_arm(
    arm: MovingArm, learned: TrackModel | None, tracks: Tracks, plain: Floats, time_only: Floats
) -> ArmFit:
    """Choose an arm's model, unless one was learned.

    `plain` is the fit of that one, or else of the quiet model with rigid links.
    """
    gain = likelihood(plain[WHOLE], tracks.lengths) - time_only[WHOLE]
    weights = _weights(gain, tracks.lengths) + LEAST_WEIGHT
    if learned:
        gains = _fine_likelihood(plain, tracks)
        best = learned.at_best(gains[WHOLE], SKEWS_MS, tracks, weights)
        return ArmFit(arm, tracks, weights, None, best, gains - time_only[:, None])
    rigid, best = best_models(arm.state, tracks, weights, CANDIDATES_MS[(gain @ weights).argmax()])
    sums = plain if best is rigid and best.model.noise == QUIET else best.model.fit(tracks)
    gains = _fine_likelihood(sums, tracks) - time_only[:, None]
    return ArmFit(arm, tracks, weights, rigid, best, gains)


def _fine_likelihood(sums: Floats, tracks: Tracks) -> Floats:
    depths = zip(sums, tracks.depths, strict=True)
    return np.array([likelihood(*depth, FINE_PLACES) for depth in depths])


def _against_command(fit: ArmFit, rigid: Trial) -> tuple[float | None, float | None]:
    """The arm's lag, and how much better than its state its command explains the tracks."""
    if fit.arm.command_and_lag_ms is None:
        return None, None
    command, lag_ms = fit.arm.command_and_lag_ms
    leader = TrackModel(command, rigid.model.noise)
    trial = leader.trial(fit.tracks, fit.weights, rigid.skew_ms + lag_ms)
    return lag_ms, trial.score - fit.best.score


def _novelty(fit: ArmFit) -> float:
    """The share of the joints' velocity that is no linear function of their position.

    Periodic motion has none, and there a fit absorbs any skew.
    """
    skews_ms = fit.best.skew_ms + np.array([-VELOCITY_STEP_MS, VELOCITY_STEP_MS])
    ahead, behind = fit.best.model.rows(fit.tracks, skews_ms)
    position, step = (x - x.mean(axis=1, keepdims=True) for x in (ahead + behind, ahead - behind))
    gram, cross = position @ position.T, position @ step.T
    gram += (NOVELTY_RIDGE * np.trace(gram) + 1e-12) * np.eye(len(gram))
    return float(1 - (cross * np.linalg.solve(gram, cross)).sum() / ((step**2).sum() + 1e-12))


def _weights(gain: Floats, rows: NDArray[np.intp]) -> Floats:
    """Each track's weight. One whose fit overflowed, as on a garbage reading, has none."""
    return np.asarray(np.fmax(gain.max(axis=0) / rows - MIN_GAIN_NATS, 0).clip(max=FULL_GAIN_NATS))


def _support(gain: Floats, rows: NDArray[np.intp], lag_ms: float) -> Floats:
    """The tracks' summed, tempered log-likelihood of each skew, as [view, skew]."""
    weights = _weights(gain, rows)
    _, views = _beliefs(gain[:, weights > 0], lag_ms)
    support = np.log(views) @ weights[weights > 0]
    support = (support - support.max()) * _crowd_share(weights)
    return np.asarray(support.astype(np.float16), np.float64)  # As it will be stored.


def weights_at(fits: Sequence[ArmFit], skew_ms: float, lag_ms: float | None) -> list[Floats]:
    """For each arm, how much each track's log-likelihood adds to the support near that skew.

    `lag_ms` is given if a leader is in view.
    """
    gain = np.concatenate([fit.gains[WHOLE] for fit in fits], axis=-1)
    weights = _weights(gain, np.concatenate([fit.tracks.lengths for fit in fits]))
    own, views = _beliefs(gain, lag_ms or 0)
    shares = own / views[ALONE] if lag_ms is None else FOLLOWER_SHARE * own / views[WITH_LEADER]
    weights *= shares[np.abs(SKEWS_MS - skew_ms).argmin()] * _crowd_share(weights) / TEMPERATURE
    return np.split(weights, np.cumsum([len(fit.weights) for fit in fits[:-1]], dtype=int))


def _beliefs(gain: Floats, lag_ms: float) -> tuple[Floats, Floats]:
    """Each track's tempered likelihood as [skew, track], and in each view with outliers allowed."""
    own = np.exp((gain - gain.max(axis=0)) / TEMPERATURE, dtype=np.float32)
    belief = own + OUTLIER_SHARE * own.mean(axis=0)
    # A corner on the leader arm is ahead of the state, so it favours a skew that is one lag less.
    ahead = belief[np.searchsorted(SKEWS_MS + (SKEWS_MS[1] - SKEWS_MS[0]) / 2, SKEWS_MS - lag_ms)]
    return own, np.array([belief, FOLLOWER_SHARE * belief + (1 - FOLLOWER_SHARE) * ahead])


def _crowd_share(weights: Floats) -> float:
    return float(CROWD_SCALE / max(weights.sum(), 1) ** CROWD_POWER)


def _witnesses(gain: Floats, rows: NDArray[np.intp]) -> Floats:
    """At each candidate, how many tracks are clearly explained, and nowhere much better."""
    agrees = (gain > CLEAR_GAIN_NATS * rows) & (gain > gain.max(axis=0) - TEMPERATURE)
    edges = np.searchsorted(
        SKEWS_MS[:-1], CANDIDATES_MS - (CANDIDATES_MS[1] - CANDIDATES_MS[0]) / 2
    )
    return np.asarray(np.logical_or.reduceat(agrees, edges).sum(axis=1), np.float64)
