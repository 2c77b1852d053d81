"""Physical cameras. Each folder is a driver, and the modules here are what they share."""

from collections.abc import Iterator
from contextlib import contextmanager

from rigd_drivers.device import DeviceError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of a driver, turn the lack of its SDK into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DeviceError(
            f"The package {error.name} is not installed. "
            f"In rigd's source folder, run: pip install '.[{extra}]'"
        ) from error
    except ImportError as error:
        raise DeviceError(
            f"The camera's SDK does not load: {error}. "
            "On Debian or Ubuntu, run: sudo apt install libusb-1.0-0 libudev1"
        ) from error
