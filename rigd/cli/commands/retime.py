"""`rigd retime`, which measures, makes, lists or takes back corrections of a camera's time."""

from typing import TYPE_CHECKING, Annotated

import typer

from rigd.cli.common import ConfigOption, JsonOption, PluginFiles, plugins_for, print_json, tell
from rigd.cli.selecting import (
    ByOption,
    StoreArgument,
    author,
    catalog_of,
    check_reason,
    filtered,
    progress,
)
from rigd.errors import RigdError

if TYPE_CHECKING:
    from rigd.store.filters import Filters

app = typer.Typer()


@app.command(rich_help_panel="Episodes")
@filtered
def retime(
    filters: "Filters",
    store: StoreArgument = None,
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this camera.")
    ] = None,
    ms: Annotated[
        float | None,
        typer.Option(
            "--ms", metavar="MS", help="Your own number: how late the camera's stamps are."
        ),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take corrections back.")] = False,
    correction: Annotated[
        str | None, typer.Option(metavar="ID", help="With --undo: only this correction.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List the corrections in force.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Write the changes.")] = False,
    why: Annotated[str, typer.Option(metavar="TEXT", help="Needed to write --ms or --undo.")] = "",
    by: ByOption = None,
    plugin: PluginFiles = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure each camera's skew over runs of episodes, and show what a correction changes."""
    from rigd.cli import retime_text as text
    from rigd.gates.plugin_gates import PluginGates
    from rigd.store.retiming import Retiming

    check_reason(why)
    is_by_hand = ms is not None or undo
    for is_wrong, problem in (
        ((ms is not None) + undo + listing > 1, "Give only one of --ms, --undo and --list."),
        (ms is not None and len(camera or ()) != 1, "--ms is for one camera. Give one --camera."),
        (correction is not None and not undo, "--correction names one to take back. Add --undo."),
        (listing and apply, "--list changes nothing. Leave out --apply."),
        (apply and is_by_hand and not why.strip(), 'Say why you know better: add --why "...".'),
    ):
        if is_wrong:
            raise RigdError(problem)
    catalog = catalog_of(store, config)
    if catalog.snapshot:
        raise RigdError(
            f"A snapshot keeps the corrections that it was frozen with, which `rigd ls` shows. "
            f"Give its store, {catalog.store.address()}."
        )
    work = Retiming(catalog, filters, camera or ())
    for note in catalog.notes(filters):
        tell(note)
    if listing:
        made = list(map(text.described_correction, work.made()))
        print_json(made) if as_json else text.print_corrections(made)
        return
    if ms is not None:
        words = work.given(ms, why)
    else:
        words = work.taken_back(correction, why) if undo else work.measured(why)
    runs = [] if is_by_hand else [text.described_run(r, work.corrected(r)) for r in work.runs]
    changes = []
    with PluginGates(plugins_for(plugin, config)) as gates:
        for entry, trouble in work.entries(
            words, gates, author(by), writes=apply, progress=progress
        ):
            changes.append(text.described_change(entry))
            if trouble:
                tell(f"Episode {entry.episode} keeps its verdict. {trouble}")
    result = {"episodes": len(work.episodes), "applied": apply, "runs": runs, "changes": changes}
    print_json(result) if as_json else text.print_result(result, is_by_hand)
