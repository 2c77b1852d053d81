"""Runs an export from beginning to end."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rigd.errors import RigdError
from rigd.export.data_card import write_card
from rigd.export.draft import Draft
from rigd.export.formats import FullExporter, exporter_named
from rigd.export.manifest import Manifest
from rigd.export.omissions import first_few, ids_by_reason, omission_notes
from rigd.export.options import Options
from rigd.export.origin import StoreOrigin
from rigd.export.plan import Plan, Request, known_splits, splits_of
from rigd.export.staging import has_content, staged
from rigd.export.summary import cautions, remarks
from rigd.jobs import Function, Runner
from rigd.plugins import PluginError, Plugins

MOST_ROUNDS = 10
INSTALLED = Plugins()


@dataclass(frozen=True)
class ExportResult:
    """The export as it now stands, and what this run added and left out."""

    manifest: Manifest
    added: int
    left_out: dict[str, list[str]]  # The episodes' IDs, by reason.
    notes: list[str]


def export(
    origin: StoreOrigin,
    out: Path,
    given: Options,
    *,
    append: bool = False,
    split: str | None = None,
    workers: Callable[[Function | None], Runner] = lambda _: map,
    plugins: Plugins = INSTALLED,
) -> ExportResult:
    """Exports the origin's episodes. Either `out` becomes the whole export, or it stays as it was.

    An addition uses the export's own options, and those that are set in `given` must be the same.
    `workers` is given what `rigd.jobs.runner` calls `crashed`.
    """
    with staged(out) as stage:
        if earlier := _earlier_export(stage.out, append):
            options, exporter = earlier.settings.options, _exporter_of(earlier, plugins)
            given.check_same_as(options, exporter.needs)
            _check_none_is_lost(earlier, exporter, stage.out)
        else:
            exporter = exporter_named(given.format, plugins)
            options = given.with_defaults(exporter, exporter.needs)
        splits = splits_of(split, exporter.needs, earlier)
        snapshot = origin.snapshot
        request = Request(stage.out.name, options, exporter, plugins, splits, snapshot, earlier)
        run = workers(exporter.crashed)
        draft = Draft(stage, request, known_splits(earlier, origin.frozen_splits), run)
        plan, manifest, notes = _build_until_current(draft, origin, earlier)
        if manifest:
            notes += write_card(stage.whole, manifest, exporter)
            for name in exporter.outdated_by_an_addition if earlier else ():
                (stage.out / name).unlink(missing_ok=True)
            stage.publish(draft.folder)
    if not (whole := manifest or earlier):
        raise _nothing_to_export(plan, notes)
    whole = Manifest(whole.settings, whole.totals, (stage.out,))
    added = sum(len(positions) for _, positions in plan.positions)
    notes += [*remarks(plan), *cautions(whole, exporter)]
    return ExportResult(whole, added, ids_by_reason(plan.omissions), notes)


def _build_until_current(
    draft: Draft, origin: StoreOrigin, earlier: Manifest | None
) -> tuple[Plan, Manifest | None, list[str]]:
    """Builds, and looks at the store again, until what was built is what the store says."""
    notes = origin.check(earlier) if earlier else []
    chosen = origin.choose(set(earlier.totals.ids) if earlier else ())
    built: tuple[Plan, Manifest | None] | None = None
    for _ in range(MOST_ROUNDS):
        failure = None
        try:
            built = built or draft.build(chosen)
        except (RigdError, OSError) as error:  # Perhaps over a file that has just been erased.
            failure = error
        if built and not origin.has_changed():
            break
        latest = origin.choose_again(chosen, draft.records())
        is_same = latest.makes_the_same_as(chosen)
        if failure and is_same:
            raise failure
        notes = origin.check(earlier) if earlier else []
        built, chosen = built if is_same else None, latest
    if not built:
        raise RigdError(
            "The episodes kept changing while they were exported. Export a snapshot, which "
            "keeps its labels (`rigd snapshot`), or use --until to leave the latest out."
        )
    return *built, [*chosen.notes, *notes]


def _earlier_export(out: Path, append: bool) -> Manifest | None:
    if not out.exists() or not any(out.iterdir()):
        return None
    if not append:
        raise RigdError(f"{out} is not empty. Name a new folder, or add to it with --append.")
    return Manifest.load(out)


def _exporter_of(earlier: Manifest, plugins: Plugins) -> FullExporter:
    name = earlier.settings.options.format
    try:
        return exporter_named(name, plugins)
    except PluginError as error:
        raise PluginError(
            f"The export was made with --format {name}. Install that exporter, or name its file "
            f"with --plugin. {error}"
        ) from error


def _check_none_is_lost(earlier: Manifest, exporter: FullExporter, out: Path) -> None:
    names = exporter.files_of_first(earlier, len(earlier.totals))
    if lost := [name for name in names if not has_content(f"{out}/{name}")]:
        raise RigdError(
            f"{out} has lost files: {first_few(lost)}. Put them back, or export to a new folder."
        )


def _nothing_to_export(plan: Plan, notes: list[str]) -> RigdError:
    reasons = ids_by_reason(plan.omissions).keys()
    if "emptied" in reasons:
        first = "Nothing is left of any episode. Trim and cut less."
    elif reasons & {"skew", "unfit", "too_short"}:
        first = "No episode can be exported."
    else:
        first = "No episode was selected. See what there is with `rigd ls`."
    return RigdError(" ".join([first, *notes, *omission_notes(plan.omissions)]))
