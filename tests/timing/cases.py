"""The situations that the estimator must survive, as settings of the track simulator."""

import numpy as np

from tests.timing.dynamics import Gearbox
from tests.timing.world import Case

# What the real recordings showed: a loose, springy arm, logged by a loop that keeps poor time.
WORN = {
    "joint_hz": 30,
    "backlash_rad": 0.004,
    "flex_hz": 7,
    "joint_jitter_ms": 2,
    "jitter_ms": 5,
    "noise_px": 0.06,
    "readout_ms": 15,
    "tremor_rad": 0.003,
}
FAMILIES = {
    "clean": {},
    "no tremor": {"tremor_rad": 0},
    "slow and dim": {"pace": 0.4, "noise_px": 0.08},
    "leader in view": {"sees": ("follower", "leader"), "wrist": False},
    "person in view": {"sees": ("follower", "person"), "wrist": False},
    "wiping": {"arms": ("wipes",)},
    "one idle arm": {"arms": ("works", "idle")},
    "exposure changes": {"flicker_px": 0.15},
    "rolling shutter": {"readout_ms": 25},
    "drops and repeats": {"dropped": 0.1, "repeated": 0.05},
    "backlash": {"backlash_rad": 0.012},
    "flex": {"flex_hz": 4},
    "joints at 30 Hz": {"joint_hz": 30},
    "joints at 1000 Hz": {"joint_hz": 1000},
    "5 s": {"seconds": 5},
    "no command": {"has_command": False},
    "worn": WORN,
    "worn, 15 fps": WORN | {"fps": 15, "joint_hz": 15},
    "worn, every frame twice": WORN | {"polled_fps": 15.02},
    "worn, polled": WORN | {"polled_fps": 30.4},
}
# Physics that the estimator has no model of.
UNMODELLED = {
    "coasting gears": {"gearbox": Gearbox()},
    "sticky, soft gears": {"gearbox": Gearbox(gap_rad=0.004, hz=4, friction_rad_s2=2)},
    "10 ms of drag": {"gearbox": Gearbox(gap_rad=0, friction_rad_s2=0, drag_ms=10)},
}
# Here any number at all is wrong.
UNKNOWABLE = {
    "only the leader in view": {"sees": ("leader",), "wrist": False},
    "no arm in view": {"sees": ("person", "scenery"), "wrist": False},
}


def draw(family, seed, **settings):
    """A 10 s take. One in three is from a wrist, and one in five has a latency of up to 500 ms."""
    rng = np.random.default_rng(seed)
    drawn = {
        "seed": seed,
        "seconds": 10,
        "wrist": seed % 3 == 0,
        "skew_ms": rng.uniform(-20, 20) if seed % 5 else rng.uniform(-100, 500),
        "lag_ms": rng.uniform(50, 130),
        "tremor_rad": rng.uniform(0.0005, 0.003),
    }
    return Case(**(drawn | (FAMILIES | UNMODELLED | UNKNOWABLE)[family] | settings))
