"""An export from beginning to end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rigd.errors import RigdError
from rigd.export import jobs
from rigd.export.card import card
from rigd.export.formats import format_of
from rigd.export.manifest import Manifest
from rigd.export.options import Options
from rigd.export.plan import Plan, check_same_options, in_order, keeping_splits
from rigd.export.staging import Stage, replace_file, staged
from rigd.export.take import Source
from rigd.fleet.runner import Runner


@dataclass(frozen=True)
class Result:
    manifest: Manifest
    added: int
    plan: Plan


def export(
    sources: Sequence[Source],
    out: Path,
    options: Options,
    *,
    append: bool = False,
    snapshot: str | None = None,
    check_earlier: Callable[[Manifest], None] = lambda _: None,
    run: Runner = map,
) -> Result:
    """Either `out` becomes the whole export, or it stays as it was."""
    with staged(out) as stage:
        earlier = _earlier(stage.out, options, append)
        if earlier:
            check_earlier(earlier)
            sources = keeping_splits(sources, earlier, are_frozen=snapshot is not None)
        plan, new = Plan(options, earlier, snapshot), in_order(sources, earlier)
        surveys = [jobs.Survey(source, options) for source in new]
        for source, found in zip(new, run(jobs.survey, surveys), strict=True):
            plan.add(source, found)
        if plan.orders:
            plan.check_names()
            manifest = _write(stage, plan, run)
        elif earlier:
            manifest = earlier
        elif new:
            raise RigdError("Nothing is left of any episode. Trim and cut less.")
        else:
            raise RigdError("No episode was selected. See what there is with `rigd ls`.")
    return Result(manifest, sum(len(places) for _, places in plan.orders), plan)


def _earlier(out: Path, options: Options, append: bool) -> Manifest | None:
    if not out.exists() or not any(out.iterdir()):
        return None
    if not append:
        raise RigdError(f"{out} is not empty. Name a new folder, or add to it with --append.")
    earlier = Manifest.load(out)
    check_same_options(earlier.settings.options, options)
    return earlier


def _write(stage: Stage, plan: Plan, run: Runner) -> Manifest:
    settings = plan.settings(stage.out.name)
    manifest = Manifest(settings, list(plan.earlier.records if plan.earlier else ()))
    stage.begin()
    orders = [jobs.Order(source, settings, places, stage.folder) for source, places in plan.orders]
    for written in run(jobs.write, orders):
        manifest.records.extend(written.records)
        for path, text in written.documents.items():
            if not (stage.folder / path).exists():
                replace_file(stage.folder / path, text)
    format_of(settings.options.format).finish(stage.folder, manifest)
    manifest.save(stage.folder)
    replace_file(stage.folder / "README.md", card(manifest))
    stage.publish()
    return manifest
