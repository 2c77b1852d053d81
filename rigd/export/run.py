"""An export from beginning to end."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rigd.errors import RigdError
from rigd.export.card import write_card
from rigd.export.draft import Draft
from rigd.export.formats import files_of
from rigd.export.manifest import Manifest
from rigd.export.omissions import some
from rigd.export.options import Options, flag
from rigd.export.origin import Chosen, Origin
from rigd.export.plan import Plan, Request
from rigd.export.splits import known_splits, splits_of
from rigd.export.staging import Stage, staged
from rigd.jobs import Runner

MOST_ROUNDS = 10
OUTDATED_BY_AN_ADDITION = ("meta/relative_stats.json",)  # GR00T makes it again only if it is gone.


@dataclass(frozen=True)
class Result:
    manifest: Manifest
    added: int
    plan: Plan
    notes: list[str]


def export(
    origin: Origin,
    out: Path,
    options: Options,
    *,
    append: bool = False,
    typed: Collection[str] | None = None,
    split: str | None = None,
    run: Runner = map,
) -> Result:
    """Either `out` becomes the whole export, or it stays as it was.

    An addition uses the export's own options, and those that were `typed` must agree with them.
    """
    with staged(out) as stage:
        earlier = _earlier(stage.out, append)
        if earlier:
            _check_same_options(earlier.settings.options, options, typed)
            options = earlier.settings.options
        splits = splits_of(split, options, earlier)
        request = Request(stage.out.name, options, splits, origin.snapshot, earlier)
        draft = Draft(stage, request, known_splits(earlier, origin.frozen_splits), run)
        plan, manifest, notes = _settled(draft, origin, earlier)
        if manifest:
            notes += _publish(stage, draft, manifest)
    if not (whole := manifest or earlier):
        raise _nothing_to_export(plan, notes)
    added = sum(len(places) for _, places in plan.orders)
    return Result(Manifest(whole.settings, whole.totals, (stage.out,)), added, plan, notes)


def _settled(
    draft: Draft, origin: Origin, earlier: Manifest | None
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
        if failure and _are_same(latest, chosen):
            raise failure
        notes = origin.check(earlier) if earlier else []
        built, chosen = built if _are_same(latest, chosen) else None, latest
    if not built:
        raise RigdError(
            "The episodes kept changing while they were exported. Export a snapshot, which "
            "keeps its labels (`rigd snapshot`), or use --until to leave the latest out."
        )
    return *built, [*chosen.notes, *notes]


def _are_same(one: Chosen, other: Chosen) -> bool:
    return list(one.sources) == list(other.sources)


def _publish(stage: Stage, draft: Draft, manifest: Manifest) -> list[str]:
    notes = write_card(stage.whole, manifest)
    for name in OUTDATED_BY_AN_ADDITION if manifest.earlier else ():
        (stage.out / name).unlink(missing_ok=True)
    stage.publish(draft.folder)
    return notes


def _earlier(out: Path, append: bool) -> Manifest | None:
    if not out.exists() or not any(out.iterdir()):
        return None
    if not append:
        raise RigdError(f"{out} is not empty. Name a new folder, or add to it with --append.")
    earlier = Manifest.load(out)
    names = files_of(earlier, len(earlier.totals))
    if lost := [name for name in names if not _has_content(f"{out}/{name}")]:
        raise RigdError(
            f"{out} has lost files: {some(lost)}. Put them back, or export to a new folder."
        )
    return earlier


def _has_content(path: str) -> bool:
    try:
        return os.path.getsize(path) > 0  # noqa: PTH202 (Path is slow)
    except FileNotFoundError:
        return False


def _check_same_options(earlier: Options, options: Options, typed: Collection[str] | None) -> None:
    for (key, was), (_, now) in zip(earlier, options.adding_to(earlier), strict=True):
        if was != now and (typed is None or key in typed):
            raise RigdError(
                f"The export was made with {flag(key)} {_shown(was)}, and this is {_shown(now)}. "
                "Leave that option out, or export to a new folder."
            )


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return (", ".join(value) if isinstance(value, tuple) else str(value or "")) or "unset"


def _nothing_to_export(plan: Plan, notes: list[str]) -> RigdError:
    reasons = plan.omissions.by_reason.keys()
    if "emptied" in reasons:
        first = "Nothing is left of any episode. Trim and cut less."
    elif reasons & {"unfit", "too_short"}:
        first = "No episode can be exported."
    else:
        first = "No episode was selected. See what there is with `rigd ls`."
    return RigdError(" ".join([first, *notes, *plan.omissions.sentences()]))
