"""How far a fitted model can be trusted."""

import math

import numpy as np

from rigd.timing.learning.fit import Fit
from rigd.timing.learning.unknowns import OPTICS, POSE, of_joints
from rigd.timing.rig.learned import CameraModel
from rigd.timing.smoothing import Floats

SIGMAS = 2.1  # For 95%, from a few dozen spans.
FORMAL_SPANS = 8  # A jackknife over few spans is rough, so the equations count as this many more.
FLOOR_MS = 1.0  # For what shows in no residual, such as a corner that trails its link.


def with_errors(fit: Fit) -> CameraModel:
    """The fit's model, with 95% bounds on its poses, its focal length and its effect on a skew."""
    covariance, arms = _covariance(fit), {}
    bounds = SIGMAS * np.sqrt(covariance.diagonal())
    for name, view in fit.model.arms.items():
        own = bounds[fit.unknowns.arms[name]]
        arms[name] = view.model_copy(
            update={
                "error_deg": math.degrees(math.hypot(*own[:3])),
                "error_mm": 1e3 * math.hypot(*own[3:POSE]),
                "play_error_rad": tuple(own[of_joints("play")].tolist()),
            }
        )
    slope = _skew_by_unknowns(fit)
    return fit.model.model_copy(
        update={
            "arms": arms,
            "focal_error_px": fit.model.lens.focal_px * float(bounds[0]),
            "readout_error_ms": float(bounds[OPTICS - 1]),
            "systematic_ms": math.hypot(SIGMAS * math.sqrt(slope @ covariance @ slope), FLOOR_MS),
        }
    )


def _covariance(fit: Fit) -> Floats:
    """From leaving out each span in turn, and from the priors where no span tells."""
    matrices, gradients = fit.spans[..., :-1], fit.spans[..., -1:]
    whole = matrices.sum(axis=0) + np.eye(matrices.shape[1])
    formal = np.linalg.inv(whole)
    moves = np.linalg.solve(whole - matrices, gradients - gradients.mean(axis=0))[..., 0]
    seen = moves.T @ moves + formal @ formal
    blend = (len(moves) * seen + FORMAL_SPANS * formal) / (len(moves) + FORMAL_SPANS)
    return np.asarray(blend * np.outer(fit.unknowns.errors, fit.unknowns.errors))


def _skew_by_unknowns(fit: Fit) -> Floats:
    """How an error in each of the rig's unknowns moves the skew of motion like that fitted."""
    errors, skews = fit.unknowns.errors, fit.unknowns.skews
    coupling = (fit.spans.sum(axis=0)[:, :-1] / np.outer(errors, errors))[skews].sum(axis=0)
    slope = coupling / max(coupling[skews].sum(), 1e-9)
    slope[skews] = 0
    return np.asarray(slope)
