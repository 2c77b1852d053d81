"""Scores each candidate skew on one stretch of frames."""

from collections.abc import Mapping

import numpy as np

from rigd.timing.frames import Stretch
from rigd.timing.kernels import likelihoods
from rigd.timing.smoothing import Path
from rigd.timing.window import SKEWS_MS, Window

CANDIDATES_MS = np.linspace(SKEWS_MS[0], SKEWS_MS[-1], 52)
MIN_FRAMES = 15
MOVING_RAD = 0.03


def match(camera: str, stretch: Stretch, states: Mapping[str, Path]) -> Window:
    """`states` are timed from the stretch's stop."""
    moving = {arm: p for arm, p in states.items() if np.ptp(p.position, axis=0).max() > MOVING_RAD}
    facts = (camera, stretch.start_ns, stretch.stop_ns, tuple(states), tuple(moving))
    time_s = (stretch.time_ns - stretch.stop_ns) / 1e9
    covered = np.full(len(time_s), bool(moving))
    for path in moving.values():
        covered &= (time_s - 0.6 >= path.start_s) & (time_s + 0.1 <= path.stop_s)
    rows = np.flatnonzero(covered)[::-1]
    if len(rows) < MIN_FRAMES:
        return Window(*facts)
    xy, lengths = stretch.tracks(rows)
    keep = (lengths >= MIN_FRAMES) & (np.ptp(xy, axis=0).max(axis=1) > 2)
    if not keep.any():
        return Window(*facts)
    flat, lengths, time_s = xy[:, keep].reshape(len(rows), -1).copy(), lengths[keep], time_s[rows]
    age = time_s[0] - time_s
    noise = 100 + 0.002**2 * (np.eye(len(rows)) + 30 * np.minimum.outer(age, age))
    early = np.minimum.outer(age, age)
    wander = early**2 * (3 * np.maximum.outer(age, age) - early) / 6 + np.outer(age, age)
    nowhere = np.zeros((1, len(rows), 1))
    null = np.max([likelihoods(nowhere, noise + a * wander, flat, lengths) for a in (0.1, 1)], 0)
    shifted_s = time_s - CANDIDATES_MS[:, None] / 1e3
    fits = np.array([likelihoods(p.at(shifted_s), noise, flat, lengths) for p in moving.values()])
    gains = fits.max(axis=0) - null
    weights = np.clip(gains.max(axis=0) / lengths - 0.05, 0, 1)
    if weights.sum() < 1:
        return Window(*facts)
    coarse = np.logaddexp((gains - gains.max(axis=0)) / 6, -4) @ weights / np.sqrt(weights.sum())
    near = np.exp(-(((SKEWS_MS[:, None] - CANDIDATES_MS) / 14) ** 2) / 2)
    votes = np.bincount(fits.max(axis=1).argmax(axis=0), weights, len(moving))
    followed = tuple(arm for arm, v in zip(moving, votes, strict=True) if v > 0.2 * votes.sum())
    return Window(*facts, followed, near @ coarse / near.sum(axis=1))
