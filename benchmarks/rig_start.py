"""How often a camera's model is learned from nothing, on simulated rigs.

A rig counts as found if the model earns its place, with the right carrier, and with each arm's pose
and the focal length near the truth. `ARGS="SEEDS FIRST"` sets the seeds.
"""

import sys
import time
from dataclasses import replace

import numpy as np

from rigd.timing.learning.learn import learn_camera
from rigd.timing.learning.start.find import find_starts
from rigd_calib.geometry import angle_deg, inverse
from tests.timing.rigs import FAULTS, GEARS
from tests.timing.world import Case, simulate

NEAR_DEG, NEAR_FOCAL = 5, 0.1
WRIST = {"wrist": True, "fingers": ("fixed", "moving")}
SITUATIONS = {
    "Fixed, a person in view": {"sees": ("follower", "person")},
    "Fixed, the leader in view": {"sees": ("follower", "leader", "leader")},
    "Fixed, two arms": {"arms": ("works", "works")},
    "Fixed, only a flange's pose": {"flange_only": True},
    "Fixed, an unknown skew of 350 ms": {"skew_ms": 350},
    "Fixed, any zeros and directions": {"is_zeroed": False},
    "Wrist": WRIST,
    "Wrist, not known to be one": WRIST | {"arms": ("works", "works")},
    "Wrist, only a flange's pose": WRIST | {"flange_only": True},
    "Wrist, any zeros and directions": WRIST | {"is_zeroed": False},
}


def is_true(model, truth):
    def is_near(view, true):
        error = inverse(np.array(true.mount_from_camera)) @ view.mount_from_camera
        # Where zeros are unknown, the pose takes one of them, so the focal length must tell.
        return view.carrier == true.carrier and (
            not view.model.is_zeroed or angle_deg(error) < NEAR_DEG
        )

    return (
        model is not None
        and model.arms.keys() == truth.arms.keys()
        and abs(model.lens.focal_px / truth.lens.focal_px - 1) < NEAR_FOCAL
        and all(is_near(view, truth.arms[arm]) for arm, view in model.arms.items())
    )


def trial(seed, settings):
    """Whether the rig was found, whether any model was kept, and the search's CPU time."""
    take = simulate(Case(seed=seed, rig_seed=seed, **FAULTS | GEARS["loose"] | settings))
    footages = [replace(take.footage, near_ms=None if take.skew_ms > 100 else take.skew_ms + 8)]
    hint = take.wrist_of if len(take.arms) == 1 else None
    began_s = time.process_time()
    starts = list(find_starts(footages, take.arms, hint))
    spent_s = time.process_time() - began_s
    model = learn_camera(footages, take.arms, hint, starts).model if starts else None
    return is_true(model, take.camera), model is not None, spent_s


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], *(10, 1000)[len(sys.argv) - 1 :]])
    print(f"| Situation | Found, of {count} | Another model kept | Median CPU of the search, s |")
    for name, settings in SITUATIONS.items():
        found, kept, spent_s = np.transpose([trial(first + n, settings) for n in range(count)])
        row = f"{found.sum():.0f} | {(kept - found).sum():.0f} | {np.median(spent_s):.1f}"
        print(f"| {name} | {row} |", flush=True)
