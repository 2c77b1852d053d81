"""The record of the `ur` driver."""

from rigd_drivers.driver import Driver
from rigd_drivers.ur.device import UrArm, UrSettings

UR = Driver("ur", lambda name, settings, site: UrArm(name, settings), arm=UrSettings)
