"""The gates on pictures, in cases that need several seeds or a recording."""

from itertools import islice

import numpy as np
import pytest

from tests.audit import spoils
from tests.audit.clips import objections, recorded, simulated
from tests.audit.takes import ROWS, SECONDS, is_found_on_the_other_arm, is_refused_for, spoilt, take


def holds(is_true_for, times, of_seeds):
    """Whether it is true for at least so many of the first seeds. It tries no more than it must."""
    return len(list(islice(filter(is_true_for, range(of_seeds)), times))) == times


@pytest.mark.parametrize(
    ("camera", "case", "words", "times"),
    [
        ("top", "shuffled by 30", "the scene jumps", 3),
        ("top", "torn band 15%", "torn", 2),  # The rest are flagged, or taken for disorder.
        ("wrist", "torn previous 15%", "torn", 3),
    ],
)
def test_a_subtle_fault_is_often_refused_for_its_cause(camera, case, words, times):
    def is_found(seed):
        verdict = spoilt(camera, spoils.SPOILS[case][0], seed)
        assert objections(verdict)
        return is_refused_for(verdict, camera, case, words)

    assert holds(is_found, times, of_seeds=5)


def test_another_takes_video_is_refused_and_has_no_skew():
    def is_found(seed):
        verdict = take(seed).verdict(top=take(seed + 1).pictures["top"][:ROWS])
        refusals = [found.name for found in verdict.refusals]
        skews = [found.verdict for found in verdict.gates if found.name == "skew"]
        return (refusals, skews) == (["foreign_video"], ["unknown"])

    assert holds(is_found, times=2, of_seeds=4)


def test_a_camera_that_sees_only_a_thing_that_slides_is_mostly_no_fault():
    background = simulated(0, SECONDS, {"side": {"view": "away"}}).pictures["side"]

    def is_passed(seed):
        clip, pictures = take(seed), background.copy()
        for row, picture in enumerate(pictures):
            x, y = round(120 + 100 * np.sin(row / 30)), round(70 + 50 * np.sin(row / 17))
            picture[y : y + 100, x : x + 70] = clip.pictures["wrist"][0, :100, :70]
        return objections(clip.verdict(side=pictures)) == []

    assert holds(is_passed, times=3, of_seeds=5)


def test_a_passer_by_is_not_taken_for_another_takes_arm(shared_data):
    working, empty = (recorded(shared_data / "known-skew", each, "front") for each in (0, 11))
    assert objections(working.verdict(front=empty.pictures["front"][:ROWS])) == []


def test_a_wrist_camera_that_rides_on_the_other_arm():
    assert holds(is_found_on_the_other_arm, times=3, of_seeds=5)
