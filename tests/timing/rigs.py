"""Simulated rigs that are learned in a shift check, and takes that are then timed against them."""

from dataclasses import dataclass

import numpy as np

from rigd.timing.estimate import estimate
from rigd.timing.learning.learn import learn_camera
from rigd.timing.monitor import measure
from rigd.timing.rig.learned import LearnedCamera
from tests.timing import geometry
from tests.timing.dynamics import Gearbox
from tests.timing.world import Case, simulate

CHECK_S = 20
# What no model shares, and a rolling shutter.
FAULTS = {"readout_ms": 20, "jitter_ms": 1, "cable_corners": 6, "urdf_error_mm": 2}
GEARS = {
    "loose": {"backlash_rad": np.radians(0.5), "flex_hz": 6},
    "sticking": {"gearbox": Gearbox()},
}


@dataclass(frozen=True)
class Rig:
    settings: dict
    learned: LearnedCamera
    latency_error_ms: float = 0.0  # What its check measured, less the truth.

    def take(self, seed, slip_ms=0.0, **settings):
        """A take whose stamps have the check's latency taken out, error and all."""
        skew_ms = slip_ms - self.latency_error_ms
        return simulate(Case(seed=seed, skew_ms=skew_ms, **self.settings | settings))

    def windows(self, take):
        return measure(take.joints, "camera", take.frames, False, bool(take.wrist_of), self.learned)


def rig_settings(seed, wrist, gears):
    return (
        {"rig_seed": seed, "wrist": wrist, "fingers": ("fixed", "moving") * wrist} | FAULTS | gears
    )


def known_rig(**settings):
    """A rig whose model is the truth, which saves learning it."""
    settings = {"rig_seed": 0} | settings
    model = simulate(Case(**settings | {"seconds": 1})).camera
    usual = {"systematic_ms": 1.0, "residual_px": 0.3 if settings.get("wrist") else 0.08}
    return Rig(settings, LearnedCamera(model=model.model_copy(update=usual)))


def checked_rig(settings):
    """A rig that is learned from a check's motion, and from a calibration that is a little off."""
    seed = settings["rig_seed"]
    check = simulate(Case(seed=seed, seconds=CHECK_S, **settings | {"arms": ("checks",)}))
    error = geometry.knock(np.random.default_rng(seed), 1, 5)
    views = {
        arm: view.model_copy(
            update={
                "model": check.arms[arm],
                "mount_from_camera": (view.mount_from_camera @ error).tolist(),
                "play_rad": (),
                "flex_s2": (),
            }
        )
        for arm, view in check.camera.arms.items()
    }
    start = check.camera.model_copy(update={"arms": views, "readout_ms": 0.0})
    learned = learn_camera([check.footage], check.arms, check.wrist_of, [start])
    skew = estimate(Rig(settings, learned).windows(check))
    return Rig(settings, learned, skew.skew_ms - check.skew_ms)
