"""`rigd export`."""

import os
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rigd.cli.common import JsonOption, print_json, tell, terminal
from rigd.cli.selecting import ClusterOption, PeopleOption, catalog_of, check_text, filtered
from rigd.daemon.logs import one_line

if TYPE_CHECKING:
    from rigd.export.run import Result
    from rigd.fleet.filters import Filters
    from rigd.fleet.runner import Runner

app = typer.Typer()

FASTEST_FPS = 1000
EPISODES_A_PROCESS = 4  # For fewer, a process costs more to start than it saves.
STEPS = {"survey": "Checking", "write": "Exporting"}


class Format(StrEnum):
    lerobot_v3 = "lerobot-v3.0"
    lerobot_v2 = "lerobot-v2.1"
    aloha = "aloha"
    rlds = "rlds"
    mcap = "mcap"


class Align(StrEnum):
    physical = "physical"
    arrival = "arrival"


class Action(StrEnum):
    command = "command"
    leader = "leader"
    next_state = "next-state"


class Units(StrEnum):
    recorded = "recorded"
    radians = "radians"
    lerobot = "lerobot"
    lerobot_percent = "lerobot-percent"


def _rows(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Rows", **more)


def _editing(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Editing", **more)


@app.command()
@filtered
def export(
    filters: "Filters",
    store: Annotated[str, typer.Argument(metavar="STORE", help="A store, a bucket or a snapshot.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder.")],
    format_name: Annotated[
        Format, typer.Option("--format", help="What the trainer loads.")
    ] = Format.lerobot_v3,
    append: Annotated[
        bool, typer.Option("--append", help="Add to OUT the episodes that it lacks.")
    ] = False,
    as_json: JsonOption = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cores to use. By default all.")
    ] = None,
    cluster: ClusterOption = None,
    with_people: PeopleOption = False,
    reference: Annotated[
        str | None,
        _rows("Its frames are the rows. By default the station's first.", metavar="CAMERA"),
    ] = None,
    fps: Annotated[
        int | None,
        _rows(
            "Rows on an even grid instead. ALOHA's default is 50.",
            min=1,
            max=FASTEST_FPS,
            metavar="RATE",
        ),
    ] = None,
    align: Annotated[
        Align, _rows("Pair what happened together, or what a live loop would have held.")
    ] = Align.physical,
    pairing_limit_ms: Annotated[
        float | None,
        _rows(
            "Copy a video whose frames lie this near their rows. By default one period.",
            metavar="MS",
        ),
    ] = None,
    action: Annotated[Action, _rows("What the policy is to predict.")] = Action.command,
    units: Annotated[Units | None, _rows("By default as recorded, or radians for ALOHA.")] = None,
    depth: Annotated[
        bool | None, _rows("By default in all formats but LeRobot's.", "--depth/--no-depth")
    ] = None,
    without: Annotated[
        list[str] | None,
        _editing("Leave this stream out. Repeat it for several.", metavar="STREAM"),
    ] = None,
    trim_idle: Annotated[
        bool, _editing("Drop the time before and after all motion.", "--trim-idle")
    ] = False,
    cut: Annotated[
        list[str] | None, _editing("Remove segments of this kind, such as stall.", metavar="KIND")
    ] = None,
    split_at: Annotated[
        list[str] | None, _editing("Make an episode of each segment of this kind.", metavar="KIND")
    ] = None,
    equal_lengths: Annotated[
        bool, _editing("Pad ALOHA's episodes to the longest.", "--equal-lengths")
    ] = False,
) -> None:
    """Write saved episodes in a format that trainers load."""
    from rigd.export.options import Options
    from rigd.export.run import export as run_export
    from rigd.export.sources import check_none_withdrawn, outdated, sources_of
    from rigd.fleet.runner import runner

    check_text(reference, *without or (), *cut or (), *split_at or ())
    options = Options.of(
        format_name.value,
        reference=reference,
        fps=fps,
        align=align.value,
        pairing_limit_ms=pairing_limit_ms,
        action=action.value,
        units=units and units.value,
        depth=depth,
        without=sorted(set(without or ())),
        trim_idle=trim_idle,
        cut=sorted(set(cut or ())),
        split_at=sorted(set(split_at or ())),
        equal_lengths=equal_lengths,
    )
    catalog = catalog_of(store)
    selection = catalog.for_training(filters, with_people=with_people)
    for note in selection.notes:
        tell(note)
    sources = sources_of(selection.episodes)
    processes = jobs or min(os.cpu_count() or 1, len(sources) // EPISODES_A_PROCESS)
    with runner(max(1, processes), cluster) as run:
        result = run_export(
            sources,
            out,
            options,
            append=append,
            snapshot=catalog.snapshot.sha256 if catalog.snapshot else None,
            check_earlier=partial(check_none_withdrawn, catalog, with_people=with_people),
            run=partial(_with_progress, run),
        )
    stale = outdated(catalog, result.plan.earlier) if result.plan.earlier else ()
    _report(result, out, list(stale), as_json)


def _with_progress(
    run: "Runner", function: Callable[[Any], Any], jobs: Sequence[Any]
) -> Iterable[Any]:
    from rich.progress import track

    stderr, title = terminal(stderr=True), STEPS[function.__name__]
    quiet = not stderr.is_terminal
    return track(
        run(function, jobs), title, len(jobs), console=stderr, transient=True, disable=quiet
    )


def _report(result: "Result", out: Path, stale: list[str], as_json: bool) -> None:
    from rigd.export.summary import cautions, figures, remarks

    notes = [*stale, *remarks(result.plan), *cautions(result.manifest)]
    totals = figures(result.manifest)
    if as_json:
        print_json({"path": str(out), "added": result.added, **totals, "notes": notes})
        return
    say = terminal().print
    rows = f", {totals['rows']} rows at {totals['fps']} Hz" if totals["fps"] else ""
    episodes = f"{totals['episodes']} episode{'s' * (totals['episodes'] > 1)}"
    say(
        f"{one_line(str(out))} holds {episodes}, {result.added} new ({totals['duration_s']:.0f} s"
        f"{rows}), as {totals['format']} with {totals['align']} alignment.",
        soft_wrap=True,
    )
    for name, camera in totals["cameras"].items() if rows else ():
        say(
            f"  {name}{' (reference)' if camera['reference'] else ''}: "
            f"offset {camera['offset_ms']:+z.1f} ms, "
            f"pairing error up to {camera['pairing_error_ms']:.1f} ms, "
            f"repeated rows: {camera['repeats']}, copied videos: {camera['copied']}",
            soft_wrap=True,
        )
    for note in notes:
        tell(note)
