"""A simulated station, which comes calibrated."""

from pathlib import Path

from rigd.config.station import Station
from rigd.config.templates import create_station
from rigd.store.calibrations import install_calibration
from rigd.store.store import Store
from rigd_calib.model import Calibration
from rigd_drivers.sim.calibration import nominal_calibration


def create_simulated_station(folder: Path, text: str) -> Station:
    station = create_station(folder, text)
    calibration = Calibration.model_validate(nominal_calibration(station.devices))
    install_calibration(Store(station.store_root), calibration)
    return station
