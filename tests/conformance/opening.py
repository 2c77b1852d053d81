from rigd.plugins import Plugins
from rigd_drivers.driver import Driver


def open_device(settings, name, site):
    """The device of these settings, through its driver's installed record."""
    return Plugins().one(Driver, settings.driver).record.open(name, settings, site)
