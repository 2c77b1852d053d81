"""From what the episodes hold to where each piece goes. Every refusal to mix is made here."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version

from rigd.errors import RigdError, did_you_mean
from rigd.export.clip import Place
from rigd.export.jobs import Findings
from rigd.export.manifest import SPLITS, Manifest, Settings
from rigd.export.options import Options, flag
from rigd.export.pieces import Piece
from rigd.export.shape import Shape, difference
from rigd.export.take import Source
from rigd.export.vectors import MEASURED

LONGEST_LEROBOT_S = 2048  # Later, its float32 timestamps miss its own tolerance.


@dataclass
class Plan:
    options: Options
    earlier: Manifest | None
    snapshot: str | None
    orders: list[tuple[Source, list[tuple[Piece, Place]]]] = field(default_factory=list)
    emptied: list[str] = field(default_factory=list)  # Of which trimming and cutting left nothing.
    streams: set[str] = field(default_factory=set)
    segment_kinds: set[str] = field(default_factory=set)
    has_depth: bool = False

    def __post_init__(self) -> None:
        records = self.earlier.records if self.earlier else []
        self._model = (records[0].id, self.earlier.settings.shape) if self.earlier else None
        self._has_language = bool(self.earlier and self.earlier.settings.has_language)
        self._tasks = {task: i for i, task in enumerate(self.earlier.tasks if self.earlier else ())}
        self._counts = Counter(record.split for record in records)
        self._rows = sum(record.rows for record in records)
        self._longest = 0

    def add(self, source: Source, found: Findings) -> None:
        self.streams |= found.streams
        self.segment_kinds |= found.segment_kinds
        self.has_depth |= found.has_depth
        if not found.pieces:
            self.emptied.append(source.id)
            return
        self._check_shape(source, found.shape)
        self._has_language |= found.has_language
        places = [(piece, self._place(source, piece, rows)) for piece, rows in found.pieces]
        self.orders.append((source, places))

    def settings(self, folder_name: str) -> Settings:
        assert self._model is not None
        before = self.earlier.settings if self.earlier else None
        snapshots = [*(before.snapshots if before else ()), self.snapshot]
        return Settings(
            name=before.name if before else _identifier(folder_name),
            rigd=version("rigd"),
            episodes=self._counts.total(),
            options=self.options,
            shape=self._model[1],
            padded_rows=self._padded_rows(before),
            has_language=self._has_language,
            snapshots=list(dict.fromkeys(filter(None, snapshots))),
        )

    def check_names(self) -> None:
        """A misspelt stream would be exported after all."""
        for name in () if self.earlier else self.options.without:
            if name not in (known := {*self.streams, *MEASURED}):
                raise RigdError(f"No episode has a stream '{name}'. {did_you_mean(name, known)}")

    def _check_shape(self, source: Source, shape: Shape) -> None:
        self._model = self._model or (source.id, shape)
        if differs := difference(self._model[1], shape):
            raise RigdError(
                f"Episodes {self._model[0]} and {source.id} differ in {differs}. Export them "
                "apart, with filters, or make them alike with --units, --fps or --without."
            )

    def _place(self, source: Source, piece: Piece, rows: int) -> Place:
        if self.options.has_videos and piece.stop_ns - piece.start_ns > LONGEST_LEROBOT_S * 1e9:
            raise RigdError(
                f"Episode {source.id} lasts over {LONGEST_LEROBOT_S} s, which LeRobot cannot "
                "load. Divide it with --split-at."
            )
        place = Place(
            index=self._counts.total(),
            split=source.split,
            index_in_split=self._counts[source.split],
            first_row=self._rows,
            task_index=self._tasks.setdefault(piece.task, len(self._tasks)),
            snapshot=self.snapshot,
        )
        self._counts[source.split] += 1
        self._rows += rows
        self._longest = max(self._longest, rows)
        return place

    def _padded_rows(self, before: Settings | None) -> int | None:
        if before and before.padded_rows and self._longest > before.padded_rows:
            raise RigdError(
                f"A new episode has {self._longest} rows, and those exported have "
                f"{before.padded_rows}. Export to a new folder."
            )
        if before:
            return before.padded_rows
        return self._longest if self.options.equal_lengths else None


def in_order(sources: Iterable[Source], earlier: Manifest | None) -> Sequence[Source]:
    """What is new, once each, by split and then by time."""
    known = {record.id for record in earlier.records} if earlier else set()
    new = {source.id: source for source in sources if source.id not in known}
    return sorted(new.values(), key=lambda source: (SPLITS.index(source.split), source.id))


def keeping_splits(sources: Sequence[Source], earlier: Manifest, are_frozen: bool) -> list[Source]:
    """A shift stays in the split that the export gave it, or a model would be tested on it too."""
    splits = {record.recorded["shift"]: record.split for record in earlier.records}
    for source in sources if are_frozen else ():
        if splits.get(source.shift, source.split) != source.split:
            raise RigdError(
                f"The export has the shift {source.shift} in {splits[source.shift]}, and the "
                f"snapshot has it in {source.split}. Export to a new folder."
            )
    return [replace(source, split=splits.get(source.shift, source.split)) for source in sources]


def check_same_options(earlier: Options, options: Options) -> None:
    for (key, was), (_, now) in zip(earlier, options, strict=True):
        if was != now:
            raise RigdError(
                f"The export was made with {flag(key)} {_shown(was)}, and this is {_shown(now)}. "
                "Give the same options, or export to a new folder."
            )


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return (", ".join(value) if isinstance(value, tuple) else str(value or "")) or "unset"


def _identifier(folder_name: str) -> str:
    """A name that TensorFlow Datasets accepts."""
    name = re.sub(r"[^a-z0-9]+", "_", folder_name.lower()).strip("_")
    return name if name[:1].isalpha() else f"rigd_{name}".rstrip("_")
