"""`rigd export`."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rigd.cli.common import (
    ConfigOption,
    JsonOption,
    PluginFiles,
    plugins_for,
    print_json,
    tell,
    terminal,
)
from rigd.cli.selecting import (
    PANEL,
    ClusterOption,
    PeopleOption,
    catalog_of,
    check_text,
    filtered_for_training,
)
from rigd.daemon.logs import one_line
from rigd.export.exporter import DEFAULT_FORMAT, FASTEST_FPS, Action, Align, Exporter, Units

if TYPE_CHECKING:
    from rigd.export.run import ExportResult
    from rigd.jobs import Function, Runner
    from rigd.store.filters import Filters

app = typer.Typer()
# Read as pyarrow loads. Its own allocator keeps tens of megabytes more in a long export.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

FORMATS = sorted(entry_points(group="rigd.exporters").names)  # None is loaded, to keep help quick.
EPISODES_A_PROCESS = 4  # For fewer, a process costs more to start than it saves.


def _rows(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Rows", **more)


def _editing(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Editing", **more)


@app.command()
@filtered_for_training
def export(
    context: typer.Context,
    filters: "Filters",
    store: Annotated[str, typer.Argument(metavar="STORE", help="A store, a bucket or a snapshot.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder.")],
    format: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}, or a --plugin's.")
    ] = DEFAULT_FORMAT,
    append: Annotated[
        bool, typer.Option("--append", help="Add to OUT the episodes that it lacks.")
    ] = False,
    as_json: JsonOption = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cores to use. By default all.")
    ] = None,
    cluster: ClusterOption = None,
    plugin_files: PluginFiles = None,
    config: ConfigOption = None,
    with_people: PeopleOption = False,
    with_skewed: Annotated[
        bool,
        typer.Option(
            "--with-skewed",
            help="Also those whose best estimate of skew is beyond the limit.",
            rich_help_panel=PANEL,
        ),
    ] = False,
    split: Annotated[
        Literal["train", "validation", "test"] | None,
        typer.Option(help="By default train. The others are held out.", rich_help_panel=PANEL),
    ] = None,
    reference: Annotated[
        str | None,
        _rows("Its frames are the rows. By default the station's first.", metavar="CAMERA"),
    ] = None,
    fps: Annotated[
        int | None,
        _rows(
            "Rows on an even grid instead, as some formats have by default.",
            min=1,
            max=FASTEST_FPS,
            metavar="RATE",
        ),
    ] = None,
    align: Annotated[
        Align, _rows("Pair what happened together, or what a live loop would have held.")
    ] = "physical",
    pairing_limit_ms: Annotated[
        float | None,
        _rows(
            "Copy a video whose frames lie this near the reference's, though others lie nearer.",
            metavar="MS",
        ),
    ] = None,
    encode_again: Annotated[
        bool, _rows("Copy no video, so that a trainer reads frames faster.", "--encode-again")
    ] = False,
    action: Annotated[Action, _rows("What the policy is to predict.")] = "command",
    units: Annotated[
        Units | None, _rows("By default what the trainer's own recorder writes for the robot.")
    ] = None,
    depth: Annotated[
        bool | None,
        _rows("By default where the format's trainers can take it.", "--depth/--no-depth"),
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
        bool | None,
        _editing(
            "Pad episodes to the longest, as formats that need it do by default.",
            "--equal-lengths/--no-equal-lengths",
        ),
    ] = None,
) -> None:
    """Write saved episodes in a format that trainers load."""
    from rigd.export.options import Options
    from rigd.export.origin import StoreOrigin
    from rigd.export.run import export as run_export

    check_text(reference, *without or (), *cut or (), *split_at or ())
    options, plugins = Options.model_validate(_typed(context)), plugins_for(plugin_files, config)
    catalog = catalog_of(store, config)
    origin = StoreOrigin(catalog, filters, with_people=with_people, with_skewed=with_skewed)
    with ExitStack() as stack:
        result = run_export(
            origin,
            out,
            options,
            append=append,
            split=split,
            workers=partial(_runner, stack, jobs, cluster),
            plugins=plugins,
        )
    # A file that was named but not needed is still worth a word if it is broken.
    _report(result, out, plugins.all(Exporter).problems if plugin_files else [], as_json)


def _typed(context: typer.Context) -> dict[str, Any]:
    """The parameters that the user gave, by name. Repeated ones are sorted."""
    return {
        name: sorted(set(value)) if isinstance(value, list | tuple) else value
        for name, value in context.params.items()
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"
    }


def _runner(
    stack: ExitStack, processes: int | None, cluster: str | None, crashed: "Function | None"
) -> "Runner":
    """A runner that shows progress. Its workers start once the amount of work is known."""
    from rich.progress import track

    from rigd.export.jobs import write
    from rigd.jobs import runner

    started: list[Runner] = []

    def run(function: Callable[[Any], Any], jobs: Sequence[Any]) -> Iterable[Any]:
        if not started:
            worthwhile = min(os.cpu_count() or 1, len(jobs) // EPISODES_A_PROCESS)
            workers = runner(processes or max(1, worthwhile), cluster, crashed)
            started.append(stack.enter_context(workers))
        stderr, title = terminal(stderr=True), "Exporting" if function is write else "Checking"
        results, quiet = started[0](function, jobs), not stderr.is_terminal
        return track(results, title, len(jobs), console=stderr, transient=True, disable=quiet)

    return run


def _report(result: "ExportResult", out: Path, problems: list[str], as_json: bool) -> None:
    from rigd.export.summary import deployment, figures

    first, notes = [*deployment(result.manifest)], [*problems, *result.notes]
    totals = figures(result.manifest)
    if as_json:
        own = {"left_out": result.left_out, "notes": [*first, *notes]}
        print_json({"path": str(out), "added": result.added, **totals, **own})
        return
    for note in first:
        tell(note)
    say = terminal().print
    rows = f", {totals['rows']} rows at {totals['fps']} Hz" if totals["fps"] else ""
    episodes = f"{totals['episodes']} episode{'s' * (totals['episodes'] > 1)}"
    say(
        f"{one_line(str(out))} holds {episodes}, {result.added} new ({totals['duration_s']:.0f} s"
        f"{rows}), as {totals['format']} with {totals['align']} alignment.",
        soft_wrap=True,
    )
    for name, camera in totals["cameras"].items() if rows else ():
        pairing = f"pairing error up to {camera['pairing_error_ms']:.1f} ms, "
        say(
            f"  {name}{' (reference)' if camera['reference'] else ''}: "
            f"offset up to {camera['offset_ms']:.1f} ms, "
            f"{pairing * (totals['align'] == 'arrival')}"
            f"repeated rows: {camera['repeats']}, copied videos: {camera['copied']}",
            soft_wrap=True,
        )
    for note in notes:
        tell(note)
