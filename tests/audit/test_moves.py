"""`camera_moved` between the episodes of an audit."""

from dataclasses import replace

import numpy as np
import pytest

from rigd.audit.moved import with_moves
from rigd.audit.moves import Placement, WristView
from rigd.audit.results import EpisodeAudit, EpisodeResult, Seen
from rigd.audit.views import MOST_SAMPLES, PictureSampler, placement_of
from rigd.timing.knocks.turns import SpanTurn
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import LearnedCamera
from rigd.timing.tracking import shrink
from tests.calib.disturbances import bumped, clutter, relit, with_passer_by
from tests.calib.wrist import AXES, Wrist
from tests.timing.rigs import GEARS, known_rig

ROOM = clutter(0)


def audited(placements, effect="flag", checks=None):
    audits = [
        EpisodeAudit(
            result=EpisodeResult(episode=number, id=str(number), saved=True),
            seen=Seen("station", checks[number] if checks else "", {"c": each}, {"c": effect}),
        )
        for number, each in enumerate(placements)
    ]
    results = [audit.result for audit in with_moves(audits)]
    assert [result.episode for result in results] == list(range(len(audits)))
    return results


def named(placements):
    return [result.episode for result in audited(placements) if result.gates]


def fixed(room, pictures=6):
    return placement_of([], [(n, shrink(room)) for n in range(pictures)], None, False)


def with_mat(shift_px):
    """A mat that fills over half of the picture."""
    room = ROOM.copy()
    room[120:, 60 + shift_px : 580 + shift_px] = clutter(5)[120:, 60:580]
    return room


@pytest.mark.parametrize("bump", [{"shift_px": (2, 0)}, {"roll_deg": 0.5}, {"shift_px": (50, 20)}])
def test_a_fixed_camera_is_named_once_though_the_light_changes_and_people_pass(bump):
    rooms = [ROOM, ROOM, *[bumped(ROOM, **bump)] * 2]
    assert named(fixed(with_passer_by(relit(r, 4 * n), 9 * n)) for n, r in enumerate(rooms)) == [2]


def test_a_mat_that_shifts_and_another_scene_are_no_move_and_hide_none():
    rooms = [with_mat(0), with_mat(5), clutter(7), bumped(with_mat(5), (0, 4))]
    assert named(map(fixed, rooms)) == [3]


def test_a_creep_adds_up():
    assert named(fixed(bumped(ROOM, (0.6 * n, 0))) for n in range(5)) == [3]


def test_a_camera_that_moves_about_is_not_named_where_it_rests():
    roving = [(n, shrink(bumped(ROOM, (9 * n, 0)))) for n in range(6)]
    moving = placement_of([], roving, None, False)
    assert named([moving, moving, fixed(ROOM), fixed(bumped(ROOM, (6, 0)))]) == []


def test_an_own_episode_is_refused_unless_a_check_came_between():
    placements = [fixed(ROOM), fixed(bumped(ROOM, (6, 0))), fixed(ROOM)]
    statuses = [result.status for result in audited(placements, "refuse", checks="abb")]
    assert statuses == ["saved", "flagged", "refused"]


def test_a_creep_from_before_a_check_refuses_nothing_after_it():
    placements = [fixed(bumped(ROOM, (0.6 * n, 0))) for n in range(4)]
    assert all(result.saved for result in audited(placements, "refuse", checks="aabb"))


def test_a_wrist_camera_with_no_model_is_named_by_its_fingers_each_time():
    wrist = Wrist()

    def episode(turn_deg):
        joints, pictures = wrist.streams(5, turn_deg=turn_deg * AXES[0])
        return placement_of([Footage([], joints, (320, 240))], list(pictures), None, True)

    assert named(map(episode, [0, 0.4, 3, 3, 0, 0])) == [2, 4]


def test_a_wrist_camera_is_named_by_its_model_and_then_timed_with_its_new_pose():
    rig = known_rig(wrist=True, **GEARS["loose"])
    takes = [rig.take(seed, seconds=15, knock_deg=3 * (seed > 1)) for seed in range(4)]
    blank = [(0, np.zeros((24, 32), np.uint8))]
    placements = [placement_of([take.footage], blank, rig.learned, True) for take in takes]
    assert named(placements) == [2]
    assert placements[1].learned == rig.learned
    (view,), (true,) = placements[3].learned.model.arms.values(), takes[3].knocked.arms.values()
    assert np.array(view.mount_from_camera) == pytest.approx(
        np.array(true.mount_from_camera), abs=0.015
    )


def test_a_knock_that_is_proven_late_is_named_in_its_first_episode():
    model = known_rig(wrist=True).learned.model

    def episode(turn_deg):
        span = SpanTurn(0, 1, np.radians(turn_deg) * AXES[0], np.radians(0.1) ** 2 * AXES, 0)
        spans = [replace(span, start_ns=n, stop_ns=n + 1) for n in range(2)]
        return Placement(LearnedCamera(), wrist=WristView(2, model, spans, [], []))

    assert named(map(episode, [0] * 5 + [1.5])) == []
    assert named(map(episode, [0] * 5 + [1.5] * 9)) == [5]


def test_the_pictures_of_a_long_episode_are_bounded_and_evenly_spread():
    sampler, grey = PictureSampler(), np.zeros((2, 2), np.uint8)
    for frame in range(20_000):
        sampler.add(frame * 33_333_333, grey)
    times_s = np.array([time_ns for time_ns, _ in sampler.pictures]) / 1e9
    assert len(times_s) <= MOST_SAMPLES and np.diff([0, *times_s, 667]).max() < 25
