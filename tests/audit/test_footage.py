"""Whether pictures belong to their rows, from pixels through a codec to the verdict."""

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.audit import spoils
from tests.audit.clips import objections, recorded, simulated

SECONDS = 8
ROWS = 30 * SECONDS


@pytest.fixture(scope="module")
def clip():
    return simulated(0, SECONDS + 2)


@pytest.fixture(scope="module")
def other():
    return simulated(1, SECONDS).pictures


def spoilt(clip, other, camera, spoil):
    own, random = clip.pictures[camera][:ROWS], np.random.default_rng(0)
    return clip.verdict(**{camera: spoil(spoils.Footage(own, other[camera], random))})


@pytest.mark.parametrize(
    ("camera", "case", "words"),
    [
        ("top", "backwards", "run backwards"),
        ("top", "text order", "out of order"),
        ("top", "shuffled by 1", "to and fro"),
        ("top", "shuffled by 30", "the scene jumps"),
        ("top", "swapped every 10", "step back"),
        ("top", "torn band 15%", "torn"),
        ("wrist", "torn previous 15%", "torn"),
        ("top", "1 fps", "about 1 fps"),
        ("wrist", "5 fps for 3 s", "repeats"),
        ("top", "frozen", "frozen throughout"),
        ("top", "another take, second", r"from 4\.0 to 8\.0 s"),
        ("top", "another take, 90", "another take"),
    ],
)
def test_a_spoilt_video_is_refused_for_its_cause(clip, other, camera, case, words):
    spoil, gate = spoils.SPOILS[case]
    first = objections(spoilt(clip, other, camera, spoil))[0]
    assert (first.name, first.stream, first.effect) == (gate, camera, "refuse")
    assert re.search(words, first.message) and camera in first.message


@pytest.mark.parametrize("case", ["stray first", "one torn"])
def test_one_bad_picture_only_flags(clip, other, case):
    (found,) = objections(spoilt(clip, other, "top", spoils.SPOILS[case][0]))
    assert (found.name, found.effect, found.value) == ("stray_frames", "flag", 1)


@pytest.mark.parametrize("camera", ["top", "wrist"])
def test_light_and_a_passing_hand_are_no_fault(clip, other, camera):
    def everything(footage):
        for harmless in spoils.HARMLESS.values():
            footage = replace(footage, own=harmless(footage))
        return footage.own

    assert objections(spoilt(clip, other, camera, everything)) == []


@pytest.mark.parametrize(("rows", "way"), [(45, "behind"), (-12, "ahead of")])
def test_an_offset_is_refused_with_its_size(clip, rows, way):
    verdict = clip.verdict(max(rows, 0), top=clip.pictures["top"][max(-rows, 0) :])
    (found,) = verdict.refusals
    assert found.name == "video_offset" and f"{abs(rows) / 30:.2f} s {way}" in found.message


def test_another_takes_video_is_refused_and_has_no_skew(clip, other):
    verdict = clip.verdict(top=other["top"])
    assert [found.name for found in verdict.refusals] == ["foreign_video"]
    assert [found.verdict for found in verdict.gates if found.name == "skew"] == ["unknown"]


def test_a_camera_that_sees_only_a_thing_that_slides_is_no_fault(clip):
    pictures = simulated(0, SECONDS, {"side": {"view": "away"}}).pictures["side"]
    for row, picture in enumerate(pictures):
        x, y = round(120 + 100 * np.sin(row / 30)), round(70 + 50 * np.sin(row / 17))
        picture[y : y + 100, x : x + 70] = clip.pictures["wrist"][0, :100, :70]
    assert objections(clip.verdict(side=pictures)) == []


def test_a_passer_by_is_not_taken_for_another_takes_arm(shared_data):
    working, empty = (recorded(shared_data / "known-skew", each, "front") for each in (0, 11))
    assert objections(working.verdict(front=empty.pictures["front"][:ROWS])) == []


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
    arms = {side: {"side": side} for side in ("left", "right")}
    clip = simulated(0, SECONDS, {"left_wrist": {"arm": "left"}}, arms)
    pictures = clip.pictures["left_wrist"]
    (found,) = objections(clip.verdict(left_wrist=pictures, right_wrist=pictures))
    assert (found.name, found.stream) == ("swapped_cameras", "right_wrist")
