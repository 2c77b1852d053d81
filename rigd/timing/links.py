"""Where an arm's links are, given what its encoders read."""

import numpy as np
from numba import njit

from rigd.timing.smoothing import GRID_S, Floats

DAMPING = 0.15


@njit(cache=True, fastmath=True, error_model="numpy")
def behind_play(position: Floats, play: float) -> Floats:
    """Where links are that follow `position[row, joint]` only once it is `play` away."""
    link = position.copy()
    for row in range(1, len(link)):
        for joint in range(link.shape[1]):
            motor = position[row, joint]
            link[row, joint] = min(max(link[row - 1, joint], motor - play), motor + play)
    return link


@njit(cache=True, fastmath=True, error_model="numpy")
def sample(position: Floats, places: Floats, frames_per_row: int) -> Floats:
    """Read `position[place, joint]` at fractional `places[candidate, frame]`, holding its ends.

    Frames are averaged into rows as the tracks were. The result is [candidate, joint, row].
    """
    candidates, frames = places.shape
    last = len(position) - 1
    result = np.zeros((candidates, position.shape[1], -(-frames // frames_per_row)))
    for candidate in range(candidates):
        for frame in range(frames):
            row = frame // frames_per_row
            share = 1 / min(frames_per_row, frames - row * frames_per_row)
            place = min(max(places[candidate, frame], 0.0), last)
            before = min(int(place), last - 1)
            for joint in range(position.shape[1]):
                low, high = position[before, joint], position[before + 1, joint]
                result[candidate, joint, row] += share * (low + (place - before) * (high - low))
    return result


@njit(cache=True, fastmath=True, error_model="numpy")
def on_springs(position: Floats, hz: float) -> Floats:
    """Where links are that swing about `position[row, joint]`, at this frequency."""
    link = position.copy()
    turn = 2 * np.pi * hz * GRID_S
    decay = np.exp(-DAMPING * turn)
    first, second = 2 * decay * np.cos(turn), -(decay**2)
    for joint in range(link.shape[1]):
        q, bend, before = position[:, joint], 0.0, 0.0
        for row in range(2, len(link)):
            push = decay * (q[row] - 2 * q[row - 1] + q[row - 2])
            bend, before = first * bend + second * before - push, bend
            link[row, joint] += bend
    return link
