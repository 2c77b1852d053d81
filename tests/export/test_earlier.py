"""What is added to an earlier release's export is written as that release wrote it."""

import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.export.commands import run
from tests.export.crafted import rows, shown
from tests.export.earlier import EXPORTS, record
from tests.export.test_rlds import read


@pytest.fixture
def added_to(store, tmp_path):
    """Appends an episode with the very values and stamps of the one that the export holds."""

    def add(name, **changes):
        with tarfile.open(Path(__file__).with_name("robot-exports-0.1.tar.xz")) as archive:
            archive.extractall(tmp_path, filter="data")
        robot, typed = EXPORTS[name]
        record(store, robot, **changes)
        run("export", store, tmp_path / name, "--append", "--jobs", 1, *typed)
        return tmp_path / name

    return add


@pytest.mark.parametrize(
    ("name", "first_joint", "robot_type"),
    [
        ("so101", "shoulder_pan", "so_follower"),
        ("koch", "shoulder_pan.pos", "XL430-W250, XL330-M288"),
    ],
)
def test_lerobot_keeps_its_units_names_and_pairing(added_to, name, first_joint, robot_type):
    out = added_to(name)
    then, now = rows(out, 0), rows(out, 1)
    np.testing.assert_allclose(then["capture.offset_ns.wrist"], -29e6, atol=2)
    assert now.keys() == then.keys()
    for key in then.keys() - {"index", "episode_index", "timestamp"}:
        np.testing.assert_array_equal(now[key], then[key], key)
    assert shown(out, "wrist", 1) == shown(out, "wrist", 0)
    info = json.loads((out / "meta/info.json").read_text())
    assert (info["features"]["action"]["names"][0], info["robot_type"]) == (first_joint, robot_type)


def test_aloha_keeps_its_even_rows_and_is_not_padded(added_to):
    out = added_to("aloha", duration_s=1)
    with h5py.File(out / "episode_0.hdf5") as then, h5py.File(out / "episode_1.hdf5") as now:
        assert (len(then["action"]), len(now["action"])) == (25, 50)
        for key in ("action", "observations/qpos", "capture/time_ns", "capture/frame/wrist"):
            np.testing.assert_array_equal(now[key][:24], then[key][:24], key)


def test_rlds_keeps_its_steps(added_to):
    then, now = map(read, sorted(added_to("rlds").glob("1.0.0/*.tfrecord-*")))
    for key in ("action", "observation/state", "capture/time_ns", "capture/frame/wrist"):
        assert now[f"steps/{key}"] == then[f"steps/{key}"]
