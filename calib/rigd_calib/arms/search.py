"""Finds a start for an arm's fit, even if its zeros or directions are far from its model's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

import numpy as np

from rigd_calib import Array
from rigd_calib.arms.loop import Loop, Sightings, first_guess, fit
from rigd_calib.geometry import distance_mm

POSES = 14
RANDOM_STARTS = 10
MOST_STARTS = 100
TRIAL_STEPS = 6
PROMISING = 2
CLEARLY_BETTER = 0.6
# A loop that closes this well needs no further search: from any start, and from the model's own.
CLOSED_M = 0.004
AS_MODELLED_M = 0.01
ODD_MM_PER_RAD = 50  # A mount this long is as unlikely as a zero that is a radian off.


def search(loop: Loop, seen: Sightings, free: Sequence[int]) -> Loop:
    """The best of many starts, tried on the slowest poses, where a delay matters least."""
    few = seen.rows(np.argsort(seen.speed)[:POSES])
    unscaled = [parameter for parameter in free if parameter < loop.scale_parameter(0)]

    def tried(start: Loop, to_beat_m: float) -> tuple[Loop, float]:
        trial = fit(first_guess(start, few), few, unscaled, slack=0, most_steps=TRIAL_STEPS)
        if _miss_m(trial, few) < PROMISING * max(to_beat_m, AS_MODELLED_M):
            trial = fit(trial, few, free, slack=0)
        return trial, _miss_m(trial, few)

    best, least_m = loop, np.inf
    for start in islice(_starts(loop), MOST_STARTS):
        trial, miss_m = tried(start, least_m)
        # Starts come likeliest first, and a flat arm has a mirror image that fits nearly as well.
        if miss_m < CLEARLY_BETTER * least_m:
            best, least_m = trial, miss_m
        if least_m < (AS_MODELLED_M if start is loop else CLOSED_M):
            break
    for end, inner in ((-1, -2), (0, 1)) if loop.inner_joints else ():
        flipped, miss_m = tried(_flipped(best, end, inner), least_m)
        if CLEARLY_BETTER * miss_m < least_m and _unlikeliness(flipped) < _unlikeliness(best):
            best = flipped
    return best


def _miss_m(loop: Loop, seen: Sightings) -> float:
    return float(np.quantile(loop.misses_m(seen), 0.75))


def _flipped(loop: Loop, end: int, inner: int) -> Loop:
    """The loop with an end joint reversed and its neighbour turned by half, which fits alike."""
    offsets, scales = loop.offsets.copy(), loop.scales.copy()
    offsets[inner] += np.pi
    scales[end] *= -1
    return replace(loop, offsets=offsets, scales=scales)


def _unlikeliness(loop: Loop) -> float:
    return float(np.abs(wrapped(loop.offsets)).sum() + distance_mm(loop.mount) / ODD_MM_PER_RAD)


def wrapped(angle: Array) -> Array:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _starts(loop: Loop) -> Iterator[Loop]:
    """The model's own zeros and directions, then other zeros, then joints that count backwards."""
    yield loop
    if loop.kinematics is None:
        return
    random = np.random.default_rng(0)
    turning = np.array([joint.type == "revolute" for joint in loop.kinematics.joints])
    turning[[0, -1]] = False

    def other_zeros() -> Array:
        return np.where(turning, random.uniform(-np.pi, np.pi, len(turning)), 0)

    for _ in range(RANDOM_STARTS):
        yield replace(loop, offsets=other_zeros())
    directions = sorted(product((1, -1), repeat=len(turning)), key=sum, reverse=True)[1:]
    for signs in directions:
        yield replace(loop, scales=loop.scales * signs)
    for signs in directions:
        yield replace(loop, scales=loop.scales * signs, offsets=other_zeros())
