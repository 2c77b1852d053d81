"""Which splits an export takes. A trainer reads all that is in a folder, so they are kept apart."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from rigd.errors import RigdError
from rigd.export.manifest import SPLITS, Manifest
from rigd.export.options import Options
from rigd.export.take import Source


def splits_of(split: str | None, options: Options, earlier: Manifest | None) -> tuple[str, ...]:
    if earlier:
        if split not in (None, was := earlier.settings.splits[0]):
            raise RigdError(f"The export is of the {was} split. Export {split} to a new folder.")
        return earlier.settings.splits
    if split not in (None, "train"):
        return (str(split),)
    # RLDS's trainers ask for their validation split by name. Some take statistics over all.
    return ("train", "validation") if options.format == "rlds" else ("train",)


def known_splits(earlier: Manifest | None, frozen: Mapping[str, str]) -> dict[str, str]:
    """A shift stays in the split that it had for the export, or a model is tested on it too."""
    known = earlier.settings.other_shifts | earlier.totals.shifts if earlier else {}
    for shift, split in frozen.items():
        if known.get(shift, split) != split:
            raise RigdError(
                f"The export has the shift {shift} in {known[shift]}, and the "
                f"snapshot has it in {split}. Export to a new folder."
            )
    return known | dict(frozen)


def in_order(sources: Iterable[Source], known: Mapping[str, str]) -> list[Source]:
    """Once each and in its shift's split, by split and then by time."""
    once = {source.id: _in_split(source, known) for source in sources}
    return sorted(once.values(), key=lambda source: (SPLITS.index(source.split), source.id))


def _in_split(source: Source, known: Mapping[str, str]) -> Source:
    split = known.get(source.shift or "", source.split)
    return source if source.split in (split, "test") else replace(source, split=split)
