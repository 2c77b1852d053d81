"""The record of the `replay` driver."""

from rigd_drivers.device import Device, Site
from rigd_drivers.driver import Driver
from rigd_drivers.replay.settings import ReplayArm, ReplayCamera


def _open(name: str, settings: ReplayCamera | ReplayArm, site: Site) -> Device:
    from rigd_drivers.replay.sources import open_arm, open_camera

    if isinstance(settings, ReplayArm):
        return open_arm(name, settings, site)
    return open_camera(name, settings, site)


REPLAY = Driver("replay", _open, camera=ReplayCamera, arm=ReplayArm, takes_faults=True)
