"""Finds the point on a moving body that best explains each piece, and what is left over."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from rigd.timing.rig.learned import CameraModel
from rigd.timing.rig.links import Bodies
from rigd.timing.rig.pieces import Pieces
from rigd.timing.smoothing import Floats

# Links ring and trackers drift, so residuals pass through a band. They are smoothed, and then
# taken against a running mean. These are the smoothing's gain, and the mean's gain and memory.
BAND = np.array([0.35, 0.15, 0.95])
NOISE_PX = 0.05  # Of a good corner. It sets how much the prior on depth weighs.
LINK_DEPTH_M = 0.1  # How far a corner on a link may be from that link's line.
WORLD_NEARNESS, WORLD_NEARNESS_ERROR = 3.0, 10.0  # For what a wrist camera sees, in 1/m.
HAND_M = 0.15  # The last link is taken to go on this far.
NEAREST = 0.05  # Of its depth in the middle frame. It keeps a wild point off the lens.
STEPS = 2  # A point's residuals are nearly linear in its three numbers.


@dataclass(frozen=True)
class PointFits:
    """Each piece's point, as a ray in the piece's middle frame and an inverse depth."""

    points: Floats  # [piece, (x / z, y / z, 1 / z)]
    residuals_px: Floats  # [piece, frame, axis], with drift taken out, and zero past the count.

    def scatter_px(self, pieces: Pieces) -> Floats:
        return np.asarray(
            np.sqrt((self.residuals_px**2).sum(axis=(1, 2)) / (2 * pieces.counts - 3))
        )


def exposure_s(camera: CameraModel, pieces: Pieces, skew_ms: ArrayLike) -> Floats:
    """When each corner was really seen, by the joints' clock. `skew_ms` may be one a piece."""
    height = camera.lens.size[1]
    rows = (pieces.xy[..., 1] + 0.5) / height - 0.5
    return np.asarray(
        pieces.time_s + (camera.readout_ms * rows - np.reshape(skew_ms, (-1, 1))) / 1e3
    )


def fit_points(
    camera: CameraModel,
    bodies: Bodies,
    pieces: Pieces,
    on: NDArray[np.intp],
    skew_ms: ArrayLike,
    priors: Floats,
) -> PointFits:
    """Fit each piece as a point of the body that it is `on`, with `priors` from `depth_priors`."""
    lens = camera.lens
    return PointFits(
        *_fit_points(
            np.ascontiguousarray(bodies.camera_from_body),
            np.ascontiguousarray(on, np.intp),
            bodies.places(exposure_s(camera, pieces, skew_ms)),
            np.ascontiguousarray(pieces.xy),
            np.ascontiguousarray(pieces.counts, np.intp),
            np.array([lens.focal_px, *lens.centre_px, *lens.distortion], float),
            np.ascontiguousarray(priors),
            BAND,
        )
    )


def depth_priors(
    camera: CameraModel, bodies: Bodies, pieces: Pieces, skew_ms: ArrayLike
) -> tuple[Floats, Floats]:
    """What to expect of each piece if it is on each body.

    That is [body, piece, (inverse depth, its error)], and its ray's distance from the link in m.
    """
    if bodies.is_world:
        priors = np.tile([WORLD_NEARNESS, WORLD_NEARNESS_ERROR], (1, len(pieces), 1))
        return priors, np.zeros((1, len(pieces)))
    middle = np.arange(len(pieces)), pieces.counts // 2
    rows = bodies.places(pieces.time_s[middle] - np.asarray(skew_ms) / 1e3).astype(np.intp)
    starts = bodies.camera_from_body[rows.clip(0, len(bodies.camera_from_body) - 1), :, :, 3]
    ends = np.concatenate([starts[:, 1:], starts[:, -1:]], axis=1)
    ray = np.ones((len(pieces), 1, 3))
    ray[:, 0, :2] = (pieces.xy[middle] - camera.lens.centre_px) / camera.lens.focal_px
    ray /= np.linalg.norm(ray, axis=2, keepdims=True)
    off, along = np.cross(starts, ray), np.cross(ends - starts, ray)
    share = (-(off * along).sum(axis=2) / ((along**2).sum(axis=2) + 1e-9)).clip(0, 1)[..., None]
    nearness = 1 / np.maximum((starts + share * (ends - starts))[..., 2], LINK_DEPTH_M)
    distance_m = np.linalg.norm(off + share * along, axis=2)
    distance_m[:, -1] = np.maximum(distance_m[:, -1] - HAND_M, 0)
    return np.stack([nearness.T, LINK_DEPTH_M * nearness.T**2], axis=-1), distance_m.T


def drift_filter(frames: int) -> Floats:
    """The matrix that passes a piece's residuals through BAND, as `_fit_points` does."""
    smoothing, gain, memory = BAND
    lags = np.subtract.outer(np.arange(frames), np.arange(frames))
    low = np.tril(smoothing * (1 - smoothing) ** np.abs(lags))
    mean = np.tril(memory * gain * (memory * (1 - gain)) ** np.abs(lags - 1), -1)
    return np.asarray(low - mean @ low)


