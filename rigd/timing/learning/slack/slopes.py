"""How a window's log-likelihood changes with small changes to its links and its tracks."""

import numpy as np
from scipy.linalg import solve_triangular

from rigd.timing.kernels import ROUNDING, covariance
from rigd.timing.model import Noise
from rigd.timing.smoothing import Floats
from rigd.timing.tracks import Tracks


def slopes(
    joints: Floats, noise: Noise, tracks: Tracks, weights: Floats, moves: Floats, shift: Floats
) -> tuple[Floats, Floats]:
    """The gradient of the tracks' weighted log-likelihood, and its Gauss-Newton curvature.

    `joints` is [joint, row]. Each unknown moves them by its part of `moves[unknown, joint, row]`.
    One more, the last, takes `shift` from the tracks.
    """
    rows = len(tracks.row_s)
    upper = np.empty((rows, rows))
    covariance(joints, tracks.row_s, np.array(noise, float), upper)
    whiten = solve_triangular(np.linalg.cholesky(upper.T), np.eye(rows), lower=True)
    counts = (np.arange(rows)[:, None] < tracks.lengths) & (np.arange(rows)[:, None] > 0)

    def whitened(values: Floats) -> Floats:
        return np.asarray((whiten @ values.reshape(rows, -1)).reshape(values.shape))

    # Each track's two axes are mixed and scaled, so that its errors have the size of its weight.
    errors = whitened(tracks.xy) * counts[:, None]
    scatter = np.einsum("rat,rbt->tab", errors, errors) / (tracks.lengths - 1)[:, None, None]
    scatter += ROUNDING * np.trace(scatter, axis1=1, axis2=2)[:, None, None] * np.eye(2)
    mix = np.linalg.inv(np.linalg.cholesky(scatter)) * np.sqrt(weights)[:, None, None]
    errors, shift = (np.einsum("tab,rbt->rat", mix, v).reshape(rows, -1) for v in (errors, shift))

    apart = joints[:, :, None] - joints[:, None]
    bend2 = noise.bend_rad**2
    pulls = -(bend2**2) * apart / (bend2 + (apart**2).sum(axis=0)) ** 2  # Of the covariance.
    jacobians = (pulls @ (whiten.T @ errors)).transpose(1, 0, 2)  # [row, joint, coordinate]
    effects = np.concatenate([moves.transpose(2, 0, 1) @ jacobians, shift[:, None]], axis=1)
    effects = whitened(effects) * np.tile(counts, 2)[:, None]
    flat = effects.transpose(1, 0, 2).reshape(effects.shape[1], -1)
    gradient = flat @ errors.ravel()
    # Wilder joints can fit anything, and the determinant charges for that.
    precision = whiten.T @ (whiten * (counts @ weights)[:, None])
    gradient[:-1] -= 2 * np.einsum("ujr,jr->u", moves, (precision * pulls).sum(axis=2))
    return gradient, flat @ flat.T
