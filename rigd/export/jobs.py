"""The work on one episode, in two steps. Each can run on any machine, and more than once."""

from dataclasses import dataclass
from pathlib import Path

from rigd.errors import RigdError
from rigd.export.clip import Clip, Position
from rigd.export.episode import InputEpisode, UnfitError, opened
from rigd.export.formats import exporter_named
from rigd.export.manifest import ExportSettings
from rigd.export.omissions import Omission
from rigd.export.options import Options
from rigd.export.pieces import Piece, is_subtask, pieces_of, segments_of
from rigd.export.privacy import Privacy
from rigd.export.records import FullRecord
from rigd.export.shape import CameraShape, DepthShape, Shape
from rigd.export.skews import Skews
from rigd.export.staging import cleared_path
from rigd.export.table import fps_of, table_of
from rigd.export.vectors import Vectors, native_vectors, row_vectors
from rigd.export.video import give_back_memory
from rigd.plugins import Plugins
from rigd.store.selection import EpisodeRef

FEWEST_ROWS = 2


@dataclass(frozen=True)
class Contents:
    """What a survey found in an episode."""

    shape: Shape
    pieces: list[tuple[Piece, int]]  # Each with its number of rows.
    streams: frozenset[str]
    cameras: frozenset[str]  # Those whose colour or depth is exported.
    segment_kinds: frozenset[str]
    has_language: bool
    has_depth: bool
    has_commands: bool


@dataclass(frozen=True)
class WriteJob:
    ref: EpisodeRef
    settings: ExportSettings
    pieces: list[tuple[Piece, Position]]
    folder: Path
    plugins: Plugins
    privacy: Privacy
    skews: Skews

    def writes_the_same_as(self, other: "WriteJob") -> bool:
        # These settings are in no episode's files.
        whole = {"episodes", "other_shifts", "left_out"}
        ours, theirs = (each.settings.model_dump(exclude=whole) for each in (self, other))
        return (self.ref, self.pieces, ours) == (other.ref, other.pieces, theirs)


@dataclass(frozen=True)
class WriteResult:
    records: list[FullRecord]
    documents: dict[str, str]  # By their paths in the export.


def survey(
    options: Options, plugins: Plugins, privacy: Privacy, ref: EpisodeRef
) -> Contents | Omission:
    """Finds what an episode holds. It reads no pictures, so that a mistake shows early."""
    needs = exporter_named(options.format, plugins).needs
    with opened(ref, options, needs, privacy) as episode:
        try:
            return _contents(episode)
        except UnfitError as error:
            return Omission("unfit", str(error))


def write(job: WriteJob) -> WriteResult:
    """Writes the files of an episode's pieces, after checking its checksum."""
    if not job.folder.is_dir():
        raise RigdError(
            f"A worker cannot see {job.folder.parents[1]}. "
            "Export to a folder that every worker has under the same path."
        )
    settings, written = job.settings, WriteResult([], {})
    exporter = exporter_named(settings.options.format, job.plugins)
    with opened(job.ref, settings.options, exporter.needs, job.privacy) as episode:
        episode.verify()
        for piece, at in job.pieces:
            clip = Clip(episode, piece, at, settings, job.folder, job.skews)
            name = exporter.files(settings, at.split, at.index, at.index_in_split)[0]
            statistics = exporter.write(clip, cleared_path(job.folder / name)) or {}
            written.records.append(FullRecord(**dict(clip.record), statistics=statistics))
            written.documents.update(clip.documents.values())
    give_back_memory()
    return written


def _contents(episode: InputEpisode) -> Contents | Omission:
    meta = episode.recorded
    if episode.needs.has_rows:
        vectors = row_vectors(episode)

        def rows_of(piece: Piece) -> int:
            return len(table_of(episode, vectors, piece))

        counted = ((piece, rows_of(piece)) for piece in pieces_of(episode))
        pieces = [(piece, rows) for piece, rows in counted if rows >= FEWEST_ROWS]
        if not pieces and rows_of(Piece(meta.start_ns, meta.stop_ns, "", True)) < FEWEST_ROWS:
            return Omission("too_short")
    else:
        vectors, pieces = native_vectors(episode), [(piece, 0) for piece in pieces_of(episode)]
    if not pieces:
        return Omission("emptied" if meta.stop_ns > meta.start_ns else "too_short")
    segments, streams = segments_of(episode), episode.streams("joints", "signal").values()
    return Contents(
        _shape(episode, vectors),
        pieces,
        frozenset(meta.streams),
        frozenset(map(episode.camera_of, episode.streams("camera", "depth"))),
        frozenset(segment.kind for segment in segments),
        bool(episode.labels.paraphrases) or any(map(is_subtask, segments)),
        any(stream.kind == "depth" for stream in meta.streams.values()),
        any(getattr(series.stream, "role", None) == "command" for series in streams),
    )


def _shape(episode: InputEpisode, vectors: Vectors) -> Shape:
    def described(kind: str) -> dict[str, dict[str, object]]:
        return {name: series.stream.model_dump() for name, series in episode.streams(kind).items()}

    return Shape(
        fps=fps_of(episode),
        vectors={key: tuple(each.element for each in found) for key, found in vectors.items()},
        cameras={
            name: CameraShape.model_validate(stream | {"codec": episode.video(name).codec})
            for name, stream in described("camera").items()
        },
        depth={
            name: DepthShape.model_validate(stream) for name, stream in described("depth").items()
        },
    )
