from dataclasses import replace

import numpy as np
import pytest

from rigd_calib.check import check
from rigd_calib.files.folder import NOMINAL_PERIOD_NS, positions_to_read
from rigd_calib.progress import progress
from rigd_calib.sweep import CameraSweep, Sweep
from tests.calib import rigs
from tests.calib.rigs import BOARD

CAMERAS = rigs.rig(0)
STORED = rigs.true_calibration(CAMERAS)
POSES = rigs.still_poses(0, 24)
FOUR = rigs.rig(1, {"a": (-30, 0), "b": (30, 0), "c": (0, -25), "d": (0, 25)})


def checked(changes, cameras=CAMERAS, poses=POSES, see=rigs.corners):
    sweep = rigs.still_sweep(cameras | changes, poses, see=see)
    return check(rigs.true_calibration(cameras), sweep)


@pytest.mark.parametrize("on_ticks", [True, False])
def test_an_untouched_rig_passes_with_free_running_cameras_and_a_hand_held_board(on_ticks):
    report = check(STORED, rigs.live_sweep(CAMERAS, rigs.hand(0), on_ticks=on_ticks))
    assert (report.verdict, report.moved, report.suspects) == ("pass", [], [])
    assert max(finding.reprojection_px for finding in report.cameras.values()) < 0.2


@pytest.mark.parametrize("rate_hz", [3, 30])
def test_free_running_cameras_pass_from_a_folders_unstamped_frames(rate_hz):
    held, random, footage = rigs.hand(1), np.random.default_rng(0), {}
    for (name, camera), late_s in zip(CAMERAS.items(), (0, 0.03, 0.012), strict=True):
        detections = [
            (i * NOMINAL_PERIOD_NS, rigs.corners(camera, held(i / rate_hz + late_s), random))
            for i in positions_to_read(20 * rate_hz)
        ]
        footage[name] = CameraSweep(camera.size, detections)
    report = check(STORED, Sweep(footage))
    assert report.verdict == "pass", report
    assert max(finding.reprojection_px for finding in report.cameras.values()) < 0.3


@pytest.mark.parametrize(
    ("name", "mm", "deg"),
    [
        ("left", (0, 0, 2), (0, 0, 0)),
        ("top", (2, 0, 0), (0, 0, 0)),
        ("right", (0, 0, 0), (0, 0, 0.2)),
        ("left", (0, 0, 0), (0.2, 0, 0)),
        ("top", (0, 80, 0), (0, 6, 0)),
    ],
)
def test_a_moved_camera_is_named_and_measured(name, mm, deg):
    report = checked({name: CAMERAS[name].bumped(mm, deg)})
    assert (report.verdict, report.moved, report.suspects) == ("fail", [name], [])
    assert report.cameras[name].moved_mm == pytest.approx(max(mm), abs=0.4)
    assert report.cameras[name].moved_deg == pytest.approx(max(deg), abs=0.03)


def test_a_lens_that_was_solved_a_little_wrong_is_seldom_taken_for_a_move():
    top = CAMERAS["top"]
    bulging = replace(top, distortion=(top.distortion[0] + 0.04, *top.distortion[1:]))
    true = bulging.bumped((0, 0, -1.6))  # Where a solve would have put it, to make up for that.
    reports = [checked({"top": true}, poses=rigs.still_poses(seed, 24)) for seed in range(5)]
    assert sum(report.verdict == "pass" for report in reports) >= 3
    assert checked({"top": true.bumped((4, 0, 0))}).moved == ["top"]


def test_two_cameras_cannot_say_which_of_them_moved():
    pair = {name: CAMERAS[name] for name in ("left", "top")}
    report = checked({"top": pair["top"].bumped((4, 0, 0))}, pair)
    assert (report.verdict, report.moved, report.suspects) == ("fail", [], ["left", "top"])


def test_two_moved_cameras_are_named_among_four_but_not_among_three():
    bumps = {"a": FOUR["a"].bumped((3, 0, 0)), "c": FOUR["c"].bumped(deg=(0.3, 0, 0))}
    assert checked(bumps, FOUR).moved == ["a", "c"]
    report = checked(bumps, {name: FOUR[name] for name in "abc"})
    assert (report.moved, report.suspects) == ([], ["a", "b", "c"])


def test_a_refocused_lens_is_told_from_a_move():
    report = checked({"top": replace(CAMERAS["top"], focal=CAMERAS["top"].focal * 1.02)})
    assert [finding.cause for finding in report.cameras.values()] == [None, None, "lens"]
    assert "+2.0%" in report.message


@pytest.mark.parametrize("order", [("top", "right", "left"), ("right", "top", "left")])
def test_swapped_cameras_are_named(order):
    report = checked({name: CAMERAS[other] for name, other in zip(CAMERAS, order, strict=True)})
    assert report.verdict == "fail"
    assert f"'{order[0]}' arrives as 'left'" in report.message


def test_serial_numbers_show_a_swapped_or_replaced_camera():
    stored = STORED.changed(cameras={n: c.changed(serial=n) for n, c in STORED.cameras.items()})
    footage = rigs.still_sweep(CAMERAS, POSES).cameras

    def causes(*serials):
        pairs = zip(footage.items(), serials, strict=True)
        report = check(stored, Sweep({n: replace(f, serial=serial) for (n, f), serial in pairs}))
        return [finding.cause for finding in report.cameras.values()]

    assert causes("top", "right", "left") == ["swapped", None, "swapped"]
    assert causes("left", "new", None) == [None, "replaced", None]


