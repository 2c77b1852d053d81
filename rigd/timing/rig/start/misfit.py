"""How badly each of many guessed cameras explains each piece. One kernel, since it runs often."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from rigd.timing.smoothing import Floats

# What a wrist camera sees: its usual inverse depth, that depth's error, and the most, in 1/m.
NEARNESS, NEARNESS_ERROR, MAX_NEARNESS = 3.0, 20.0, 30.0
MIN_DEPTH = 0.05  # In metres for a link, and as a share of its first depth for a point that moves.


@njit(cache=True, fastmath=True, error_model="numpy")
def misfits(
    cameras: Floats,
    focals_px: Floats,
    motions: NDArray[np.intp],
    moves: Floats,
    lines: Floats,
    radius_m: float,
    xy: Floats,
    errors_px: Floats,
    on: NDArray[np.intp],
) -> Floats:
    """Residuals as [guess, piece, term], in units of what is allowed.

    A guess has `mount_from_camera`, a focal length, and an index into `moves` and `lines`.
    `moves` [motion, piece, body, frame, 3, 4] take a body from a piece's first frame to each other.
    `lines` [motion, piece, body, 2, 3] are the links' starts and spans in that first frame.
    A corner should lie within `radius_m` of its link. A radius of zero stands for the world.
    `on` [guess, piece] is each piece's body. Where it is negative, the best is filled in.
    """
    frames = moves.shape[3]
    result = np.zeros((len(cameras), len(xy), 2 * frames + 3))
    terms, seen = np.zeros(2 * frames + 3), np.zeros((frames, 2, 3))
    ray, off, along = np.zeros(3), np.zeros(3), np.zeros(3)
    for guess in range(len(cameras)):
        c, focal, motion = cameras[guess], focals_px[guess], motions[guess]
        for piece in range(len(xy)):
            u, v = xy[piece, 0, 0] / focal, xy[piece, 0, 1] / focal
            for i in range(3):
                ray[i] = c[i, 0] * u + c[i, 1] * v + c[i, 2]
            gain, least, given = focal / errors_px[piece], 1e30, on[guess, piece]
            for body in range(moves.shape[2] - 1, -1, -1):
                if given >= 0 and body != given:
                    continue
                near, weight, total = NEARNESS, 1 / NEARNESS_ERROR, 0.0
                if radius_m > 0:  # Find where the ray passes the link most closely.
                    start_z, span_z, both, span = 0.0, 0.0, 0.0, 1e-12
                    for i in range(3):
                        off[i] = lines[motion, piece, body, 0, i] - c[i, 3]
                        along[i] = lines[motion, piece, body, 1, i]
                        start_z += off[i] * c[i, 2]
                        span_z += along[i] * c[i, 2]
                    for i in range(3):
                        off[i] -= start_z * ray[i]
                        along[i] -= span_z * ray[i]
                        both += off[i] * along[i]
                        span += along[i] * along[i]
                    share = min(max(-both / span, 0.0), 1.0)
                    depth = max(start_z + share * span_z, MIN_DEPTH)
                    near, weight = 1 / depth, depth * depth / radius_m
                    for i in range(3):
                        terms[i] = (off[i] + share * along[i]) / radius_m
                        terms[i] += (start_z + share * span_z - depth) * ray[i] / radius_m
                        total += terms[i] * terms[i]
                    if total >= least:
                        continue
                # In each frame the point is at seen[0] + inverse depth * seen[1].
                top, bottom = weight * weight * near, weight * weight
                for frame in range(frames):
                    for i in range(3):
                        off[i] = 0.0
                        along[i] = moves[motion, piece, body, frame, i, 3] - c[i, 3]
                        for j in range(3):
                            off[i] += moves[motion, piece, body, frame, i, j] * ray[j]
                            along[i] += moves[motion, piece, body, frame, i, j] * c[j, 3]
                    for i in range(3):
                        seen[frame, 0, i] = c[0, i] * off[0] + c[1, i] * off[1] + c[2, i] * off[2]
                        seen[frame, 1, i] = (
                            c[0, i] * along[0] + c[1, i] * along[1] + c[2, i] * along[2]
                        )
                    for i in range(2):
                        w = xy[piece, frame + 1, i] / focal
                        slope = gain * (seen[frame, 1, i] - w * seen[frame, 1, 2])
                        top -= gain * (seen[frame, 0, i] - w * seen[frame, 0, 2]) * slope
                        bottom += slope * slope
                fitted = min(max(top / bottom, 0.0), MAX_NEARNESS)
                for i in range(3):  # The depth's error lies along the ray, across the other.
                    lateral = terms[i] if radius_m > 0 else 0.0
                    terms[i] = lateral + (fitted - near) * weight * c[i, 2]
                total += ((fitted - near) * weight) ** 2
                for frame in range(frames):
                    z = 1 / max(seen[frame, 0, 2] + fitted * seen[frame, 1, 2], MIN_DEPTH)
                    for i in range(2):
                        w = (seen[frame, 0, i] + fitted * seen[frame, 1, i]) * z
                        term = gain * (w - xy[piece, frame + 1, i] / focal)
                        terms[3 + 2 * frame + i] = term
                        total += term * term
                if total < least:
                    least, on[guess, piece] = total, body
                    for i in range(len(terms)):
                        result[guess, piece, i] = terms[i]
    return result
