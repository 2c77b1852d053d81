"""Searches that try everything before they end: for unknown zeros, and where no model is right."""

from dataclasses import replace

import numpy as np

from rigd.timing.learning.learn import learn_camera
from tests.timing.test_real_rig import real_franka
from tests.timing.test_starts import assert_same_wrist, starts, worn_take


def test_joints_may_have_any_zero_and_direction():
    take = worn_take(1, is_zeroed=False)
    assert_same_wrist(starts(take)[0], take)


def test_a_mirrored_picture_gets_no_model(shared_data):
    footage, arms = real_franka(shared_data)
    flip, shift = np.float32([[-1, 1], [footage.size[0] - 1, 0]])
    frames = [(ns, replace(points, xy=points.xy * flip + shift)) for ns, points in footage.frames]
    assert learn_camera([replace(footage, frames=frames)], arms, None).model is None
