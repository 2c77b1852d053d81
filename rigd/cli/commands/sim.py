"""`rigd sim`: break a running simulated or replayed station on purpose."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption, terminal
from rigd.errors import RigdError, did_you_mean

if TYPE_CHECKING:
    from rigd.config.station import Station
    from rigd_drivers.sim.events import Fault, Kind

app = typer.Typer()
faults = typer.Typer(help="Break a running simulated station on purpose.", no_args_is_help=True)
app.add_typer(faults, name="sim")

SIGNED = {"ignore_unknown_options": True}  # So that -50 is a number and not an option.
PICTURE_FAULTS = ("cover", "flicker", "person", "nudge")
ACTIVITIES = "work, wave, wipe, rest, board-sweep, board-on-table, gripper-snap"

DEVICE_HELP = "A camera or an arm of the station file."
Device = Annotated[str, typer.Argument(help=DEVICE_HELP)]
Percent = Annotated[float, typer.Argument(min=0, max=100)]
Duration = Annotated[
    float | None,
    typer.Option(
        "--for", metavar="SECONDS", help="End by itself. By default it lasts until clear."
    ),
]


@faults.command(context_settings=SIGNED)
def skew(
    device: Device,
    ms: Annotated[float, typer.Argument(min=-5000, max=5000)],
    seconds: Duration = None,
    config: ConfigOption = None,
) -> None:
    """Show the world as it was MS earlier. The stamps do not change."""
    _inject(config, "skew", device, f"is skewed by {ms:g} ms", seconds, ms)


@faults.command(context_settings=SIGNED)
def drift(
    device: Device,
    ms_per_s: Annotated[float, typer.Argument(min=-500, max=500)],
    seconds: Duration = None,
    config: ConfigOption = None,
) -> None:
    """Let the skew grow by MS_PER_S each second."""
    _inject(config, "drift", device, f"drifts by {ms_per_s:g} ms a second", seconds, ms_per_s)


@faults.command()
def jitter(
    device: Device,
    ms: Annotated[float, typer.Argument(min=0, max=100)],
    seconds: Duration = None,
    config: ConfigOption = None,
) -> None:
    """Take each sample early or late, with a standard deviation of MS. The stamps do not change."""
    _inject(config, "jitter", device, f"jitters by {ms:g} ms", seconds, ms)


def _add_command(kind: "Fault", result: str, summary: str) -> None:
    """Adds a fault's command. It takes a percentage if `result` has a place for one."""

    def plain(device: Device, seconds: Duration = None, config: ConfigOption = None) -> None:
        _inject(config, kind, device, result, seconds)

    def sized(
        device: Device, percent: Percent, seconds: Duration = None, config: ConfigOption = None
    ) -> None:
        _inject(config, kind, device, result.format(f"{percent:g}%"), seconds, percent)

    faults.command(kind, help=summary)(sized if "{}" in result else plain)


_add_command("drops", "drops {} of its samples", "Lose PERCENT of the samples.")
_add_command(
    "repeats",
    "repeats {} of its samples",
    "Send the sample before in place of PERCENT of the samples.",
)
_add_command("freeze", "is frozen", "Send one sample again and again, with fresh stamps.")
_add_command("hang", "hangs", "Go silent until the device is opened again.")
_add_command("unplug", "is unplugged", "Lose the device, and fail to open it.")
_add_command("cover", "is covered", "Cover a camera's lens.")
_add_command("flicker", "flickers by {}", "Let a camera's exposure hunt by PERCENT.")
_add_command("person", "sees a person", "Move somebody's arm about in a camera's view.")


@faults.command()
def clock_reset(device: Device, config: ConfigOption = None) -> None:
    """Start the device's clock again from zero."""
    _inject(config, "clock_reset", device, "has reset its clock")


@faults.command()
def nudge(
    device: Device,
    mm: Annotated[float, typer.Argument(min=0, max=50)],
    degrees: Annotated[float, typer.Argument(min=0, max=10)] = 0,
    seconds: Duration = None,
    config: ConfigOption = None,
) -> None:
    """Move a camera by MM, and turn it by DEGREES."""
    result = f"is moved by {mm:g} mm and turned by {degrees:g} degrees"
    _inject(config, "nudge", device, result, seconds, mm, degrees)


@faults.command()
def clear(
    device: Annotated[str | None, typer.Argument(help=f"{DEVICE_HELP} By default all.")] = None,
    config: ConfigOption = None,
) -> None:
    """End the faults, and put nudged cameras back."""
    _inject(config, "clear", device, "has no faults now")


@faults.command()
def operator(
    activity: Annotated[str, typer.Argument(help=f"One of: {ACTIVITIES}.")],
    config: ConfigOption = None,
) -> None:
    """Tell the simulated operator what to do."""
    from rigd_drivers.sim import events

    kinds = {kind.replace("_", "-"): kind for kind in events.ACTIVITIES}
    if activity not in kinds:
        raise RigdError(f"There is no activity '{activity}'. {did_you_mean(activity, kinds)}")
    _inject(config, kinds[activity], None, f"goes over to {activity}")


def _inject(
    config: Path | None,
    kind: "Kind",
    device: str | None,
    result: str,
    seconds: float | None = None,
    amount: float = 0,
    degrees: float = 0,
) -> None:
    from rigd.config.station import load_station
    from rigd.daemon.client import Client
    from rigd_drivers.sim.events import append

    if not (math.isfinite(amount) and math.isfinite(degrees)):
        raise RigdError("The size of a fault must be a number.")
    if seconds is not None and not 0 < seconds < math.inf:
        raise RigdError("--for takes a number of seconds above zero.")
    station = load_station(config)
    _check_target(station, kind, device)
    Client(station.site.run_dir).status()
    append(station.site.run_dir, kind, device, amount, degrees=degrees, duration_s=seconds)
    lasting = f" for {seconds:g} s" if seconds else ""
    terminal().print(f"{device or 'The station'} {result}{lasting}.")


def _check_target(station: "Station", kind: "Kind", device: str | None) -> None:
    drivers = {name: plugin.record for name, plugin in station.drivers.items()}
    names = [name for name, driver in drivers.items() if driver.is_simulated]
    needed = "simulated device"
    if kind in PICTURE_FAULTS:
        names, needed = [name for name in names if name in station.cameras], "simulated camera"
    elif device is not None or kind == "clear":  # Else it is for the operator.
        names = [name for name, driver in drivers.items() if driver.takes_faults]
        needed = "simulated or replayed device"
    if not names:
        raise RigdError(f"This station has no {needed}. `rigd init DIR --sim` makes one that has.")
    if device is not None and device not in names:
        raise RigdError(f"'{device}' is not a {needed}. {did_you_mean(device, names)}")
