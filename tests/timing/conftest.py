import pytest

from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.timing.rendered import Rendered


@pytest.fixture(scope="package")
def wrist_film():
    devices = {"wrist": SimCamera(arm="left", width=320, height=240), "left": SimArm(side="left")}
    station = Rendered(devices, seed=0, seconds=20)
    return station.joints(), list(station.pictures("wrist"))
