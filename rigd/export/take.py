"""One selected episode, open, with its latest labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import av
import h5py
import zstandard

from rigd.episode.evidence import read_recording
from rigd.episode.meta import Labels, Segment
from rigd.episode.reader import Episode
from rigd.episode.seal import is_intact
from rigd.errors import RigdError
from rigd.export.names import Names
from rigd.export.options import Options
from rigd.export.pseudonyms import Pseudonyms
from rigd_drivers.series import Series

MARK = "mark"
SUBTASK_KINDS = ("subtask", MARK)
SHA256_BYTES = 32
DAMAGE = (KeyError, IndexError, OSError, ValueError, av.FFmpegError, zstandard.ZstdError)
LABELS: dict[str, Any] = dict.fromkeys(Labels.model_fields.keys() - {"notes"}, True) | {
    "segments": {"__all__": set(Segment.model_fields)}
}


class UnfitError(RigdError):
    """An episode lacks what this export needs. It is left out, and the others go on."""


@dataclass(frozen=True)
class Source:
    """A selected episode. It may be sent to another machine."""

    id: str
    open: Callable[[], AbstractContextManager[BinaryIO]] = field(compare=False)
    labels: Mapping[str, Any] = field(default_factory=dict)
    split: str = "train"
    shift: str | None = None
    sha256: str | None = None  # What its seal must be.
    flags: Sequence[str] = ()  # Of its latest verdict, which may not be the file's.
    revision: int = 0
    rejudged_because: str | None = None
    loosened: Sequence[str] = ()
    names: Names = field(default_factory=Names, compare=False)  # To hide, besides its own.
    pseudonyms: Pseudonyms = field(default_factory=Pseudonyms, compare=False)


class Take:
    """Its labels and marks have no name in them."""

    def __init__(self, episode: Episode, sha256: str, source: Source, options: Options) -> None:
        file: h5py.File = episode._file
        self.file, self.sha256, self.source, self.options = file, sha256, source, options
        self.episode = episode
        meta, self.recording = read_recording(file)
        self.names = source.names.including([meta.operator], [meta.consent])
        hide = self.names.hidden_in_instruction
        marks = [mark.model_copy(update={"text": hide(mark.text)}) for mark in meta.marks]
        self.meta = meta.model_copy(update={"marks": tuple(marks)})
        labels = Labels.model_validate(exported_labels(self.episode.meta | dict(source.labels)))
        self.labels = _without_names(labels, self.names)

    def streams(self, *kinds: str) -> dict[str, Series]:
        """Those that are exported, by name."""
        wanted = [kind for kind in kinds if kind != "depth" or self.options.depth]
        return {
            name: series
            for name, series in sorted(self.recording.streams.items())
            if series.stream.kind in wanted
            and name not in self.options.without
            and len(series.columns["time_ns"])
        }


def exported_labels(labels: Mapping[str, Any]) -> dict[str, Any]:
    """Without reviewers' notes, or anything else that a writer added, such as its author."""
    known = Labels.model_validate({key: labels[key] for key in LABELS})
    return known.model_dump(mode="json", include=LABELS)


def _without_names(labels: Labels, names: Names) -> Labels:
    def cleaned(segment: Segment) -> Segment:
        hide = names.hidden_in_instruction if segment.kind in SUBTASK_KINDS else names.hidden
        return segment.model_copy(update={"text": hide(segment.text)})

    texts = {
        "task": names.hidden_in_instruction(labels.task),
        "paraphrases": tuple(map(names.hidden_in_instruction, labels.paraphrases)),
        "segments": tuple(map(cleaned, labels.segments)),
    }
    return labels.model_copy(update=texts)


@contextmanager
def opened(source: Source, options: Options, *, verify: bool = False) -> Iterator[Take]:
    """Whatever goes wrong in the block is told with the episode's ID."""
    try:
        with source.open() as raw:
            if verify and not is_intact(raw):
                raise RigdError(
                    "Its checksum does not match. Use another copy, or move it out of the store."
                )
            raw.seek(0)
            sha256 = raw.read(SHA256_BYTES).hex()
            if source.sha256 not in (None, sha256):
                raise RigdError(
                    "It is not the file that the snapshot, or the index, describes. "
                    "Use another copy."
                )
            with Episode(raw, "It") as episode:
                yield Take(episode, sha256, source, options)
    except RigdError as error:
        raise RigdError(f"Episode {source.id}: {error}") from error
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno:  # Such as a full disk.
            # FFmpeg's own classes would not survive the way back from a worker.
            raise OSError(error.errno, error.strerror, error.filename) from error
        raise RigdError(f"Episode {source.id} is damaged ({error}). Use another copy.") from error
