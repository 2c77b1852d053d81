"""Smooth, endless motion through waypoints, which can be evaluated at any time in any order."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rigd_drivers.sim.kinematics import Array, Vector
from rigd_drivers.sim.ticks import seeded_random

UNEVENNESS = 0.22  # How far a move may start from its beat, in beats.


class Waypoint(NamedTuple):
    """Where a move ends, and when each channel starts and stops, as shares of the move's time.

    A stop may pass 1, by up to a third: the move then flows into the next.
    """

    values: Vector
    starts: Vector
    stops: Vector


def ease(share: Array) -> Array:
    """The minimum-jerk profile of a human reach."""
    s = np.minimum(np.maximum(share, 0.0), 1.0)
    eased: Array = s * s * s * (10 + s * (6 * s - 15))
    return eased


class Moves:
    """A motion with one move to each beat, and uneven starts."""

    def __init__(self, key: object, beat_s: float, waypoint: Callable[[int], Waypoint]) -> None:
        self._key = key
        self._beat_s = beat_s
        self._waypoint = functools.lru_cache(maxsize=16)(waypoint)
        self._around = functools.lru_cache(maxsize=4)(self._gather)

    def at(self, time_s: float) -> Array:
        beats = time_s / self._beat_s
        before, changes, starts, lengths = self._around(math.floor(beats))
        values: Array = before + (changes * ease((beats - starts) / lengths)).sum(axis=0)
        return values

    def _gather(self, beat: int) -> tuple[Array, Array, Array, Array]:
        """The moves that can be under way during a beat."""
        waypoints = [self._waypoint(move) for move in range(beat - 3, beat + 2)]
        values, starts, stops = (np.array(column) for column in zip(*waypoints, strict=True))
        edges = np.array([[self._start(move)] for move in range(beat - 2, beat + 3)])
        spans = np.diff(edges, axis=0)
        lengths = (stops - starts)[1:] * spans
        return values[0], np.diff(values, axis=0), edges[:-1] + starts[1:] * spans, lengths

    def _start(self, move: int) -> float:
        return move + seeded_random(self._key, "start", move).uniform(-UNEVENNESS, UNEVENNESS)
