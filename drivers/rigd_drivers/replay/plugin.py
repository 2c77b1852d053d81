"""The record of the `replay` driver."""

from rigd_drivers.device import Device, Site
from rigd_drivers.driver import Driver
from rigd_drivers.replay.settings import ReplayArm, ReplayCamera


def _open(name: str, settings: ReplayCamera | ReplayArm, site: Site) -> Device:
    from rigd_drivers.replay.devices import ArmReplay, CameraReplay
    from rigd_drivers.sim.live import LiveDevice

    if isinstance(settings, ReplayArm):
        return LiveDevice(ArmReplay(name, settings, site), site)
    return LiveDevice(CameraReplay(name, settings, site), site)


REPLAY = Driver("replay", _open, camera=ReplayCamera, arm=ReplayArm, takes_faults=True)