def test_a_changed_resolution_fails():
    report = checked({"top": rigs.rig(0, size=(320, 240))["top"]})
    assert (report.verdict, report.moved) == ("fail", [])
    assert "'top' is 320x240, not 640x480" in report.message


def test_a_board_printed_too_small_is_not_blamed_on_a_camera():
    small = replace(BOARD, square_mm=38.8)
    report = checked({}, see=lambda *view: rigs.corners(*view, board=small))
    assert (report.verdict, report.moved) == ("fail", [])
    assert "97.0% of the size" in report.message


def test_a_noisy_camera_fails_on_reprojection_without_having_moved():
    def see(camera, held, random):
        noise_px = 0.6 * (camera is CAMERAS["top"])
        return [
            (i, x + random.normal(0, noise_px), y) for i, x, y in rigs.corners(camera, held, random)
        ]

    report = checked({}, see=see)
    assert (report.verdict, report.moved, report.cameras["top"].cause) == (
        "fail",
        [],
        "reprojection",
    )


@pytest.mark.parametrize("poses", [[], POSES[:4], POSES[:1] * 50])
def test_too_few_different_views_decide_nothing(poses):
    assert checked({}, poses=poses).verdict == "unknown"


def test_a_camera_that_is_missing_or_blind_is_unknown_while_the_others_are_judged():
    away = replace(FOUR["d"], pose=FOUR["d"].pose @ rigs.pose((0, 3, 0)))
    report = checked({"d": away}, FOUR)
    assert [finding.verdict for finding in report.cameras.values()] == [*["pass"] * 3, "unknown"]
    bumped = {"a": FOUR["a"].bumped((4, 0, 0)), "b": FOUR["b"], "c": FOUR["c"]}
    report = check(rigs.true_calibration(FOUR), rigs.still_sweep(bumped, POSES))
    assert (report.verdict, report.moved, report.cameras["d"].verdict) == ("fail", ["a"], "unknown")


def test_two_pairs_that_never_share_a_view_do_not_pass():
    sweep = rigs.still_sweep(FOUR, POSES * 2)
    halves = {
        name: replace(
            footage, detections=footage.detections[:24] if name in "ab" else footage.detections[24:]
        )
        for name, footage in sweep.cameras.items()
    }
    report = check(rigs.true_calibration(FOUR), Sweep(halves))
    assert report.verdict == "unknown"
    assert "No view ties" in report.message


def test_a_sweep_that_is_called_enough_catches_a_nudge():
    cameras = CAMERAS | {"top": CAMERAS["top"].bumped((0, 2, 0))}
    sweeps = (rigs.live_sweep(cameras, rigs.hand(4), seconds=s) for s in range(1, 20, 2))
    assert not progress(BOARD, next(sweeps)).enough
    enough = next(sweep for sweep in sweeps if progress(BOARD, sweep).enough)
    assert check(STORED, enough).moved == ["top"]


def test_the_hint_names_the_part_of_the_picture_that_lacks_the_board():
    camera = {"top": replace(CAMERAS["top"], pose=rigs.pose(shift=(0, 0, -0.8)))}
    poses = [p for p in rigs.still_poses(0, 60, reach_m=(0.3, 0.25, 0)) if p[0, 3] < -0.2]
    done = progress(BOARD, rigs.still_sweep(camera, poses), solving=["top"])
    assert "right of the picture of 'top'" in done.hint
    assert done.cameras["top"].cells[3][1] and not done.cameras["top"].cells[3][7]
    assert progress(BOARD, rigs.still_sweep(camera, [])).fraction == 0


def test_both_cameras_of_a_pair_are_told_how_many_views_they_shared():
    in_full_view = rigs.still_poses(0, 5, tilt_deg=10, reach_m=(0.15, 0.1, 0.1))
    report = checked({}, {name: CAMERAS[name] for name in ("left", "top")}, in_full_view)
    assert [finding.views for finding in report.cameras.values()] == [5, 5]


def test_a_noisy_camera_is_not_charged_with_the_error_of_a_moved_one():
    def see(camera, held, random):
        noise_px = 0.6 * (camera is CAMERAS["left"])
        found = rigs.corners(camera, held, random)
        return [(i, *random.normal(xy, noise_px)) for i, *xy in found]

    report = checked({"top": CAMERAS["top"].bumped((30, 0, 0))}, see=see)
    assert report.moved == ["top"] and report.cameras["left"].reprojection_px > 2
    assert "'left' fits to 0." in report.message


def test_one_pose_among_several_cameras_decides_nothing_unless_the_others_are_on_wrists():
    lenses = {n: STORED.cameras[n].changed(world_from_camera=None) for n in ("left", "right")}
    stored, sweep = (
        STORED.changed(cameras=STORED.cameras | lenses),
        rigs.still_sweep(CAMERAS, POSES),
    )
    report = check(stored, sweep)
    assert (report.verdict, report.cameras["right"].cause) == ("unknown", "no_pose")
    assert check(stored, sweep, wrists=lenses).verdict == "pass"
