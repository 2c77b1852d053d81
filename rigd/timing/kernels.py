"""The compiled inner loops of the skew fit. docs/skew.md derives the model."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rigd.timing.smoothing import GRID_S, Floats

OFFSET_VARIANCE_RAD2 = 10.0  # Large, since where a corner starts is free.
NEIGHBOURS = 6  # Candidates in one interpolation. A higher degree would ring.
LEAST_SPREAD_SHARE = 0.2  # Of its neighbours', since a polynomial can dip below zero.
ROUNDING = 1e-9  # Keeps the determinant of a perfectly straight track above zero.
SPEED_ROWS = 2  # To each side, for a joint's speed. Over fewer, it is mostly encoder noise.


@njit(cache=True, fastmath=True, error_model="numpy")
def residuals(
    joints: Floats, time_s: Floats, noise: Floats, xy: Floats, lengths: NDArray[np.intp]
) -> Floats:
    """The residual sums of each track, fitted as some smooth function of the joints.

    `joints` is [candidate, joint, row] and `xy` is [row, axis, track]. `noise` holds the five
    sizes of `Noise`. `lengths` is [depth, track]: how many rows count, rising with depth. The
    result is [depth, candidate, sum, track], with the sums of `_sum_up`.
    """
    rows, _, tracks = xy.shape
    result = np.zeros((len(lengths), len(joints), 4, tracks))
    work = np.empty((rows, rows + 2 * tracks))
    flat = xy.reshape(rows, 2 * tracks)
    for candidate in range(len(joints)):
        covariance(joints[candidate], time_s, noise, work)
        for row in range(rows):
            right = work[row, rows:]
            for k in range(2 * tracks):
                right[k] = flat[row, k]
        _whiten(work)
        _sum_up(work, lengths, result[:, candidate])
    return result


@njit(cache=True, fastmath=True, error_model="numpy")
def covariance(joints: Floats, time_s: Floats, noise: Floats, work: Floats) -> None:
    """Fill the square on the left of `work` with the covariance between the rows."""
    white, jitter_s, walk, slide, bend2 = noise[0], noise[1], noise[2], noise[3], noise[4] ** 2
    rows = len(time_s)
    walked = 0.0
    for i in range(rows):
        before, after = max(i - 1, 0), min(i + 1, rows - 1)
        speed2 = 0.0
        out = work[i, :rows]
        out[:] = 0.0
        for joint in range(len(joints)):
            q = joints[joint]
            here = q[i]
            speed2 += ((q[after] - q[before]) / (time_s[after] - time_s[before])) ** 2
            for j in range(rows):
                out[j] += (q[j] - here) ** 2
        walked += abs(time_s[i] - time_s[before]) * (walk**2 + slide**2 * speed2)
        for j in range(rows):
            out[j] = bend2**2 / 2 / (bend2 + out[j]) + OFFSET_VARIANCE_RAD2 + walked
        out[i] += white**2 + jitter_s**2 * speed2


@njit(cache=True, fastmath=True, error_model="numpy")
def _whiten(work: Floats) -> None:
    """Cholesky by rows: [K | Y] becomes [U | Z], where K = U'U and U'Z = Y.

    Only the upper triangle of K is read. Four rows go in each pass, since memory is the limit.
    """
    for i in range(len(work)):
        row = work[i, i:]
        for j in range(0, i - 3, 4):
            a, b, c, d = work[j, i:], work[j + 1, i:], work[j + 2, i:], work[j + 3, i:]
            wa, wb, wc, wd = a[0], b[0], c[0], d[0]
            for k in range(len(row)):
                row[k] -= wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k]
        for j in range(i - i % 4, i):
            a = work[j, i:]
            wa = a[0]
            for k in range(len(row)):
                row[k] -= wa * a[k]
        scale = 1 / np.sqrt(max(row[0], 1e-16))
        for k in range(len(row)):
            row[k] *= scale


@njit(cache=True, fastmath=True, error_model="numpy")
def _sum_up(work: Floats, lengths: NDArray[np.intp], result: Floats) -> None:
    """The whitened xx, yy and xy, and the log-determinant. The first row only sets the offset."""
    rows, tracks = len(work), lengths.shape[1]
    xx, yy, cross = np.zeros((3, rows, tracks))
    log_det = np.zeros(rows)
    for i in range(1, rows):
        log_det[i] = log_det[i - 1] + 2 * np.log(work[i, i])
        x, y = work[i, rows : rows + tracks], work[i, rows + tracks :]
        for k in range(tracks):
            xx[i, k] = xx[i - 1, k] + x[k] * x[k]
            yy[i, k] = yy[i - 1, k] + y[k] * y[k]
            cross[i, k] = cross[i - 1, k] + x[k] * y[k]
    for depth in range(len(lengths)):
        for k in range(tracks):
            n = lengths[depth, k] - 1
            result[depth, 0, k], result[depth, 1, k] = xx[n, k], yy[n, k]
            result[depth, 2, k], result[depth, 3, k] = cross[n, k], log_det[n]


@njit(cache=True, fastmath=True, error_model="numpy")
def likelihoods(sums: Floats, rows: NDArray[np.intp], places: Floats) -> Floats:
    """From `sums[candidate, sum, track]` to log-likelihoods as [place, track].

    `places` are fractional candidate numbers. A likelihood peaks sharply, but the sums are nearly
    polynomials in skew, so it is they that are interpolated, by Lagrange's formula.
    """
    count, _, tracks = sums.shape
    nodes = min(NEIGHBOURS, count)
    flat = sums.reshape(count, 4 * tracks)
    here = np.empty(4 * tracks)
    spreads = np.empty((count + 1, tracks))
    for candidate in range(count + 1):
        _spread(flat[min(candidate, count - 1)], spreads[candidate])
    result = np.empty((len(places), tracks))
    for index, place in enumerate(places):
        below = int(place)
        first = min(max(below - nodes // 2 + 1, 0), count - nodes)
        here[:] = 0.0
        for node in range(first, first + nodes):
            weight = 1.0
            for other in range(first, first + nodes):
                weight *= (place - other) / (node - other) if other != node else 1.0
            for k in range(4 * tracks):
                here[k] += weight * flat[node, k]
        out = result[index]
        _spread(here, out)
        for k in range(tracks):
            least = LEAST_SPREAD_SHARE * min(spreads[below, k], spreads[below + 1, k])
            out[k] = -(rows[k] - 1) / 2 * np.log(max(out[k], least)) - here[3 * tracks + k]
    return result


@njit(cache=True, fastmath=True, error_model="numpy")
def _spread(sums: Floats, out: Floats) -> None:
    """The determinant of each track's 2x2 scale, which is fitted."""
    tracks = len(out)
    for k in range(tracks):
        xx, yy, cross = sums[k], sums[tracks + k], sums[2 * tracks + k]
        out[k] = xx * yy - cross**2 + ROUNDING * (1 + (xx + yy) ** 2)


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
def with_slack(position: Floats, sizes: Floats, shape: Floats) -> Floats:
    """Where links are whose motors follow `position[row, joint]`.

    `sizes` is [kind, joint]: play, friction and flex. Each may be negative, so that noise about
    zero biases nothing. `shape` holds friction's knee, and the swing's frequency and damping.
    """
    knee_rad_s, turn, damping = shape[0], 2 * np.pi * shape[1] * GRID_S, shape[2]
    grip = GRID_S / (GRID_S + shape[3])
    decay = np.exp(-damping * turn)
    first, second = 2 * decay * np.cos(turn), -(decay**2)
    rows, joints = position.shape
    link, loose = np.empty((rows, joints)), np.empty(rows)
    for joint in range(joints):
        q, play_rad, friction_rad = position[:, joint], sizes[0, joint], sizes[1, joint]
        slipped = 0.0
        for row in range(rows):
            slipped += q[row] - q[max(row - 1, 0)]
            slipped = min(max(slipped, -abs(play_rad)), abs(play_rad))
            loose[row] = q[row] - np.sign(play_rad) * slipped
        gain = sizes[2, joint] * (1 - first - second) / GRID_S**2
        bend, last, held = 0.0, 0.0, 0.0
        for row in range(rows):
            if row >= 2:
                push = gain * (loose[row] - 2 * loose[row - 1] + loose[row - 2])
                bend, last = first * bend + second * last - push, bend
            if friction_rad:
                before, after = max(row - SPEED_ROWS, 0), min(row + SPEED_ROWS, rows - 1)
                speed = (q[after] - q[before]) / (GRID_S * (after - before))
                held += grip * (friction_rad * np.tanh(speed / knee_rad_s) - held)
            link[row, joint] = loose[row] + bend - held
    return link
