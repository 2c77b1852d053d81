"""The inner loops."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rigd.timing.smoothing import Floats


@njit(cache=True, fastmath=True, error_model="numpy")
def likelihoods(joints: Floats, noise: Floats, xy: Floats, lengths: NDArray[np.intp]) -> Floats:
    """Log-likelihood of each track [row, 2 * track], given joints[candidate, row, joint]."""
    rows, tracks = len(noise), len(lengths)
    result = np.empty((len(joints), tracks))
    factor = np.zeros((rows, rows))
    for candidate in range(len(joints)):
        q = joints[candidate]
        white = xy.copy()
        log_det = np.zeros(rows)
        for i in range(rows):
            for j in range(i + 1):
                distance = 0.0
                for k in range(q.shape[1]):
                    distance += (q[i, k] - q[j, k]) ** 2
                value = 9 / (1 + distance / 18) + noise[i, j]
                for k in range(j):
                    value -= factor[i, k] * factor[j, k]
                factor[i, j] = value / factor[j, j] if j < i else np.sqrt(max(value, 1e-14))
            for j in range(i):
                weight = factor[i, j]
                for k in range(2 * tracks):
                    white[i, k] -= weight * white[j, k]
            white[i] /= factor[i, i]
            if i:
                log_det[i] = log_det[i - 1] + np.log(factor[i, i])
        for k in range(tracks):
            xx, yy, cross = 1e-9, 1e-9, 0.0
            for i in range(1, lengths[k]):
                x, y = white[i, 2 * k], white[i, 2 * k + 1]
                xx, yy, cross = xx + x * x, yy + y * y, cross + x * y
            spread = np.log(max(xx * yy - cross**2, 1e-30))
            result[candidate, k] = -(lengths[k] - 1) / 2 * spread - 2 * log_det[lengths[k] - 1]
    return result
