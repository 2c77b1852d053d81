from pathlib import Path

import pytest
import yaml

from rigd.config.station import load_station

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples/stations"
ARMS = {
    "so101-webcams.toml": {"main"},
    "aloha-realsense.toml": {"left", "right"},
    "ur-gello-oak.toml": {"main"},
}


@pytest.mark.parametrize("file", sorted(EXAMPLES.iterdir()), ids=lambda file: file.name)
def test_it_loads_and_has_every_role_of_each_arm_that_carries_a_camera(file):
    station = load_station(file)
    station.require_drivers()
    assert {camera.arm for camera in station.cameras.values()} - {None} == ARMS[file.name]
    for arm in ARMS[file.name]:
        assert {f"{arm}_leader", f"{arm}_command", f"{arm}_state"} <= set(station.required_streams)


def test_aloha_requires_what_its_bridge_publishes():
    bridged = yaml.safe_load((ROOT / "integrations/examples/aloha.yaml").read_text())
    assert set(load_station(EXAMPLES / "aloha-realsense.toml").tap.required) == set(bridged)
