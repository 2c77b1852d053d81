from dataclasses import replace

import numpy as np
import pytest

from rigd_calib.errors import CalibError, PoorSweepError
from rigd_calib.geometry import from_step
from rigd_calib.optics.lens import Lens
from rigd_calib.optics.scene import CAMERA_PARAMETERS
from rigd_calib.optics.seed import seed_scene
from rigd_calib.optics.tracks import CornerTrack
from rigd_calib.optics.views import choose_instants, views_at
from rigd_calib.solve import RigSetup, solve, solve_again
from rigd_calib.sweep import Sweep
from tests.calib import rigs
from tests.calib.rigs import BOARD, apart

CAMERAS = rigs.rig(0)
POSES = rigs.still_poses(0, 60)
FISHEYE = rigs.TrueCamera(
    rigs.pose(shift=(0, 0, -0.35)), focal=260, distortion=(0.03, -0.01, 0, 0), fisheye=True
)


def assert_true(calibration, cameras, mm=1.5, deg=0.15):
    world = cameras[calibration.world.removeprefix("camera:")].pose
    for name, camera in cameras.items():
        solved = calibration.cameras[name]
        assert solved.matrix[0][0] == pytest.approx(camera.focal, rel=0.003)
        error = apart(np.linalg.inv(world) @ camera.pose, solved.world_from_camera)
        assert np.less(error, (mm, deg)).all(), (name, error)


def without(sweep, name, drop):
    footage = sweep.cameras[name]
    kept = [found for index, found in enumerate(footage.detections) if not drop(index)]
    return Sweep(sweep.cameras | {name: replace(footage, detections=kept)})


@pytest.mark.parametrize("camera", [CAMERAS["top"], FISHEYE])
def test_the_jacobian_agrees_with_finite_differences(camera):
    sweep = rigs.live_sweep({"a": camera}, rigs.hand(0), seconds=3)
    tracks = {"a": CornerTrack.of(BOARD, sweep.cameras["a"])}
    views = views_at(tracks, choose_instants(tracks, 5))
    scene = seed_scene(BOARD, views, {"a": Lens.of(camera.stored())}, {"a": camera.pose})
    analytic = scene.jacobian("a")
    for index, step in enumerate(np.eye(analytic.shape[-1]) * 1e-7):
        board, own, shape = np.split(step, [6, 6 + CAMERA_PARAMETERS])
        cameras = {"a": scene.cameras["a"].stepped(own)}
        moved = replace(scene, boards=scene.boards @ from_step(board), cameras=cameras, shape=shape)
        numeric = (moved.residual("a") - scene.residual("a")) / 1e-7
        assert analytic[..., index] == pytest.approx(numeric, rel=1e-3, abs=1e-3)


def test_a_bent_board_wrong_corners_and_a_view_out_of_step_do_not_spoil_a_solve():
    def see(camera, held, random):
        if camera is CAMERAS["top"] and held is POSES[7]:
            held = POSES[8]
        found = rigs.corners(camera, held, random, bend_mm=1.5)
        return [(i, x + 9 * (random.random() < 0.02), y) for i, x, y in found]

    calibration = solve(BOARD, rigs.still_sweep(CAMERAS, POSES, see=see))
    assert_true(calibration, CAMERAS)
    assert calibration.quality.verdict == "pass"


def test_cameras_need_not_all_share_a_view():
    sweep = rigs.still_sweep(CAMERAS, rigs.still_poses(1, 120))
    chain = without(without(sweep, "left", lambda i: i % 2), "right", lambda i: not i % 2)
    assert_true(solve(BOARD, chain), CAMERAS)
    with pytest.raises(
        PoorSweepError, match="'right' saw the board too seldom together with 'left'"
    ):
        solve(BOARD, Sweep({name: chain.cameras[name] for name in ("left", "right")}))


def test_free_running_cameras_are_solved_before_their_delays_are_known():
    cameras = {name: CAMERAS[name] for name in ("left", "top")}
    sweep = rigs.live_sweep(cameras, rigs.hand(2), seconds=40)
    late = [(time_ns + 90_000_000, found) for time_ns, found in sweep.cameras["top"].detections]
    calibration = solve(
        BOARD, Sweep(sweep.cameras | {"top": replace(sweep.cameras["top"], detections=late)})
    )
    assert_true(calibration, cameras, mm=2.5, deg=0.2)
    assert calibration.cameras["top"].rms_px < 0.2


def test_a_fisheye_is_recognised_when_the_board_reaches_its_edges():
    """Nearer its middle, a pinhole may fit as well, and is then preferred."""
    poses = rigs.still_poses(0, 60, tilt_deg=40, reach_m=(0.45, 0.3, 0.1))
    solved = solve(BOARD, rigs.still_sweep({"wide": FISHEYE}, poses)).cameras["wide"]
    assert (solved.model, len(solved.distortion)) == ("fisheye", 4)
    assert solved.matrix[0][0] == pytest.approx(260, rel=0.003)


def test_known_lenses_are_kept_exactly_but_not_at_another_size():
    lenses = {name: camera.stored() for name, camera in CAMERAS.items()}
    sweep = rigs.still_sweep(CAMERAS, POSES[:10])
    calibration = solve(BOARD, sweep, RigSetup(lenses=lenses))
    assert_true(calibration, CAMERAS, mm=0.6, deg=0.05)
    assert calibration.cameras["top"].matrix == lenses["top"].matrix
    with pytest.raises(CalibError, match="known for 1280x960"):
        solve(
            BOARD, sweep, RigSetup(lenses=lenses | {"top": lenses["top"].changed(size=(1280, 960))})
        )


@pytest.mark.parametrize(
    ("poses", "reason"),
    [
        (POSES[:1] * 30, "only 1 of the 3"),
        (rigs.still_poses(0, 30, tilt_deg=0), "too little rotation"),
        (
            [rigs.pose(shift=(0, 0, 0.9)) @ p for p in rigs.still_poses(0, 30, reach_m=(0, 0, 0))],
            "covered only",
        ),
        ([], "never saw"),
    ],
)
def test_a_poor_sweep_is_refused_with_the_reason(poses, reason):
    facing = replace(CAMERAS["top"], pose=rigs.pose(shift=(0, 0, -0.8)))
    with pytest.raises(PoorSweepError, match=reason):
        solve(BOARD, rigs.still_sweep({"top": facing}, poses))


@pytest.mark.parametrize("zoom", [1, 1.03])
def test_one_camera_is_solved_again_alone_and_its_lens_only_if_that_changed(zoom):
    stored, top = rigs.true_calibration(CAMERAS), CAMERAS["top"]
    moved = replace(top.bumped((30, 0, 10), (0, 4, 0)), focal=top.focal * zoom)
    again = solve_again(stored, rigs.still_sweep(CAMERAS | {"top": moved}, POSES), ["top"])
    assert again.cameras["left"] == stored.cameras["left"]
    assert np.less(apart(moved.pose, again.cameras["top"].world_from_camera), (1, 0.1)).all()
    assert (again.cameras["top"].matrix == stored.cameras["top"].matrix) == (zoom == 1)


def test_a_fisheye_that_is_asked_for_replaces_a_known_pinhole():
    setup = RigSetup(lenses={"wide": CAMERAS["top"].stored()}, models={"wide": "fisheye"})
    solved = solve(BOARD, rigs.still_sweep({"wide": FISHEYE}, POSES[:20]), setup).cameras["wide"]
    assert (solved.model, solved.matrix[0][0]) == ("fisheye", pytest.approx(260, rel=0.01))
