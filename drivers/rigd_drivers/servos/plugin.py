"""The records of the `dynamixel` and `feetech` drivers."""

from rigd_drivers.device import Device, Site
from rigd_drivers.driver import Driver
from rigd_drivers.servos.settings import ServoSettings


def _open(name: str, settings: ServoSettings, site: Site) -> Device:
    from rigd_drivers.servos.device import ServoDevice

    return ServoDevice(name, settings, site)


DYNAMIXEL = Driver("dynamixel", _open, arm=ServoSettings)
FEETECH = Driver("feetech", _open, arm=ServoSettings)
