"""Writes a new station file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from rigd.config.location import DEFAULT_FILE
from rigd.config.station import Station, load_station
from rigd.errors import RigdError
from rigd.store.calibrations import install_calibration
from rigd.store.store import Store
from rigd_calib.model import Calibration
from rigd_drivers.sim.calibration import nominal_calibration

SMALL_PICTURES = {"driver": "sim", "width": 320, "height": 240}


def commented(comment: str, table: Mapping[str, Any]) -> str:
    """A table as TOML, below a comment."""
    return "".join(f"# {line}\n" for line in comment.splitlines()) + tomli_w.dumps(table)


def header(name: str, preset: str, plugin_files: Sequence[Path] = ()) -> str:
    plugins = {"plugins": list(map(str, plugin_files))} if plugin_files else {}
    return commented(
        "A rigd station. docs/configuration.md lists every key.\n"
        'The preset sets the limits: "standard" allows 10 ms of skew, and "webcam" 33 ms.',
        {"name": name, "preset": preset, "store": ".", **plugins},
    )


def simulated_station(seed: int = 0) -> str:
    cameras = {
        "top": {**SMALL_PICTURES, "view": "top"},
        "front": {**SMALL_PICTURES, "view": "front"},
        "wrist": {**SMALL_PICTURES, "arm": "main", "depth": True},
    }
    return "\n".join(
        [
            header("sim", "standard"),
            commented("Break these on purpose with `rigd sim`.", {"cameras": cameras}),
            commented("A leader and its follower.", {"arms": {"main": {"driver": "sim"}}}),
            commented("Another seed is another world.", {"sim": {"seed": seed}}),
        ]
    )


def replayed_station(dataset: Path) -> str:
    from rigd.timing.arms.types import described_model
    from rigd_drivers.datasets import DatasetError
    from rigd_drivers.replay.playlist import device_tables

    try:
        tables = device_tables(dataset, described_model)
    except DatasetError as error:
        raise RigdError(str(error)) from error
    off = {"geometry": False, "rest": False, "watch": False}
    return "\n".join(
        [
            header("replay", "webcam"),
            commented("The dataset plays in a loop, as live devices.", tables),
            commented("A recording cannot show a board or rest when asked to.", {"check": off}),
        ]
    )


def require_no_station(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise RigdError(f"{folder} is a file. Give a folder.")
    if os.path.lexists(file := folder / DEFAULT_FILE):
        raise RigdError(f"{file} exists already. Edit it, or choose another folder.")


def create_station(folder: Path, text: str) -> Station:
    require_no_station(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / DEFAULT_FILE).open("x", encoding="utf-8") as new:
        new.write(text)
    return load_station(folder)


def create_simulated_station(folder: Path, text: str) -> Station:
    station = create_station(folder, text)
    calibration = Calibration.model_validate(nominal_calibration(station.devices))
    install_calibration(Store(station.store_root), calibration)
    return station
