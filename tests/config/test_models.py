"""The `model` key, and which model each arm of a station gets."""

import shutil

import numpy as np
import pytest

from rigd.cli.calib_live import station_setup
from rigd.config.models import station_arms
from rigd.errors import RigdError
from rigd.setup.templates import create_station
from rigd_calib.arms.shipped import load_kinematics
from rigd_calib.model import IDENTITY, Arm, Calibration, Camera, Reading
from rigd_drivers.sim.kinematics import URDF
from rigd_drivers.streams import Hardware, JointStream

NAMES = list("abcdef")
STATE = JointStream(
    name="main_state",
    role="state",
    arm="main",
    names=NAMES,
    units=["rad"] * 6,
    hardware=Hardware(model="ur3e_follower"),
)
CALIBRATION = Calibration(
    world="board",
    cameras={"top": Camera.of(size=(4, 4), matrix=np.eye(3))},
    arms={
        "main": Arm(
            world_from_base=IDENTITY,
            kinematics=load_kinematics("ur5"),
            readings=[Reading(channel=name, offset=0.01) for name in NAMES],
        )
    },
)
TAP_ARM = '[arms.main]\ndriver = "tap"\n'
PLUGIN = """
import rigd

class Settings(rigd.ArmSettings):
    model: str = "{}"

DRIVER = rigd.Driver("mine", print, arm=Settings)
"""


def model_of(station, calibration=None):
    station.require_drivers()
    motion = STATE, [0], np.zeros((1, 6))
    return station_arms(station, calibration, [motion]).models.get("main")


@pytest.mark.parametrize(
    ("key", "calibration", "name", "offset"),
    [
        ("", None, "ur3e", 0),
        ("", CALIBRATION, "ur5", 0.01),
        ('model = "UR5"', CALIBRATION, "ur5", 0.01),
        ('model = "ur10"', CALIBRATION, "ur10", 0),
        ('model = "my.urdf:flange"', None, "rigd_sim_arm", 0),
    ],
)
def test_the_key_outweighs_the_calibration_and_that_the_driver(
    tmp_path, key, calibration, name, offset
):
    shutil.copy(URDF, tmp_path / "my.urdf")
    model = model_of(create_station(tmp_path, TAP_ARM + key), calibration)
    assert (model.kinematics.name, model.readings[0].offset) == (name, offset)


def test_none_switches_the_model_off(tmp_path):
    assert model_of(create_station(tmp_path, TAP_ARM + 'model = "none"'), CALIBRATION) is None


def test_a_tap_arms_table_opens_the_tap_and_no_device_of_its_own(tmp_path):
    assert list(create_station(tmp_path, TAP_ARM).devices) == ["tap"]


def test_a_file_without_the_key_keeps_its_configuration(tmp_path):
    station = create_station(tmp_path, '[arms.main]\ndriver = "sim"')
    assert "model" not in station.model_dump()["arms"]["main"]


def test_a_wrong_model_stops_only_commands_that_open_devices(tmp_path):
    station = create_station(tmp_path, TAP_ARM + 'model = "so102"')
    with pytest.raises(RigdError, match=r"arms\.main\.model: 'so102' is neither .* so101"):
        station.require_drivers()


@pytest.mark.parametrize(
    ("default", "key", "name"),
    [("lite6", "", "lite6"), ("lite6", 'model = "yam"', "yam"), ("A", 'model = "B"', "ur3e")],
)
def test_a_plugin_names_its_model_or_keeps_a_key_of_its_own(tmp_path, default, key, name):
    (tmp_path / "mine.py").write_text(PLUGIN.format(default))
    station = create_station(
        tmp_path, f'plugins = ["mine.py"]\n[arms.main]\ndriver = "mine"\n{key}'
    )
    assert model_of(station).kinematics.name == name


def test_a_plugins_own_key_may_name_an_arm_that_rigd_does_not_ship(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN.format("lite6"))
    text = 'plugins = ["mine.py"]\n[arms.main]\ndriver = "mine"\nmodel = "uf850"'
    assert model_of(create_station(tmp_path, text)).kinematics.name == "ur3e"  # The stream's.


@pytest.mark.parametrize(
    ("camera", "model", "current", "texts", "solved"),
    [
        ('arm = "main"', "piper", None, [], {"main": "piper"}),
        ('arm = "main"', "piper", None, ["main=tap"], {"main": None}),
        ('arm = "main"', "piper", None, ["main=none"], {}),
        ("", "piper", None, [], {}),
        ("", "piper", CALIBRATION, [], {"main": "piper"}),
        ("", "none", CALIBRATION, [], {"main": "ur5"}),
    ],
)
def test_a_solve_takes_the_model_of_an_arm_that_carries_a_camera_or_was_solved(
    tmp_path, camera, model, current, texts, solved
):
    text = f'[cameras.top]\ndriver = "sim"\n{camera}\n{TAP_ARM}model = "{model}"'
    arms = station_setup(create_station(tmp_path, text), current, texts).arms
    assert {name: each and each.name for name, each in arms.items()} == solved
