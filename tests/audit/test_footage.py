"""Whether pictures belong to their rows, from pixels through a codec to the verdict."""

from dataclasses import replace

import numpy as np
import pytest

from tests.audit import spoils
from tests.audit.clips import objections
from tests.audit.takes import ROWS, is_found_on_the_other_arm, is_refused_for, spoilt, take


@pytest.fixture
def clip():
    return take(0)


@pytest.mark.parametrize(
    ("camera", "case", "words"),
    [
        ("top", "backwards", "run backwards"),
        ("top", "text order", "out of order"),
        ("top", "shuffled by 1", "to and fro"),
        ("top", "swapped every 10", "step back"),
        ("top", "1 fps", "about 1 fps"),
        ("wrist", "5 fps for 3 s", "repeats"),
        ("top", "frozen", "frozen throughout"),
        ("top", "another take, second", r"from 4\.0 to 8\.0 s"),
        ("top", "another take, 90", "another take"),
    ],
)
def test_a_spoilt_video_is_refused_for_its_cause(camera, case, words):
    verdict = spoilt(camera, spoils.SPOILS[case][0])
    assert is_refused_for(verdict, camera, case, words), objections(verdict)


@pytest.mark.parametrize(
    ("camera", "case"),
    [("top", "shuffled by 30"), ("top", "torn band 15%"), ("wrist", "torn previous 15%")],
)
def test_a_subtle_fault_draws_an_objection(camera, case):
    assert objections(spoilt(camera, spoils.SPOILS[case][0]))


@pytest.mark.parametrize("case", ["stray first", "one torn"])
def test_one_bad_picture_only_flags(case):
    (found,) = objections(spoilt("top", spoils.SPOILS[case][0]))
    assert (found.name, found.effect, found.value) == ("stray_frames", "flag", 1)


@pytest.mark.parametrize("camera", ["top", "wrist"])
def test_light_and_a_passing_hand_are_no_fault(camera):
    def everything(footage):
        for harmless in spoils.HARMLESS.values():
            footage = replace(footage, own=harmless(footage))
        return footage.own

    assert objections(spoilt(camera, everything)) == []


@pytest.mark.parametrize(("rows", "way"), [(45, "behind"), (-12, "ahead of")])
def test_an_offset_is_refused_with_its_size(clip, rows, way):
    verdict = clip.verdict(max(rows, 0), top=clip.pictures["top"][max(-rows, 0) :])
    (found,) = verdict.refusals
    assert found.name == "video_offset" and f"{abs(rows) / 30:.2f} s {way}" in found.message


def test_rough_stamps_do_not_make_a_video_foreign(clip):
    state = clip.joints["arm_state"]
    time_ns, position = state.columns["time_ns"], state.columns["position"]
    wrong_ns = time_ns + np.repeat(np.random.default_rng(0).normal(0, 4e7, 200), 6)[: len(time_ns)]
    position = np.column_stack([np.interp(wrong_ns, time_ns, joint) for joint in position.T])
    rough = replace(state, columns={"time_ns": time_ns, "position": position})
    verdict = replace(clip, joints={"arm_state": rough}).verdict(top=clip.pictures["top"])
    assert "foreign_video" not in [found.name for found in verdict.refusals]


def test_a_fixed_and_a_wrist_camera_that_are_swapped(clip):
    pictures = {name: frames[:ROWS] for name, frames in clip.pictures.items()}
    first = objections(clip.verdict(top=pictures["wrist"], wrist=pictures["top"]))[0]
    assert (first.name, first.stream) == ("swapped_cameras", "wrist")


def test_a_wrist_camera_that_rides_on_the_other_arm():
    assert any(map(is_found_on_the_other_arm, range(3)))
