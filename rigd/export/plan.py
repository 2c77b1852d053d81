"""From what the episodes hold to where each piece goes. Every refusal to mix is made here."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from rigd.errors import RigdError, did_you_mean
from rigd.export.clip import Place
from rigd.export.jobs import Findings
from rigd.export.manifest import Manifest, Settings
from rigd.export.omissions import Omission, Omissions
from rigd.export.options import Options
from rigd.export.pieces import Piece
from rigd.export.shape import Shape, difference
from rigd.export.take import Source
from rigd.export.vectors import MEASURED

LONGEST_LEROBOT_S = 2048  # Later, its float32 timestamps miss its own tolerance.


@dataclass(frozen=True)
class Request:
    """What an export is asked to be."""

    folder_name: str
    options: Options
    splits: tuple[str, ...]
    snapshot: str | None
    earlier: Manifest | None


class Plan:
    def __init__(
        self,
        request: Request,
        surveyed: Sequence[tuple[Source, Findings | Omission]],
        omissions: Omissions,
        other_shifts: dict[str, str],
    ) -> None:
        self.request, self.omissions, self._other_shifts = request, omissions, other_shifts
        self.orders: list[tuple[Source, list[tuple[Piece, Place]]]] = []
        earlier = request.earlier
        self._tasks = {task: i for i, task in enumerate(earlier.tasks if earlier else ())}
        self._counts = Counter(earlier.counts if earlier else ())
        self._rows = earlier.totals.rows if earlier else 0
        self._longest = 0
        self._has_language = bool(earlier and earlier.settings.has_language)
        fit = [(source, found) for source, found in surveyed if isinstance(found, Findings)]
        self.streams = {name for _, found in fit for name in found.streams}
        self.segment_kinds = {kind for _, found in fit for kind in found.segment_kinds}
        self.has_depth = any(found.has_depth for _, found in fit)
        self._model = (earlier.totals.ids[0], earlier.settings.shape) if earlier else None
        if fit and not earlier:
            source, found = max(fit, key=lambda pair: pair[1].has_commands)
            self._model = (source.id, found.shape)
        for source, either in surveyed:
            if omission := self._add(source, either) if isinstance(either, Findings) else either:
                omissions.by_id[source.id] = omission
        self._check_names()

    @property
    def settings(self) -> Settings:
        assert self._model is not None
        request = self.request
        before = request.earlier.settings if request.earlier else None
        snapshots = [*(before.snapshots if before else ()), request.snapshot]
        longest = max(self._longest, (before and before.padded_rows) or 0)
        return Settings(
            format_version=before.format_version if before else 2,
            name=before.name if before else _identifier(request.folder_name),
            rigd=version("rigd"),
            episodes=self._counts.total(),
            options=request.options,
            shape=self._model[1],
            padded_rows=longest if request.options.pads else None,
            has_language=self._has_language,
            snapshots=list(dict.fromkeys(filter(None, snapshots))),
            splits=request.splits,
            other_shifts=self._other_shifts,
            left_out={reason: len(ids) for reason, ids in self.omissions.by_reason.items()},
        )

    def _add(self, source: Source, found: Findings) -> Omission | None:
        assert self._model is not None
        if not found.has_commands and found.shape.vectors.keys() < self._model[1].vectors.keys():
            return Omission("unfit", "It has no command stream.")
        longest_ns = max(piece.stop_ns - piece.start_ns for piece, _ in found.pieces)
        if self.request.options.has_videos and longest_ns > LONGEST_LEROBOT_S * 1e9:
            why = f"LeRobot cannot load over {LONGEST_LEROBOT_S} s. Divide it with --split-at."
            return Omission("unfit", why)
        _check_shape(self._model, source, found.shape)
        self._has_language |= found.has_language
        places = [(piece, self._place(source, piece, rows)) for piece, rows in found.pieces]
        self.orders.append((source, places))
        return None

    def _place(self, source: Source, piece: Piece, rows: int) -> Place:
        place = Place(
            index=self._counts.total(),
            split=source.split,
            index_in_split=self._counts[source.split],
            first_row=self._rows,
            task_index=self._tasks.setdefault(piece.task, len(self._tasks)),
            snapshot=self.request.snapshot,
        )
        self._counts[source.split] += 1
        self._rows += rows
        self._longest = max(self._longest, rows)
        return place

    def _check_names(self) -> None:
        """A misspelt stream would be exported after all."""
        for name in (
            self.request.options.without if self.orders and not self.request.earlier else ()
        ):
            if name not in (known := {*self.streams, *MEASURED}):
                raise RigdError(f"No episode has a stream '{name}'. {did_you_mean(name, known)}")


def _check_shape(model: tuple[str, Shape], source: Source, shape: Shape) -> None:
    if differs := difference(model[1], shape):
        raise RigdError(
            f"Episodes {model[0]} and {source.id} differ in {differs}. Export them "
            "apart, with filters, or make them alike with --units, --fps or --without."
        )


def _identifier(folder_name: str) -> str:
    """A name that TensorFlow Datasets accepts."""
    name = re.sub(r"[^a-z0-9]+", "_", folder_name.lower()).strip("_")
    return name if name[:1].isalpha() else f"rigd_{name}".rstrip("_")
