import numpy as np
import pytest

import rigd
from rigd.cli.episode_text import episode_lines
from rigd.timing.rig.learned import LearnedCamera
from rigd_drivers.sim.calibration import nominal_calibration
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.episode.takes import record
from tests.timing.rendered import Rendered

SIZE = {"driver": "sim", "width": 640, "height": 480}
CAMERAS = {"top": SIZE, "wrist": SIZE | {"arm": "main"}}


def test_a_true_model_is_stored_as_a_board_would_give_it_but_as_no_calibration(tmp_path):
    devices = {name: SimCamera(**table) for name, table in CAMERAS.items()} | {"main": SimArm()}
    rig, board = Rendered(devices, seed=0, seconds=0.1), nominal_calibration(devices)
    learned = {name: LearnedCamera(model=rig.camera(name)) for name in CAMERAS}
    with rigd.open_episode(record(tmp_path, seconds=0.1, cameras=CAMERAS, learned=learned)) as take:
        assert take.calibration is None and not take.meta["calibrated"]
        geometry = take.meta["learned_geometry"]
        assert "Camera top, learned from motion with no board" in "".join(
            episode_lines("", take, ())
        )
    for name in CAMERAS:
        assert (geometry[name]["source"], geometry[name]["size"]) == ("learned", [640, 480])
        assert geometry[name]["matrix"] == pytest.approx(np.array(board["cameras"][name]["matrix"]))
    top, wrist = (geometry[name]["arms"]["main"] for name in CAMERAS)
    world_from_camera = np.array(board["arms"]["main"]["world_from_base"]) @ top["base_from_camera"]
    assert np.allclose(world_from_camera, board["cameras"]["top"]["world_from_camera"], atol=1e-6)
    assert np.allclose(
        wrist["flange_from_camera"], board["cameras"]["wrist"]["flange_from_camera"], atol=1e-6
    )
