import typer

from rigd.cli.common import ConfigOption

app = typer.Typer()


@app.command(rich_help_panel="Station")
def run(config: ConfigOption = None) -> None:
    """Run the station's daemon, until Ctrl-C."""
    from rigd.config.station import load_station
    from rigd.daemon import supervisor

    supervisor.run(load_station(config))
