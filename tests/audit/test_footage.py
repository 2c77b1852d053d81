"""Whether pictures belong to their rows, from pixels through a codec to the verdict."""

import re
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import pytest

from tests.audit import spoils
from tests.audit.clips import objections, recorded, simulated

SECONDS = 8
ROWS = 30 * SECONDS


@pytest.fixture(scope="module")
def clips():
    return cache(lambda seed: simulated(seed, SECONDS + 2))


@pytest.fixture
def clip(clips):
    return clips(0)


def spoilt(clips, camera, spoil, seed=0):
    """The verdict on a seed's take with a spoilt video."""
    own, other = (clips(each).pictures[camera][:ROWS] for each in (seed, int(not seed)))
    footage = spoils.Footage(own, other, np.random.default_rng(seed))
    return clips(seed).verdict(**{camera: spoil(footage)})


def holds(is_true_for, times, of_seeds):
    """Whether it is true for at least so many of the first seeds. It tries no more than it must."""
    return len(list(islice(filter(is_true_for, range(of_seeds)), times))) == times


def is_refused_for(verdict, camera, case, words):
    return any(
        (first.name, first.stream, first.effect) == (spoils.SPOILS[case][1], camera, "refuse")
        and re.search(words, first.message)
        and camera in first.message
        for first in objections(verdict)[:1]
    )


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
def test_a_spoilt_video_is_refused_for_its_cause(clips, camera, case, words):
    verdict = spoilt(clips, camera, spoils.SPOILS[case][0])
    assert is_refused_for(verdict, camera, case, words), objections(verdict)


@pytest.mark.parametrize(
    ("camera", "case", "words", "times"),
    [
        ("top", "shuffled by 30", "the scene jumps", 3),
        ("top", "torn band 15%", "torn", 2),  # The rest are flagged, or taken for disorder.
        ("wrist", "torn previous 15%", "torn", 3),
    ],
)
def test_a_subtle_fault_is_often_refused_for_its_cause(clips, camera, case, words, times):
    def is_found(seed):
        verdict = spoilt(clips, camera, spoils.SPOILS[case][0], seed)
        assert objections(verdict)
        return is_refused_for(verdict, camera, case, words)

    assert holds(is_found, times, of_seeds=5)


@pytest.mark.parametrize("case", ["stray first", "one torn"])
def test_one_bad_picture_only_flags(clips, case):
    (found,) = objections(spoilt(clips, "top", spoils.SPOILS[case][0]))
    assert (found.name, found.effect, found.value) == ("stray_frames", "flag", 1)


@pytest.mark.parametrize("camera", ["top", "wrist"])
def test_light_and_a_passing_hand_are_no_fault(clips, camera):
    def everything(footage):
        for harmless in spoils.HARMLESS.values():
            footage = replace(footage, own=harmless(footage))
        return footage.own

    assert objections(spoilt(clips, camera, everything)) == []


@pytest.mark.parametrize(("rows", "way"), [(45, "behind"), (-12, "ahead of")])
def test_an_offset_is_refused_with_its_size(clip, rows, way):
    verdict = clip.verdict(max(rows, 0), top=clip.pictures["top"][max(-rows, 0) :])
    (found,) = verdict.refusals
    assert found.name == "video_offset" and f"{abs(rows) / 30:.2f} s {way}" in found.message


def test_another_takes_video_is_refused_and_has_no_skew(clips):
    def is_found(seed):
        verdict = clips(seed).verdict(top=clips(seed + 1).pictures["top"][:ROWS])
        refusals = [found.name for found in verdict.refusals]
        skews = [found.verdict for found in verdict.gates if found.name == "skew"]
        return (refusals, skews) == (["foreign_video"], ["unknown"])

    assert holds(is_found, times=2, of_seeds=4)


def test_a_camera_that_sees_only_a_thing_that_slides_is_mostly_no_fault(clips):
    background = simulated(0, SECONDS, {"side": {"view": "away"}}).pictures["side"]

    def is_passed(seed):
        clip, pictures = clips(seed), background.copy()
        for row, picture in enumerate(pictures):
            x, y = round(120 + 100 * np.sin(row / 30)), round(70 + 50 * np.sin(row / 17))
            picture[y : y + 100, x : x + 70] = clip.pictures["wrist"][0, :100, :70]
        return objections(clip.verdict(side=pictures)) == []

    assert holds(is_passed, times=3, of_seeds=5)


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


def test_a_wrist_camera_that_rides_on_the_other_arm(clips):
    """The arms are those of two takes, since a simulated pair often moves alike."""

    def arm(side, seed):
        state = clips(seed).joints["arm_state"]
        stream = state.stream.model_copy(update={"name": f"{side}_state", "arm": side})
        return {stream.name: replace(state, stream=stream)}

    def is_found(seed):
        clip = replace(clips(seed), joints=arm("left", seed) | arm("right", seed + 1))
        found = objections(clip.verdict(right_wrist=clip.pictures["wrist"][:ROWS]))
        return [each.name for each in found] == ["swapped_cameras"]

    assert holds(is_found, times=3, of_seeds=5)
