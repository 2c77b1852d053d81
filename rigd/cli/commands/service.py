import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption
from rigd.errors import RefusedError, RigdError

if TYPE_CHECKING:
    from rigd.setup.service.plan import Step

app = typer.Typer()
service = typer.Typer(help="Run the station under systemd.", no_args_is_help=True)
app.add_typer(service, name="service", rich_help_panel="Station")

ROOT = Path("/")
YesOption = Annotated[bool, typer.Option("--yes", help="Go ahead without asking.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]


@service.command()
def install(
    yes: YesOption = False, dry_run: DryRunOption = False, config: ConfigOption = None
) -> None:
    """Put the units, the user and the device rules in place, and start the station."""
    from rigd.config.console_token import make_private
    from rigd.setup.service import access, plan

    station = access.station_to_install(config)
    steps = plan.install(station, ROOT)
    print(*(step.description for step in steps), sep="\n", flush=True)
    if obstacles := dict.fromkeys(access.obstacles(station)):
        raise RigdError("\n".join(["Nothing was changed.", *obstacles]))
    if not dry_run:
        _carry_out(steps, yes)
        address = plan.console_address(ROOT)
        shown = address if make_private(sys.stdout) else address.partition("?")[0]
        print(
            "The station is running. To use it, join its group and log in again:",
            f"  sudo usermod -aG {access.USER} {os.environ.get('SUDO_USER', 'NAME')}",
            f"The console is at {shown}",
            f"Its token is in /{plan.TOKEN_FILE}, which that group can read.",
            sep="\n",
        )


@service.command()
def uninstall(yes: YesOption = False, dry_run: DryRunOption = False) -> None:
    """Stop the station, and remove what `install` put in place. No episode is touched."""
    from rigd.setup.service import access, plan

    if not (steps := plan.uninstall(ROOT)):
        print("The service is not installed.")
        return
    print(*(step.description for step in steps), sep="\n", flush=True)
    if not dry_run:
        _carry_out(steps, yes)
        print(f"Uninstalled. The store stays, and so does its owner, the user {access.USER}.")


def _carry_out(steps: Sequence["Step"], yes: bool) -> None:
    from rigd.daemon.systemd import BOOTED

    if not BOOTED.is_dir():
        raise RigdError("Nothing was changed: systemd does not run here. Use `rigd run --all`.")
    if os.geteuid() != 0:
        raise RigdError("Nothing was changed: this needs root. Run it with sudo.")
    if not (yes or (sys.stdin.isatty() and typer.confirm("Go ahead?"))):
        raise RefusedError("Nothing was changed. To go ahead without a question, add --yes.")
    for step in steps:
        step.carry_out()
