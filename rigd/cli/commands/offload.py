"""`rigd offload`."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.cli.selecting import progress
from rigd.errors import NoDaemonError, RigdError

if TYPE_CHECKING:
    from rigd.daemon.client import Client

app = typer.Typer()

POLL_S = 1.0  # Of the daemon, while it records.


@app.command(rich_help_panel="The fleet")
def offload(
    to: Annotated[
        str | None,
        typer.Argument(
            metavar="[TO]", help="s3://BUCKET/FOLDER, or a folder. By default the station file's."
        ),
    ] = None,
    init: Annotated[
        bool, typer.Option("--init", help="The folder is mounted, and this is its first use.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy episodes, labels and manifests to a bucket or a mounted folder."""
    from rigd.config.station import load_station
    from rigd.daemon.client import Client
    from rigd.fleet.offload.destination import destination_of, mark_as_destination
    from rigd.fleet.offload.run import Offload, lower_priority, throttle
    from rigd.store.backends.backend import Pace

    station = load_station(config, runs_plugins=False)
    if (destination := destination_of(station.file, station.offload, to)) is None:
        raise RigdError(
            f'Say where to, or add `to = "s3://..."` under [offload] in {station.file}.'
        )
    if init:
        mark_as_destination(destination)
    lower_priority()
    pace = Pace(throttle(station.offload.rate_mb_s * 1e6))
    if not station.offload.while_recording:
        wait = partial(_wait_while_recording, Client(station.site.run_dir), cache(tell))
        pace = Pace(pace.spend, wait)
    # A rule that was set for one destination does not rest on a copy in another.
    deletes = destination_of(station.file, station.offload) == destination
    work = Offload(station, destination, pace, progress, deletes=deletes)
    try:
        done = work.run()
    finally:  # An erasure is told even if the copying then fails.
        if erased := work.result.erased:
            tell(f"Erased here for good, since consent was withdrawn: {erased}. See `rigd recall`.")
    for problem in done.problems:
        tell(problem)
    if as_json:
        print_json({"to": destination.address(), **asdict(done)})
    else:
        print(
            f"Episodes copied to {destination.address()} and verified: {done.copied} "
            f"({done.copied_bytes / 1e9:.2f} GB). Deleted here: {done.deleted}."
        )
    raise typer.Exit(1 if done.problems else 0)


def _wait_while_recording(client: "Client", say: Callable[[str], None]) -> None:
    with suppress(NoDaemonError):
        while client.status()["state"] == "recording":
            say("A take is being recorded. The offload goes on between takes.")
            time.sleep(POLL_S)
