from typing import Annotated

import typer

from rigd.cli.common import ConfigOption, bad_input, terminal
from rigd.errors import RigdError, did_you_mean

app = typer.Typer()


@app.command()
def teleop(
    arm: Annotated[
        str | None, typer.Argument(help="One pair of the station file. By default all of them.")
    ] = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Set the arms up by hand. Nothing is driven.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Drive a follower arm from a leader. It has never been run on a physical arm."""
    from rigd.config.station import load_station
    from rigd_drivers.device import DeviceError
    from rigd_drivers.tap.settings import TapSettings

    station = load_station(config)
    if not station.teleop:
        raise RigdError(f"{station.file} has no [teleop.ARM] table. docs/servos.md shows one.")
    if arm is not None and arm not in station.teleop:
        raise RigdError(f"There is no [teleop.{arm}]. {did_you_mean(arm, station.teleop)}")
    pairs = {name: pair for name, pair in station.teleop.items() if arm in (None, name)}
    folder = station.file.parent
    with bad_input(DeviceError):
        if calibrate:
            from rigd.teleop.dialogue import CalibrationDialogue
            from rigd.teleop.guided_calibration import calibrate as calibrate_by_hand

            for name, pair in pairs.items():
                calibrate_by_hand(name, pair, folder, CalibrationDialogue(terminal()))
        else:
            from rigd.teleop.run import drive

            drive(pairs, folder, (station.tap or TapSettings()).address(folder))
