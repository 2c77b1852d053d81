"""The kernels in plain numpy, written from the model in docs/skew.md."""

import numpy as np

from rigd.timing.kernels import OFFSET_VARIANCE_RAD2, ROUNDING


def covariance(q, time_s, noise):
    white, jitter_s, walk, slide, bend = noise
    row = np.arange(len(time_s))
    before, after = np.maximum(row - 1, 0), np.minimum(row + 1, row[-1])
    speed2 = (((q[:, after] - q[:, before]) / (time_s[after] - time_s[before])) ** 2).sum(axis=0)
    walked = np.cumsum(np.abs(time_s - time_s[before]) * (walk**2 + slide**2 * speed2))
    distance2 = ((q[:, :, None] - q[:, None]) ** 2).sum(axis=0)
    path = bend**2 / 2 / (1 + distance2 / bend**2)
    errors = np.minimum.outer(walked, walked) + np.diag(white**2 + jitter_s**2 * speed2)
    return OFFSET_VARIANCE_RAD2 + path + errors


def log_likelihoods(joints, time_s, noise, xy, depths):
    """As [depth, candidate, track]."""
    row = np.arange(len(time_s))[:, None]
    result = []
    for q in joints:
        factor = np.linalg.cholesky(covariance(q, time_s, noise))
        white = np.linalg.solve(factor, xy.reshape(len(xy), -1)).reshape(xy.shape)
        fits = []
        for lengths in depths:
            counts = (row > 0) & (row < lengths)
            scatter = np.einsum("rt,rat,rbt->tab", counts, white, white)
            size = np.trace(scatter, axis1=1, axis2=2)
            spread = np.linalg.det(scatter) + ROUNDING * (1 + size**2)
            fits.append(-(lengths - 1) / 2 * np.log(spread) - 2 * np.log(np.diag(factor)) @ counts)
        result.append(fits)
    return np.swapaxes(result, 0, 1)


def problem(seed, candidates=51, rows=45, tracks=60):
    """Arguments of the size that one window has."""
    rng = np.random.default_rng(seed)
    time_s = -np.cumsum(rng.uniform(0.05, 0.08, rows))
    rate, phase = rng.uniform(0.5, 4, (2, 7, 1))
    joints = 0.3 * np.sin(rate * (time_s - 0.017 * np.arange(candidates)[:, None, None]) + phase)
    xy = np.einsum("jr,jat->rat", joints[candidates // 2], rng.normal(0, 100, (7, 2, tracks)))
    xy += rng.normal(0, 0.1, xy.shape)
    lengths = rng.integers(10, rows + 1, tracks)
    noise = np.array([6e-4, 0.0015, 0.0012, 0.005, 4.0])
    xy = np.ascontiguousarray(xy - xy[0])
    return joints, time_s, noise, xy, np.stack([lengths, np.minimum(lengths, rows // 2)])
