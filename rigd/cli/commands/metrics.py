"""`rigd metrics`."""

import signal
import sys
from importlib.resources import files
from typing import Annotated

import typer

from rigd.cli.common import ConfigOption, tell
from rigd.errors import RigdError, require

app = typer.Typer()


@app.command(rich_help_panel="The fleet")
def metrics(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Serve them, such as on 9470.")
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    rules: Annotated[bool, typer.Option("--rules", help="Print the alert rules instead.")] = False,
    config: ConfigOption = None,
) -> None:
    """Print or serve the station's Prometheus metrics."""
    if rules:
        sys.stdout.write((files("rigd.fleet") / "alerts.yml").read_text("utf-8"))
        return
    require("prometheus_client", "`rigd metrics`")
    from prometheus_client import CollectorRegistry, generate_latest, start_http_server

    from rigd.config.station import load_station
    from rigd.daemon.client import Client
    from rigd.fleet.metrics import StationCollector
    from rigd.fleet.offload.destination import own_address
    from rigd.store.backends import backend_at
    from rigd.store.store import Store

    station, registry = load_station(config, runs_plugins=False), CollectorRegistry()
    ask_status = Client(station.site.run_dir).status
    to = (address := own_address(station.file, station.offload)) and backend_at(address).address()
    registry.register(StationCollector(station.name, Store(station.store_root), ask_status, to))
    if port is None:
        sys.stdout.write(generate_latest(registry).decode())
        return
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        raise RigdError(f"Cannot listen on {host}:{port} ({error}). Choose another.") from None
    tell(f"Serving http://{host}:{server.server_port}/metrics")
    signal.pause()