@njit(cache=True, fastmath=True, error_model="numpy")
def _fit_points(
    poses: Floats,
    on: NDArray[np.intp],
    places: Floats,
    xy: Floats,
    counts: NDArray[np.intp],
    lens: Floats,
    priors: Floats,
    band: Floats,
) -> tuple[Floats, Floats]:
    """Gauss-Newton on each piece's three numbers. The last pass only gives the residuals."""
    focal, k1, k2 = lens[0], lens[3], lens[4]
    points, residuals = np.empty((len(counts), 3)), np.zeros(xy.shape)
    moves, terms, means = np.empty((xy.shape[1], 3, 4)), np.empty((2, 4)), np.empty((2, 2, 4))
    sums = np.empty((3, 4))
    for piece in range(len(counts)):
        count, middle = counts[piece], counts[piece] // 2
        _moves_from_middle(poses, on[piece], places[piece], count, moves)
        a, b = (xy[piece, middle, 0] - lens[1]) / focal, (xy[piece, middle, 1] - lens[2]) / focal
        near, weight = priors[piece, 0], (NOISE_PX / priors[piece, 1]) ** 2
        for step in range(STEPS + 1):
            sums[:] = 0.0
            means[:] = 0.0
            for frame in range(count):
                m = moves[frame]
                z = 1 / max(m[2, 0] * a + m[2, 1] * b + m[2, 2] + m[2, 3] * near, NEAREST)
                u = (m[0, 0] * a + m[0, 1] * b + m[0, 2] + m[0, 3] * near) * z
                v = (m[1, 0] * a + m[1, 1] * b + m[1, 2] + m[1, 3] * near) * z
                r2 = min(u * u + v * v, 4.0)
                gain = focal * (1 + r2 * (k1 + r2 * k2))
                for axis in range(2):
                    w = v if axis else u
                    terms[axis, 0] = gain * z * (m[axis, 0] - w * m[2, 0])
                    terms[axis, 1] = gain * z * (m[axis, 1] - w * m[2, 1])
                    terms[axis, 2] = gain * z * (m[axis, 3] - w * m[2, 3])
                    terms[axis, 3] = gain * w + lens[1 + axis] - xy[piece, frame, axis]
                    for k in range(4):
                        low, mean = means[0, axis, k], means[1, axis, k]
                        means[0, axis, k] = low = low + band[0] * (terms[axis, k] - low)
                        terms[axis, k] = low - mean
                        means[1, axis, k] = band[2] * (mean + band[1] * (low - mean))
                    residuals[piece, frame, axis] = terms[axis, 3]
                    for i in range(3):
                        for k in range(4):
                            sums[i, k] += terms[axis, i] * terms[axis, k]
            if step < STEPS:
                sums[2, 2] += weight
                sums[2, 3] += weight * (near - priors[piece, 0])
                a, b, near = _stepped(sums, a, b, near)
        points[piece, 0], points[piece, 1], points[piece, 2] = a, b, near
    return points, residuals


@njit(cache=True, fastmath=True, error_model="numpy")
def _moves_from_middle(poses: Floats, body: int, places: Floats, count: int, out: Floats) -> None:
    """Fill `out` with the transform from the camera at the middle frame to that at each frame."""
    for frame in range(count):
        place = min(max(places[frame], 0.0), len(poses) - 1.0)
        row = min(int(place), len(poses) - 2)
        for i in range(3):
            for j in range(4):
                low = poses[row, body, i, j]
                out[frame, i, j] = low + (place - row) * (poses[row + 1, body, i, j] - low)
    m = out[count // 2].copy()
    for frame in range(count):
        for i in range(3):
            x, y, z = out[frame, i, 0], out[frame, i, 1], out[frame, i, 2]
            for j in range(3):
                out[frame, i, j] = x * m[j, 0] + y * m[j, 1] + z * m[j, 2]
                out[frame, i, 3] -= out[frame, i, j] * m[j, 3]


@njit(cache=True, fastmath=True, error_model="numpy")
def _stepped(s: Floats, a: float, b: float, near: float) -> tuple[float, float, float]:
    """Solve the normal equations [matrix | gradient] by elimination. No point goes behind."""
    p, q = s[0, 1] / s[0, 0], s[0, 2] / s[0, 0]
    bb, bn, bg = s[1, 1] - p * s[0, 1], s[1, 2] - p * s[0, 2], s[1, 3] - p * s[0, 3]
    nn, ng = s[2, 2] - q * s[0, 2] - bn * bn / bb, s[2, 3] - q * s[0, 3] - bn * bg / bb
    dn = max(-ng / max(nn, 1e-12), -near)
    db = -(bg + bn * dn) / bb
    return a - (s[0, 3] / s[0, 0] + p * db + q * dn), b + db, near + dn
