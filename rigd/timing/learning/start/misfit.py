"""How badly each of many guessed cameras explains each piece. One kernel, since it runs often."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rigd.timing.smoothing import Floats

# What a wrist camera sees: its usual inverse depth, that depth's error, and the most, in 1/m.
NEARNESS, NEARNESS_ERROR, MAX_NEARNESS = 3.0, 20.0, 30.0
MIN_DEPTH = 0.05  # In metres for a link, and as a share of its first depth for a point that moves.
# Of a link's radius. Otherwise every ray would be near a link that is close to the camera.
MAX_RADIUS_RAD = 0.15
PLACE_TERMS = 3  # The first of a piece's residuals say how far its point is from where it belongs.


@njit(cache=True, fastmath=True, error_model="numpy")
def misfits(
    cameras: Floats,
    focals_px: Floats,
    motions: NDArray[np.intp],
    poses: Floats,
    lines: Floats,
    radius_m: float,
    xy: Floats,
    errors_px: Floats,
    on: NDArray[np.intp],
) -> Floats:
    """Residuals as [guess, piece, term], in units of what is allowed.

    A guess has `mount_from_camera`, a focal length, and the index of its motion in `poses`, which
    is `mount_from_body` as [motion, piece, frame, body, 4, 4]. A corner should lie within
    `radius_m` of its link, whose start and span are in `lines`. No radius stands for the world.
    `on` [guess, piece] is each piece's body. Where it is negative, the best is filled in.
    """
    frames, bodies = poses.shape[2], poses.shape[3]
    terms = np.zeros(PLACE_TERMS + 2 * (frames - 1))
    result = np.zeros((len(cameras), len(xy), len(terms)))
    seen = np.zeros((frames, 2, 3))  # The point is at seen[0] + inverse depth * seen[1].
    ray, eye, a, b = np.zeros(3), np.zeros(3), np.zeros(3), np.zeros(3)
    own_ray, own_eye = np.zeros(3), np.zeros(3)
    for guess in range(len(cameras)):
        c, focal, motion = cameras[guess], focals_px[guess], motions[guess]
        for piece in range(len(xy)):
            for i in range(3):
                ray[i] = (c[i, 0] * xy[piece, 0, 0] + c[i, 1] * xy[piece, 0, 1]) / focal + c[i, 2]
                eye[i] = c[i, 3]
            gain, least, given = focal / errors_px[piece], 1e30, on[guess, piece]
            m = poses[motion, piece]
            for body in range(bodies - 1, -1, -1):
                if given >= 0 and body != given:
                    continue
                for i in range(3):
                    own_ray[i], own_eye[i], terms[i] = 0.0, 0.0, 0.0
                    for j in range(3):
                        own_ray[i] += m[0, body, j, i] * ray[j]
                        own_eye[i] += m[0, body, j, i] * (eye[j] - m[0, body, j, 3])
                square = ray[0] * ray[0] + ray[1] * ray[1] + ray[2] * ray[2]
                near, weight, total = NEARNESS, 1 / NEARNESS_ERROR, 0.0
                if radius_m > 0:  # Find where the ray passes the link most closely.
                    start_z, span_z, both, span = 0.0, 0.0, 0.0, 1e-12
                    for i in range(3):
                        a[i], b[i] = lines[body, 0, i] - own_eye[i], lines[body, 1, i]
                        start_z += a[i] * own_ray[i] / square
                        span_z += b[i] * own_ray[i] / square
                        both += a[i] * b[i]
                        span += b[i] * b[i]
                    both -= start_z * span_z * square
                    share = min(max(-both / (span - span_z * span_z * square), 0.0), 1.0)
                    depth = max(start_z + share * span_z, MIN_DEPTH)
                    radius = min(radius_m, MAX_RADIUS_RAD * depth)
                    near, weight = 1 / depth, depth * depth / radius
                    for i in range(3):
                        terms[i] = (a[i] + share * b[i] - depth * own_ray[i]) / radius
                        total += terms[i] * terms[i]
                    if total >= least:
                        continue
                top, bottom = weight * weight * near, weight * weight
                for frame in range(1, frames):
                    for i in range(3):
                        a[i], b[i] = 0.0, m[frame, body, i, 3] - eye[i]
                        for j in range(3):
                            a[i] += m[frame, body, i, j] * own_ray[j]
                            b[i] += m[frame, body, i, j] * own_eye[j]
                    for i in range(3):
                        seen[frame, 0, i] = c[0, i] * a[0] + c[1, i] * a[1] + c[2, i] * a[2]
                        seen[frame, 1, i] = c[0, i] * b[0] + c[1, i] * b[1] + c[2, i] * b[2]
                    for i in range(2):
                        w = xy[piece, frame, i] / focal
                        slope = gain * (seen[frame, 1, i] - w * seen[frame, 1, 2])
                        top -= gain * (seen[frame, 0, i] - w * seen[frame, 0, 2]) * slope
                        bottom += slope * slope
                fitted, total = min(max(top / bottom, 0.0), MAX_NEARNESS), 0.0
                for i in range(3):  # The depth's error lies along the ray, and the rest across it.
                    terms[i] += (fitted - near) * weight * own_ray[i]
                    total += terms[i] * terms[i]
                for frame in range(1, frames):
                    z = 1 / max(seen[frame, 0, 2] + fitted * seen[frame, 1, 2], MIN_DEPTH)
                    for i in range(2):
                        w = (seen[frame, 0, i] + fitted * seen[frame, 1, i]) * z
                        term = gain * (w - xy[piece, frame, i] / focal)
                        terms[PLACE_TERMS + 2 * (frame - 1) + i] = term
                        total += term * term
                if total < least:
                    least, on[guess, piece] = total, body
                    for i in range(len(terms)):
                        result[guess, piece, i] = terms[i]
    return result


def warm_up_misfits() -> None:
    """Compile the kernel, or load it from numba's cache, by trying no guess."""
    none, poses = np.zeros((0, 0, 0)), np.zeros((0, 0, 1, 0, 4, 4))
    motions, on = np.zeros(0, np.intp), np.zeros((0, 0), np.intp)
    misfits(none, np.zeros(0), motions, poses, none, 0.0, none, np.zeros(0), on)
