import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, print_json, tell
from rigd.daemon.client import Client, wait_for_check, wait_until_up

if TYPE_CHECKING:
    from rigd.daemon.requests import RunCheck, StartShift

app = typer.Typer()
shift = typer.Typer(help="Begin, check, hand over and end a shift.", no_args_is_help=True)
app.add_typer(shift, name="shift", rich_help_panel="Recording")

ConsentOption = Annotated[
    str | None, typer.Option(metavar="REFERENCE", help="Where the operator's consent is on file.")
]


@shift.command()
def start(
    operator: Annotated[str, typer.Option(metavar="NAME", help="A name, or better a pseudonym.")],
    consent: ConsentOption = None,
    held_out: Annotated[
        bool, typer.Option("--held-out", help="Keep this shift's takes out of training.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Begin a shift with its check. Any shift that is still open ends."""
    _check(
        config,
        as_json,
        {"command": "start_shift", "operator": operator, "consent": consent, "held_out": held_out},
    )


@shift.command()
def check(
    part: Annotated[
        str | None,
        typer.Argument(
            metavar="[PART]",
            help="devices, latency, sync, geometry, rest or view; or a camera's or an arm's name.",
        ),
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Repeat what no longer holds of the check, or all of it if it all still does."""
    _check(config, as_json, {"command": "check", "part": part})


@shift.command()
def operator(name: str, consent: ConsentOption = None, config: ConfigOption = None) -> None:
    """Hand the shift over. The check still holds."""
    Client.of_station(config).send({"command": "hand_over", "operator": name, "consent": consent})


@shift.command()
def reason(text: str, config: ConfigOption = None) -> None:
    """Say why the rig has changed."""
    Client.of_station(config).send({"command": "explain_revision", "reason": text})


@shift.command()
def end(config: ConfigOption = None) -> None:
    """End the shift."""
    Client.of_station(config).send({"command": "end_shift"})


def _check(config: Path | None, as_json: bool, request: "StartShift | RunCheck") -> None:
    client = Client.of_station(config)
    wait_until_up(client)
    status = wait_for_check(client, client.send(request), tell)
    assert status["shift"] and status["check"]
    if changes := status["shift"]["unexplained_changes"]:
        tell(f"The rig has changed: {'; '.join(changes)}.")
        if sys.stdin.isatty() and (why := typer.prompt("Why", "", err=True).strip()):
            client.send({"command": "explain_revision", "reason": why})
        else:
            tell('Say why: `rigd shift reason "TEXT"`.')
    verdict = status["check"]["verdict"]
    if as_json:
        known = {"verdict": verdict, "results": status["check"]["results"]}
        print_json(known | {key: status[key] for key in ("state", "reasons", "shift")})
    elif verdict != "pass":
        print("The check did not pass. Mend that, then run `rigd shift check`.")
    else:
        print("The check has passed.", *status["reasons"] or ["Ready to record."])
    raise typer.Exit(0 if verdict == "pass" else 1)
