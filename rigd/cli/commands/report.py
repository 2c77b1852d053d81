"""`rigd report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.cli.selecting import StoreArgument, catalog_of, filtered
from rigd.daemon.logs import one_line
from rigd.store.filters import Filters

if TYPE_CHECKING:
    from rigd.report.model import Targets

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
    from rigd.errors import require

    require("duckdb", "`rigd report`")
    from rigd.config.location import find_store
    from rigd.report.build import build
    from rigd.report.model import FIRST_ACTIONS
    from rigd.report.page.render import render

    targets = _targets(cards or (None if store else _own_cards(config)))
    made = build(catalog_of(store, config), filters, targets)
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


def _own_cards(config: Path | None) -> Path | None:
    from rigd.config.station import load_station
    from rigd.shift.cards.deck import cards_folder

    station = load_station(config)
    return cards_folder(station) if station.cards else None


def _targets(cards: Path | None) -> "Targets":
    from rigd.report.model import Targets
    from rigd.shift.cards.deck import DeckReader

    if cards is None:
        return Targets()
    deck = DeckReader(cards).read()
    for problem in deck.problems:
        tell(problem)
    plans = {name: card.variation for name, card in deck.cards.items()}
    return Targets(deck.policy.cap_hours, deck.policy.mixture, plans, deck.problems)
