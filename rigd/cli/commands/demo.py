import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rigd.errors import RefusedError

app = typer.Typer()


@app.command(rich_help_panel="Station")
def demo(
    replay: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Play a LeRobot dataset instead.")
    ] = None,
    store: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default a new temporary folder.")
    ] = None,
) -> None:
    """Run an unattended shift on the real daemon, with simulated devices."""
    import tempfile

    from rigd.demo.stage import demo_station, running
    from rigd.demo.story import Story

    tell = partial(print, flush=True)
    station = demo_station(store or Path(tempfile.mkdtemp(prefix="rigd-demo-")), replay)
    devices = f"replayed from {replay}" if replay else "simulated"
    tell(f"Starting the daemon. Its devices are {devices}: {', '.join(station.devices)}.")
    with running(station) as client:
        story = Story(station, client, tell)
        story.replayed(replay) if replay else story.simulated()
    tell(f"\nTo see the episodes: rigd ls {shlex.quote(str(station.store_root))}")
    if story.surprises:
        raise RefusedError(" ".join(story.surprises))
    tell("All went as it should.")
