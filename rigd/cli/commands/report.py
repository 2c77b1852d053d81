"""`rigd report`."""

from pathlib import Path
from typing import Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.cli.selecting import StoreArgument, catalog_of, filtered
from rigd.daemon.logs import one_line
from rigd.errors import require
from rigd.store.filters import Filters

app = typer.Typer()


@app.command(rich_help_panel="The fleet")
@filtered
def report(
    filters: Filters,
    store: StoreArgument = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default reports/DAY.html, here or in the station."),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each table as a CSV file.")
    ] = None,
    as_json: JsonOption = False,
    cards: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Task cards, with plans and targets."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Write the morning report: what to act on, yield, rigs, work and the corpus."""
    require("duckdb", "`rigd report`")
    from rigd.config.location import find_store
    from rigd.config.station import load_station
    from rigd.report.build import build
    from rigd.report.model import FIRST_ACTIONS
    from rigd.report.page.render import render
    from rigd.shift.cards.deck import Deck, DeckReader, cards_folder

    if not (cards or store) and (station := load_station(config, runs_plugins=False)).cards:
        cards = cards_folder(station)
    deck = DeckReader(cards).read() if cards else Deck(Path())
    for problem in deck.problems:
        tell(problem)
    made = build(catalog_of(store, config), filters, deck)
    for action in made.actions:
        if action["kind"] == "deleted":
            tell(action["fix"])
    if not (html or csv or as_json):
        html = (Path() if store else find_store(config)) / "reports" / f"{made.at:%Y-%m-%d}.html"
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(render(made), "utf-8", errors="replace")
    if csv:
        made.write_csv(csv)
    if as_json:
        print_json(made.as_json())
        return
    if not made.totals["episodes"]:
        tell("No episode was selected. See what there is with `rigd ls`.")
    for number, action in enumerate(made.actions[:FIRST_ACTIONS], 1):
        print(one_line(f"{number}. {action['problem']} {action['fix']}"))
    print(f"The report is in {' and '.join(str(path) for path in (html, csv) if path)}.")
