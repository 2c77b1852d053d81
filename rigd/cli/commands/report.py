"""`rigd report`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.cli.selecting import StoreArgument, catalog_of, check_text, filtered
from rigd.daemon.logs import one_line
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.fleet.filters import Filters
    from rigd.report.model import Targets

app = typer.Typer()


@app.command(rich_help_panel="The fleet")
@filtered
def report(
    filters: "Filters",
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
        typer.Option(metavar="FOLDER", help="Task cards, for plans and caps. Else the station's."),
    ] = None,
    cap_hours: Annotated[
        float, typer.Option(metavar="HOURS", help="For a task family that has no cap of its own.")
    ] = 60,
    mixture: Annotated[
        list[str] | None,
        typer.Option(metavar="FAMILY=SHARE", help="A target of timesteps. Repeat it for each."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Write the morning report: what to act on, yield, rigs, work and the corpus."""
    from rigd.fleet.extra import require

    require("duckdb", "`rigd report`")
    from rigd.config.location import find_store
    from rigd.report.build import build
    from rigd.report.model import FIRST_ACTIONS
    from rigd.report.page.whole import render
    from rigd.report.spreadsheets import write_csv

    targets = _targets(cards or (None if store else _own_cards(config)), cap_hours, mixture or [])
    made = build(catalog_of(store, config), filters, targets)
    if not (html or csv or as_json):
        html = (Path() if store else find_store(config)) / "reports" / f"{made.at:%Y-%m-%d}.html"
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)
        html.write_text(render(made), "utf-8", errors="replace")
    if csv:
        write_csv(made, csv)
    if as_json:
        print_json(made.as_json())
        return
    for number, action in enumerate(made.actions[:FIRST_ACTIONS], 1):
        print(one_line(f"{number}. {action['problem']} {action['fix']}"))
    print(f"The report is in {' and '.join(str(path) for path in (html, csv) if path)}.")


def _own_cards(config: Path | None) -> Path | None:
    from rigd.cards.deck import cards_folder
    from rigd.config.station import load_station

    station = load_station(config)
    return cards_folder(station) if station.cards else None


def _targets(cards: Path | None, cap_hours: float, mixture: list[str]) -> "Targets":
    from rigd.cards.deck import DeckReader
    from rigd.report.model import Targets

    if not 0 < cap_hours < math.inf:
        raise RigdError("--cap-hours must be more than 0.")
    if cards is None:
        return Targets(cap_hours, mixture=_shares(mixture))
    deck = DeckReader(cards).read()
    for problem in deck.problems:
        tell(problem)
    plans = {name: card.variation for name, card in deck.cards.items()}
    return Targets(cap_hours, deck.policy.cap_hours, _shares(mixture), plans)


def _shares(mixture: list[str]) -> dict[str, float]:
    check_text(*mixture)
    weights = {}
    for text in mixture:
        family, _, number = text.rpartition("=")
        try:
            weight = weights[family.strip()] = float(number.strip(" %"))
        except ValueError:
            weight = math.nan
        if not (family.strip() and 0 < weight < math.inf):
            raise RigdError(f"--mixture: '{text}' is not a share. Write it like folding=30.")
    total = sum(weights.values())
    if weights and not (
        math.isclose(total, 1, rel_tol=0.02) or math.isclose(total, 100, rel_tol=0.02)
    ):
        raise RigdError(f"--mixture: The shares add up to {total:g}. Make that 100, or 1.")
    return {family: round(weight / total, 4) for family, weight in weights.items()}
