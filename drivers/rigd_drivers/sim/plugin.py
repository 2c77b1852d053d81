"""The record of the `sim` driver."""

from rigd_drivers.device import Device, Site
from rigd_drivers.driver import Driver
from rigd_drivers.sim.settings import SimArm, SimCamera


def _open(name: str, settings: SimCamera | SimArm, site: Site) -> Device:
    from rigd_drivers.sim.arm import ArmSource
    from rigd_drivers.sim.live import LiveDevice

    if isinstance(settings, SimArm):
        return LiveDevice(ArmSource(name, settings, site.seed), site, arm=settings)
    from rigd_drivers.sim.camera import CameraSource

    return LiveDevice(CameraSource(name, settings, site.seed), site)


SIM = Driver("sim", _open, camera=SimCamera, arm=SimArm, is_simulated=True, takes_faults=True)
