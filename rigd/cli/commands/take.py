import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.cli.status_text import verdict_text
from rigd.daemon.client import Client, statuses, wait_for_verdict
from rigd.daemon.logs import one_line
from rigd.errors import RigdError
from rigd.shift.gestures import how_to_restore

if TYPE_CHECKING:
    from rigd.daemon.requests import StopTake

app = typer.Typer()

PANEL = "Recording"
FailureClassOption = Annotated[
    str | None,
    typer.Option(
        "--class",
        metavar="CLASS",
        help="operator_mistake, robot_fault, perception, collision, task_failure or ambiguous.",
    ),
]


@app.command(rich_help_panel=PANEL)
def start(
    task: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The instruction. Later takes keep it.")
    ] = None,
    countdown: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="Time to get to the arms, or to reset.")
    ] = 0,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop by itself, with no outcome.")
    ] = None,
    takes: Annotated[int, typer.Option(min=1, help="Record this many, and wait for the last.")] = 1,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Begin a take, and print its ID."""
    if takes > 1 and (duration is None or as_json):
        raise RigdError("--takes needs --duration, and prints an ID a line, so it has no --json.")
    client = Client.of_station(config)
    for number in range(1, takes + 1):
        _count_down(client, countdown)
        begun = client.send({"command": "start", "task": task, "duration_s": duration})
        print_json(begun) if as_json else print(begun["id"], flush=True)
        if number < takes:
            next(status for status in statuses(client) if status["take"] is None)
        elif takes > 1:
            wait_for_verdict(client, begun["id"])


@app.command(rich_help_panel=PANEL)
def card(
    card_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Deal the next takes from this card.")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose a task card. With no ID, check the cards and list their progress."""
    if card_id is None:
        _list_cards(config, as_json)
        return
    dealt = Client.of_station(config).send({"command": "card", "id": card_id.strip()})["card"]
    assert dealt
    if as_json:
        print_json(dealt)
        return
    levels = [f"{factor}: {level}" for factor, level in dealt["variation"].items()]
    steps = [f"{number}. {step['text']}" for number, step in enumerate(dealt["reset_steps"], 1)]
    print(*map(one_line, [f"Next: {dealt['instruction']}", *levels, *steps]), sep="\n")


@app.command(rich_help_panel=PANEL)
def mark(text: str, config: ConfigOption = None) -> None:
    """Note this moment of the take."""
    Client.of_station(config).send({"command": "mark", "text": text})


@app.command(rich_help_panel=PANEL)
def stop(
    success: Annotated[bool, typer.Option("--success", help="The task was done.")] = False,
    failure: Annotated[bool, typer.Option("--failure", help="The task failed.")] = False,
    discard: Annotated[
        bool, typer.Option("--discard", help="Refuse it. `rigd restore` undoes that.")
    ] = False,
    failure_class: FailureClassOption = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the verdict, and exit 1 on a refusal.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """End the take, and print its ID. With no label it has no outcome."""
    labels = {"success": success, "failure": failure, "discard": discard}
    outcome = next((name for name, chosen in labels.items() if chosen), None)
    if sum(labels.values()) > 1:
        raise RigdError("Give only one of --success, --failure and --discard.")
    client = Client.of_station(config)
    # The daemon checks the class, and names the valid ones.
    request = {"command": "stop", "outcome": outcome, "failure_class": failure_class}
    stopped = client.send(cast("StopTake", request))
    if not as_json:
        print(stopped["id"], flush=True)
    judged = wait_for_verdict(client, stopped["id"]) if wait else None
    if judged:
        tell(verdict_text(judged))
        for flag in judged["flag_reasons"]:
            tell(f"Flagged: {flag}")
    elif discard:
        tell(f"Discarded. {how_to_restore(stopped['id'])}")
    if as_json:
        print_json(judged or stopped)
    raise typer.Exit(1 if judged and not judged["saved"] else 0)


def _list_cards(config: Path | None, as_json: bool) -> None:
    from rigd.config.station import load_station
    from rigd.shift.cards.deck import DeckReader, cards_folder
    from rigd.shift.cards.tally import TallyReader
    from rigd.store.store import Store

    station = load_station(config)
    deck = DeckReader(cards_folder(station), station.plugin_set).read()
    successes = TallyReader(Store(station.store_root)).read().successes
    rows = [
        card.model_dump(include={"id", "version", "family", "instruction"})
        | {"sha256": card.sha256, "done": len(successes.get(card.id, ())), "target": card.quota}
        for card in deck.cards.values()
    ]
    if as_json:
        print_json({"cards": rows, "problems": deck.problems})
    else:
        width = max(map(len, deck.cards), default=0)
        for row in rows:
            progress = f"{row['done']:4} / {row['target'] or '-':<4}"
            print(one_line(f"{row['id']:{width}} {progress} {row['instruction']}"))
    for problem in deck.problems:
        tell(problem)
    raise typer.Exit(RigdError.exit_status if deck.problems else 0)


def _count_down(client: Client, seconds: int) -> None:
    if seconds:
        client.status()  # A missing daemon is better learnt before the walk to the arms.
    for left in range(seconds, 0, -1):
        tell(f"{left}...")
        time.sleep(1)
