"""Stations whose drivers come from a file."""

from pathlib import Path

from rigd.config.station import station_from

LOAD_CELL = Path(__file__).parents[2] / "examples/plugin/rigd_example/load_cell.py"
ACME = Path(__file__).with_name("acme.py")


def station_with(folder, plugin, **tables):
    return station_from({"plugins": [str(plugin)], **tables}, folder / "station.toml")


def acme(**code):
    return {"driver": "acme", **code}
