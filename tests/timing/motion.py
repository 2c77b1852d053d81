"""How the track simulator's operator moves, on a fine grid of time."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from tests.timing.geometry import NAMES

STEP_S = 0.004
REACH_RAD = np.array([0.4, 0.35, 0.35, 0.4, 0.45, 0.5, 0.5])


def wobble(rng, shape, width):
    noise = gaussian_filter1d(rng.normal(size=shape), width, axis=0, mode="wrap")
    return noise * np.sqrt(2 * np.sqrt(np.pi) * width)


def commanded(rng, grid_s, case, activity):
    """Reaches of least jerk with pauses between them, and a hand's tremor."""
    q = np.zeros((len(grid_s), len(NAMES)))
    if activity == "idle":
        return q + 0.3 * case.count_rad * wobble(rng, q.shape, 5)
    if activity == "wipes":
        phase = 2 * np.pi * rng.uniform(0.7, 2) * grid_s + 0.2 * wobble(rng, len(grid_s), 300)
        q += np.sin(phase[:, None] + rng.normal(0, 0.4, 7)) * rng.normal(0, 0.25, 7) * REACH_RAD
    else:
        for group in (slice(0, 3), slice(3, 6), slice(6, 7)):
            q[:, group] = _reaches(rng, grid_s, REACH_RAD[group], case.pace, activity == "checks")
    return q + case.tremor_rad * wobble(rng, q.shape, 0.07 / STEP_S)


def _reaches(rng, grid_s, reach, pace, is_check):
    count = int((grid_s[-1] - grid_s[0]) * pace / 0.7) + 2
    moving_s = rng.uniform(0.7, 2.2, count) / pace
    resting_s = rng.exponential(0.3, count) / pace
    goals = rng.uniform(-1, 1, (count + 1, len(reach))) * reach
    if is_check:  # To and fro, twice slowly and twice quickly.
        is_slow = (np.arange(count) + rng.integers(4)) % 4 < 2
        moving_s = np.where(is_slow, 1.7, 0.6) * rng.uniform(0.8, 1.2, count) / pace
        turns = np.cumsum(rng.random(goals.shape) < 0.8, axis=0)
        goals = (-1) ** turns * (0.3 * reach + 0.7 * np.abs(goals))
    starts_s = grid_s[0] + np.concatenate([[0], np.cumsum(moving_s + resting_s)])
    move = np.searchsorted(starts_s, grid_s, "right") - 1
    x = np.minimum((grid_s - starts_s[move]) / moving_s[move], 1)[:, None]
    return goals[move] + (goals[move + 1] - goals[move]) * x**3 * (10 - 15 * x + 6 * x**2)


def sampled(grid_s, q, time_s):
    return np.stack([np.interp(time_s, grid_s, joint) for joint in q.T], axis=-1)


def spring_poles(hz):
    turn = 2 * np.pi * hz * STEP_S
    decay = np.exp(-0.1 * turn)
    return [1, -2 * decay * np.cos(turn), decay**2]


def swung(q, hz):
    return q - lfilter(
        [1], spring_poles(hz), np.diff(q, 2, axis=0, prepend=q[:1], append=q[-1:]), axis=0
    )
