"""Opens a selected episode for an export, with its current labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO

from rigd.episode.meta import Labels, Segment
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError
from rigd.export.options import Needs, Options
from rigd.export.privacy import Names, Pseudonyms
from rigd_drivers.series import Series

MARK = "mark"
SUBTASK_KINDS = ("subtask", MARK)
LABELS: dict[str, Any] = dict.fromkeys(Labels.model_fields.keys() - {"notes"}, True) | {
    "segments": {"__all__": set(Segment.model_fields)}
}


class UnfitError(RigdError):
    """An episode lacks what this export needs. It is left out, and the others go on."""


@dataclass(frozen=True)
class Source:
    """A selected episode. It may be sent to another machine."""

    id: str
    open: Callable[[], BinaryIO] = field(compare=False)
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


class InputEpisode(EpisodeFile):
    """An open episode as an export sees it. Its `labels` are current, and hold no name."""

    def __init__(self, source: Source, options: Options, needs: Needs) -> None:
        self.source, self.options, self.needs = source, options, needs
        super().__init__(source.open(), "Its file")

    @cached_property
    def names(self) -> Names:
        return self.source.names.including([self.recorded.operator], [self.recorded.consent])

    @cached_property
    def labels(self) -> Labels:
        labels = Labels.model_validate(exported_labels(self.meta | dict(self.source.labels)))
        return _without_names(labels, self.names)

    def streams(self, *kinds: str) -> dict[str, Series]:
        """The streams of these kinds that are exported, by name."""
        wanted = [kind for kind in kinds if kind != "depth" or self.options.depth]
        return {
            name: series
            for name, series in sorted(self.recording.streams.items())
            if series.stream.kind in wanted
            and name not in self.options.without
            and len(series.columns["time_ns"])
        }


def exported_labels(labels: Mapping[str, Any]) -> dict[str, Any]:
    """The labels that an export may hold: no notes, and no unknown key such as an author."""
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
def opened(source: Source, options: Options, needs: Needs) -> Iterator[InputEpisode]:
    """Opens a selected episode. Whatever goes wrong in the block is told with its ID."""
    try:
        with InputEpisode(source, options, needs) as episode, episode.damage_reported():
            if source.sha256 not in (None, episode.sha256):
                raise RigdError(
                    "It is not the file that the snapshot, or the index, describes. "
                    "Use another copy."
                )
            yield episode
    except RigdError as error:
        raise RigdError(f"Episode {source.id}: {error}") from error
