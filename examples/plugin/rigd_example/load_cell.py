"""A load cell behind Linux's HX711 driver, which shows its reading as a file."""

import time
from pathlib import Path

import rigd


class LoadCellSettings(rigd.DeviceSettings):  # The keys of [signals.NAME].
    path: str
    newtons_per_count: float = 1.0


class LoadCell:
    def __init__(self, name, settings, site):
        self.name, self.settings, self.seq = name, settings, 0
        self.path = site.config_dir / settings.path
        self.stream = rigd.SignalStream(
            name=name, names=("force",), units=("N",), clock_source="round_trip"
        )

    def read(self, timeout_s):
        time.sleep(0.01)
        request_ns = time.monotonic_ns()
        try:
            counts = self.path.read_text().strip()
        except OSError as error:
            raise rigd.DeviceError(f"Cannot read {self.path}. Plug the load cell in.") from error
        if not counts:
            return []
        self.seq += 1
        stamp = rigd.Stamp(time.monotonic_ns(), self.seq, request_ns=request_ns)
        reading = rigd.Reading(self.name, stamp, [int(counts) * self.settings.newtons_per_count])
        return [self.stream, reading] if self.seq == 1 else [reading]

    def close(self):
        pass


def discover():
    for path in Path("/sys/bus/platform/drivers/hx711").glob("*/iio:device*/in_voltage0_raw"):
        yield rigd.FoundDevice("signal", "HX711 load cell", {"path": str(path)})


DRIVER = rigd.Driver("load_cell", LoadCell, signal=LoadCellSettings, discover=discover)
