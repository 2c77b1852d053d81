"""The work on one episode, in two steps. Each can run on any machine, and more than once."""

from dataclasses import dataclass
from pathlib import Path

from rigd.errors import RigdError
from rigd.export.clip import Clip, Place
from rigd.export.formats import format_of
from rigd.export.manifest import Settings
from rigd.export.memory import give_back_memory
from rigd.export.omissions import Omission
from rigd.export.options import Options
from rigd.export.pieces import Piece, is_subtask, pieces_of, segments_of
from rigd.export.records import FullRecord
from rigd.export.shape import Colour, Depth, Shape
from rigd.export.table import fps_of, table_of
from rigd.export.take import Source, Take, UnfitError, opened
from rigd.export.vectors import Vectors, native_vectors, row_vectors
from rigd.export.video import codec_of

FEWEST_ROWS = 2


@dataclass(frozen=True)
class Survey:
    source: Source
    options: Options


@dataclass(frozen=True)
class Findings:
    shape: Shape
    pieces: list[tuple[Piece, int]]  # Each with its number of rows.
    streams: frozenset[str]
    segment_kinds: frozenset[str]
    has_language: bool
    has_depth: bool
    has_commands: bool


@dataclass(frozen=True)
class Order:
    source: Source
    settings: Settings
    pieces: list[tuple[Piece, Place]]
    folder: Path

    def writes_the_same_as(self, other: "Order") -> bool:
        """How many episodes there are, and which were left out, is in no episode's files."""
        whole = {"episodes", "other_shifts", "left_out"}
        ours, theirs = (each.settings.model_dump(exclude=whole) for each in (self, other))
        return (self.source, self.pieces, ours) == (other.source, other.pieces, theirs)


@dataclass(frozen=True)
class Written:
    records: list[FullRecord]
    documents: dict[str, str]  # By their paths in the export.


def survey(job: Survey) -> Findings | Omission:
    """Reads no pictures, so that a mistake is found before the long work."""
    with opened(job.source, job.options) as take:
        try:
            return _findings(take)
        except UnfitError as error:
            return Omission("unfit", str(error))


def write(job: Order) -> Written:
    if not job.folder.is_dir():
        raise RigdError(
            f"A worker cannot see {job.folder.parents[1]}. "
            "Export to a folder that every worker has under the same path."
        )
    writer, written = format_of(job.settings.options.format), Written([], {})
    with opened(job.source, job.settings.options, verify=True) as take:
        for piece, place in job.pieces:
            clip = Clip(take, piece, place, job.settings, job.folder)
            statistics = writer.write(clip)
            written.records.append(FullRecord(**dict(clip.record), statistics=statistics))
            written.documents.update(clip.documents.values())
    give_back_memory()
    return written


def _findings(take: Take) -> Findings | Omission:
    if take.options.has_rows:
        vectors = row_vectors(take)

        def rows_of(piece: Piece) -> int:
            return len(table_of(take, vectors, piece))

        counted = ((piece, rows_of(piece)) for piece in pieces_of(take))
        pieces = [(piece, rows) for piece, rows in counted if rows >= FEWEST_ROWS]
        if (
            not pieces
            and rows_of(Piece(take.meta.start_ns, take.meta.stop_ns, "", True)) < FEWEST_ROWS
        ):
            return Omission("too_short")
    else:
        vectors, pieces = native_vectors(take), [(piece, 0) for piece in pieces_of(take)]
    if not pieces:
        return Omission("emptied" if take.meta.stop_ns > take.meta.start_ns else "too_short")
    segments, streams = segments_of(take), take.streams("joints", "signal").values()
    return Findings(
        _shape(take, vectors),
        pieces,
        frozenset(take.meta.streams),
        frozenset(segment.kind for segment in segments),
        bool(take.labels.paraphrases) or any(map(is_subtask, segments)),
        any(stream.kind == "depth" for stream in take.meta.streams.values()),
        any(getattr(series.stream, "role", None) == "command" for series in streams),
    )


def _shape(take: Take, vectors: Vectors) -> Shape:
    def described(kind: str) -> dict[str, dict[str, object]]:
        return {name: series.stream.model_dump() for name, series in take.streams(kind).items()}

    return Shape(
        fps=fps_of(take),
        vectors={key: tuple(each.element for each in found) for key, found in vectors.items()},
        cameras={
            name: Colour.model_validate(stream | {"codec": codec_of(take, name)})
            for name, stream in described("camera").items()
        },
        depth={name: Depth.model_validate(stream) for name, stream in described("depth").items()},
    )
