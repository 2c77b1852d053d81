import shlex
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.errors import RefusedError

if TYPE_CHECKING:
    from rigd.config.station import Station

app = typer.Typer()


@app.command(rich_help_panel="Station")
def demo(
    replay: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Play a LeRobot dataset instead.")
    ] = None,
    store: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default a new temporary folder.")
    ] = None,
    console: Annotated[
        bool, typer.Option("--console", help="Leave the station up instead, to play with.")
    ] = False,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The console's, with --console.")
    ] = 8470,
) -> None:
    """Run an unattended shift on the real daemon, with simulated devices."""
    import tempfile

    from rigd.setup.demo.script import DemoScript
    from rigd.setup.demo.station import demo_station, running

    tell = partial(print, flush=True)
    station = demo_station(store or Path(tempfile.mkdtemp(prefix="rigd-demo-")), replay)
    devices = f"replayed from {replay}" if replay else "simulated"
    tell(f"Starting the daemon. Its devices are {devices}: {', '.join(station.devices)}.")
    if console:
        _leave_up(station, port)
        return
    with running(station) as client:
        script = DemoScript(station, client, tell)
        script.replayed(replay) if replay else script.simulated()
    tell(f"\nTo see the episodes: rigd ls {shlex.quote(str(station.store_root))}")
    if script.failures:
        raise RefusedError(" ".join(script.failures))
    tell("All went as it should.")


def _leave_up(station: "Station", port: int) -> None:
    from rigd.config.console_token import printable
    from rigd.setup.demo.station import running
    from rigd.setup.service.companions import console

    with suppress(KeyboardInterrupt), console(station, port) as url, running(station):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(
            f"Open {printable(url, sys.stdout)} and sign in.",
            "The simulated operator does what the check asks.",
            "To break the station on purpose, in another terminal:",
            f"  export RIGD_CONFIG={shlex.quote(str(station.file))}",
            "  rigd sim --help",
            "Ctrl-C ends it.",
            sep="\n",
            flush=True,
        )
        signal.pause()
