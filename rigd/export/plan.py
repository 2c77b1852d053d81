"""Gives each piece its split and position in an export, and refuses to mix unlike episodes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

from rigd.errors import RigdError, did_you_mean
from rigd.export.clip import Position
from rigd.export.formats import FullExporter
from rigd.export.jobs import Contents
from rigd.export.manifest import ExportSettings, Manifest
from rigd.export.omissions import Omission, Omissions, ids_by_reason
from rigd.export.options import Needs, Options
from rigd.export.pieces import Piece
from rigd.export.shape import Shape, difference
from rigd.export.vectors import MEASURED
from rigd.plugins import Plugins
from rigd.store.selection import EpisodeRef
from rigd.store.snapshots import SPLITS


@dataclass(frozen=True)
class Request:
    """What an export is asked to be."""

    folder_name: str
    options: Options
    exporter: FullExporter
    plugins: Plugins
    splits: tuple[str, ...]
    snapshot: str | None
    earlier: Manifest | None


class Plan:
    """The pieces that one run writes, each with its position, and the episodes it leaves out."""

    def __init__(
        self,
        request: Request,
        surveyed: Sequence[tuple[EpisodeRef, Contents | Omission]],
        omissions: Omissions,
        other_shifts: dict[str, str],
    ) -> None:
        self.request, self.omissions, self._other_shifts = request, omissions, other_shifts
        self.positions: list[tuple[EpisodeRef, list[tuple[Piece, Position]]]] = []
        earlier = request.earlier
        self._tasks = {task: i for i, task in enumerate(earlier.totals.tasks if earlier else ())}
        self._counts = Counter(earlier.totals.counts if earlier else ())
        self._rows = earlier.totals.rows if earlier else 0
        self._longest = 0
        self._has_language = bool(earlier and earlier.settings.has_language)
        fit = [(ref, found) for ref, found in surveyed if isinstance(found, Contents)]
        self.streams = {name for _, found in fit for name in found.streams}
        self.segment_kinds = {kind for _, found in fit for kind in found.segment_kinds}
        self.has_depth = any(found.has_depth for _, found in fit)
        # The episode whose shape the others must have.
        self._model = (earlier.totals.ids[0], earlier.settings.shape) if earlier else None
        if fit and not earlier:
            ref, found = max(fit, key=lambda pair: pair[1].has_commands)
            self._model = (ref.id, found.shape)
        for ref, either in surveyed:
            if omission := self._add(ref, either) if isinstance(either, Contents) else either:
                omissions[ref.id] = omission
        self._check_names()

    @property
    def settings(self) -> ExportSettings:
        assert self._model is not None
        request = self.request
        before = request.earlier.settings if request.earlier else None
        snapshots = [*(before.snapshots if before else ()), request.snapshot]
        longest = max(self._longest, (before and before.padded_rows) or 0)
        return ExportSettings(
            format_version=before.format_version if before else 2,
            name=before.name if before else _identifier(request.folder_name),
            rigd=version("rigd"),
            episodes=self._counts.total(),
            options=request.options,
            shape=self._model[1],
            padded_rows=longest if request.options.pads(request.exporter.needs) else None,
            has_language=self._has_language,
            snapshots=list(dict.fromkeys(filter(None, snapshots))),
            splits=request.splits,
            other_shifts=self._other_shifts,
            left_out={reason: len(ids) for reason, ids in ids_by_reason(self.omissions).items()},
        )

    def _add(self, ref: EpisodeRef, found: Contents) -> Omission | None:
        assert self._model is not None
        if not found.has_commands and found.shape.vectors.keys() < self._model[1].vectors.keys():
            return Omission("unfit", "It has no command stream.")
        longest_ns = max(piece.stop_ns - piece.start_ns for piece, _ in found.pieces)
        if longest_ns > (limit_s := self.request.exporter.needs.longest_s) * 1e9:
            why = f"The format's trainers cannot load over {limit_s} s. Divide it with --split-at."
            return Omission("unfit", why)
        _check_shape(self._model, ref, found.shape)
        self._has_language |= found.has_language
        positions = [(piece, self._position(ref, piece, rows)) for piece, rows in found.pieces]
        self.positions.append((ref, positions))
        return None

    def _position(self, ref: EpisodeRef, piece: Piece, rows: int) -> Position:
        position = Position(
            index=self._counts.total(),
            split=ref.split,
            index_in_split=self._counts[ref.split],
            first_row=self._rows,
            task_index=self._tasks.setdefault(piece.task, len(self._tasks)),
            snapshot=self.request.snapshot,
        )
        self._counts[ref.split] += 1
        self._rows += rows
        self._longest = max(self._longest, rows)
        return position

    def _check_names(self) -> None:
        """Refuses a misspelt --without, as that stream would be exported after all."""
        known = {*self.streams, *MEASURED}
        for name in self.request.options.without:
            if name not in known and self.positions and not self.request.earlier:
                raise RigdError(f"No episode has a stream '{name}'. {did_you_mean(name, known)}")


def _check_shape(model: tuple[str, Shape], ref: EpisodeRef, shape: Shape) -> None:
    if differs := difference(model[1], shape):
        raise RigdError(
            f"Episodes {model[0]} and {ref.id} differ in {differs}. Export them "
            "apart, with filters, or make them alike with --units, --fps or --without."
        )


def _identifier(folder_name: str) -> str:
    """A name that TensorFlow Datasets accepts."""
    name = re.sub(r"[^a-z0-9]+", "_", folder_name.lower()).strip("_")
    return name if name[:1].isalpha() else f"rigd_{name}".rstrip("_")


def splits_of(split: str | None, needs: Needs, earlier: Manifest | None) -> tuple[str, ...]:
    """The splits that an export takes. A trainer reads all of a folder, so they are kept apart."""
    if earlier:
        if split not in (None, was := earlier.settings.splits[0]):
            raise RigdError(f"The export is of the {was} split. Export {split} to a new folder.")
        return earlier.settings.splits
    return (split,) if split and split != "train" else needs.splits


def known_splits(earlier: Manifest | None, frozen: Mapping[str, str]) -> dict[str, str]:
    """Each shift's split. It never changes, or a model would be tested on what it trained on."""
    known = earlier.settings.other_shifts | earlier.totals.shifts if earlier else {}
    for shift, split in frozen.items():
        if known.get(shift, split) != split:
            raise RigdError(
                f"The export has the shift {shift} in {known[shift]}, and the "
                f"snapshot has it in {split}. Export to a new folder."
            )
    return known | dict(frozen)


def in_order(refs: Iterable[EpisodeRef], known: Mapping[str, str]) -> list[EpisodeRef]:
    """The episodes in their shifts' splits, each once, ordered by split and then by time."""
    once = {ref.id: _in_split(ref, known) for ref in refs}
    return sorted(once.values(), key=lambda ref: (SPLITS.index(ref.split), ref.id))


def _in_split(ref: EpisodeRef, known: Mapping[str, str]) -> EpisodeRef:
    split = known.get(ref.shift, ref.split)
    return ref if ref.split in (split, "test") else replace(ref, split=split)
