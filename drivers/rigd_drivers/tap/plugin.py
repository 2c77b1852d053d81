"""The record of the `tap` driver, whose one device is `[tap]`."""

from rigd_drivers.device import Device, Site
from rigd_drivers.driver import Driver
from rigd_drivers.tap.settings import TapArm, TapSettings


def _open(name: str, settings: TapSettings, site: Site) -> Device:
    from rigd_drivers.tap.device import Tap

    remote = [settings.remote] if settings.remote else []
    return Tap([settings.address(site.config_dir), *remote], settings.group)


TAP = Driver("tap", _open, arm=TapArm, is_pushed=True)
