"""The work on one episode, in two steps. Each can run on any machine, and more than once."""

from dataclasses import dataclass
from pathlib import Path

from rigd.errors import RigdError
from rigd.export.clip import Clip, Place
from rigd.export.formats import format_of
from rigd.export.manifest import Record, Settings
from rigd.export.options import Options
from rigd.export.pieces import Piece, pieces_of, segments_of
from rigd.export.shape import Colour, Depth, Shape
from rigd.export.table import fps_of, table_of
from rigd.export.take import Source, Take, opened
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


@dataclass(frozen=True)
class Order:
    source: Source
    settings: Settings
    pieces: list[tuple[Piece, Place]]
    folder: Path


@dataclass(frozen=True)
class Written:
    records: list[Record]
    documents: dict[str, str]  # By their paths in the export.


def survey(job: Survey) -> Findings:
    """Reads no pictures, so that a mistake is found before the long work."""
    with opened(job.source, job.options) as take:
        if job.options.has_rows:
            vectors = row_vectors(take)
            counted = ((each, len(table_of(take, vectors, each))) for each in pieces_of(take))
            pieces = [(piece, rows) for piece, rows in counted if rows >= FEWEST_ROWS]
        else:
            vectors, pieces = native_vectors(take), [(piece, 0) for piece in pieces_of(take)]
        segments = segments_of(take)
        return Findings(
            _shape(take, vectors),
            pieces,
            frozenset(take.meta.streams),
            frozenset(segment.kind for segment in segments),
            bool(take.labels.paraphrases) or any(segment.text for segment in segments),
            any(stream.kind == "depth" for stream in take.meta.streams.values()),
        )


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
            written.records.append(clip.record.model_copy(update={"statistics": statistics}))
            written.documents.update(clip.documents.values())
    return written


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
