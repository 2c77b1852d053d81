"""The unit of a dataset that states none is guessed once, and said."""

import numpy as np
import pytest

from rigd_drivers.datasets.episode import ReadOptions
from rigd_drivers.units import guess_unit
from tests.audit.test_episode import report_on
from tests.datasets import sets

ROWS = 90


def degrees(idle):
    noise = np.random.default_rng(0).normal(0, 0.05, (2, ROWS, 6))
    state, action = (2 + (0 if idle else 90) * sets.path(6, ROWS, ahead) for ahead in (0, 2))
    return {"observation.state": state + noise[0], "action": action + noise[1]}


def complaints(report):
    return [{f.name for f in each.result.complaints} for each in report.episodes()]


def test_an_idle_episode_takes_its_datasets_unit(tmp_path):
    report = report_on(sets.write_lerobot(tmp_path, {0: degrees(True), 1: degrees(False)}))
    assert complaints(report) == [{"gripper_idle"}, set()]
    assert any("taken for degrees" in note for note in report.notes)


def test_the_user_can_give_the_unit(tmp_path):
    root = sets.write_lerobot(tmp_path, {0: degrees(True)})
    assert "jitter" in complaints(report_on(root))[0]
    report = report_on(root, reading=ReadOptions(units="deg"))
    assert complaints(report) == [{"gripper_idle"}]
    assert not any("taken for" in note for note in report.notes)


@pytest.mark.parametrize(
    ("per_radian", "unit"),
    [(1, "rad"), (57.3, "deg_or_percent"), (250, "deg"), (2000, "counts"), (57_300, "millidegree")],
)
def test_the_size_of_the_values_tells_the_unit(per_radian, unit):
    assert guess_unit(sets.path(6, ROWS) * per_radian) == unit


def test_an_encoders_steps_tell_an_idle_arm_in_degrees():
    counts = np.random.default_rng(0).integers(-1, 2, (ROWS, 6)) + np.arange(6) * 9
    assert guess_unit(counts * 360 / 4096) == "deg_or_percent"
    assert guess_unit(counts * 2 * np.pi / 4096) == "rad"
