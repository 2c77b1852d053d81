"""Finds serial adapters."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from serial.tools import list_ports

from rigd_drivers.device import DeviceError
from rigd_drivers.servos.settings import BusSettings, resolve

USB_SERIAL_SYSFS = Path("/sys/bus/usb-serial/devices")
INTERFACE_0 = ":1.0"


@dataclass(frozen=True)
class Adapter:
    """A serial adapter that is plugged in."""

    path: str
    serial: str | None = None
    usb_port: str | None = None

    def __str__(self) -> str:
        return f"{self.path} (serial {self.serial or 'none'}, USB port {self.usb_port or 'none'})"

    def latency_timer_ms(self) -> int | None:
        """How long it keeps a reply back. Only FTDI adapters have this timer."""
        try:
            return int(self._latency_timer_file().read_text())
        except (OSError, ValueError):
            return None

    def latency_warning(self) -> str | None:
        timer_ms = self.latency_timer_ms()
        if timer_ms is None or timer_ms <= 1:
            return None
        return (
            f"{self.path} keeps each reply back for up to {timer_ms} ms. "
            f"Run: echo 1 | sudo tee {self._latency_timer_file()}"
        )

    def _latency_timer_file(self) -> Path:
        return USB_SERIAL_SYSFS / Path(self.path).name / "latency_timer"


def list_adapters() -> list[Adapter]:
    """Every USB serial adapter. None is opened."""
    return [
        Adapter(port.device, port.serial_number or None, port.location.removesuffix(INTERFACE_0))
        for port in sorted(list_ports.comports())
        if port.location
    ]


def find_adapter(settings: BusSettings, config_dir: Path) -> Adapter:
    try:
        adapters = list_adapters()
    except (TypeError, ValueError) as error:  # pyserial met a half-removed device.
        raise DeviceError("A serial adapter is being plugged or unplugged. Try again.") from error
    if not settings.path:
        return _choose(adapters, settings)
    path = resolve(settings.path, config_dir)
    real_path = os.path.realpath(path)
    if not os.access(real_path, os.F_OK):
        raise DeviceError(f"{path} does not exist. Plug the adapter in, or correct `path`.")
    return next((found for found in adapters if found.path == real_path), Adapter(real_path))


def _choose(adapters: Sequence[Adapter], settings: BusSettings) -> Adapter:
    matches = [
        adapter
        for adapter in adapters
        if settings.serial in (None, adapter.serial)
        and settings.usb_port in (None, adapter.usb_port)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = " or ".join(f'usb_port = "{adapter.usb_port}"' for adapter in matches)
        raise DeviceError(
            f"{len(matches)} adapters have the serial {settings.serial}. "
            f"Tell them apart with {choices}."
        )
    keys = {"the serial": settings.serial, "the USB port": settings.usb_port}
    wanted = " and ".join(f"{key} {value}" for key, value in keys.items() if value)
    found = ", ".join(map(str, adapters)) or "none"
    raise DeviceError(
        f"No serial adapter has {wanted}. Plug it in, or correct the station file. Found: {found}."
    )
