"""Opens a selected episode for an export, with its current labels and corrections."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from rigd.episode.meta import Labels, Segment
from rigd.episode.reader import EpisodeFile, correct_times
from rigd.errors import RigdError
from rigd.export.options import Needs, Options
from rigd.export.privacy import Names, Privacy
from rigd.store.selection import EpisodeRef
from rigd_drivers.series import Series

MARK = "mark"
SUBTASK_KINDS = ("subtask", MARK)
LABELS: dict[str, Any] = dict.fromkeys(Labels.model_fields.keys() - {"notes"}, True) | {
    "segments": {"__all__": set(Segment.model_fields)}
}


class UnfitError(RigdError):
    """An episode lacks what this export needs. It is left out, and the others go on."""


class InputEpisode(EpisodeFile):
    """An open episode as an export sees it. Its `labels` are current, and hold no name."""

    def __init__(self, ref: EpisodeRef, options: Options, needs: Needs, privacy: Privacy) -> None:
        self.ref, self.options, self.needs, self.privacy = ref, options, needs, privacy
        super().__init__(ref.open(), "Its file")
        correct_times(self, ref.corrections)

    def camera_of(self, stream: str) -> str:
        """The camera whose timing a colour or depth stream has."""
        return getattr(self.recorded.streams[stream], "camera", stream)

    @cached_property
    def names(self) -> Names:
        """The names to hide in its texts."""
        own = (self.recorded, self.ref)
        return self.privacy.names.including((e.operator for e in own), (e.consent for e in own))

    @cached_property
    def labels(self) -> Labels:
        labels = Labels.model_validate(exported_labels(self.meta | self.ref.labels))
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
    tags = {"tags": labels["tags"]} if labels.get("tags") else {}
    return known.model_dump(mode="json", include=LABELS) | tags


def _without_names(labels: Labels, names: Names) -> Labels:
    def cleaned(segment: Segment) -> Segment:
        hide = names.hidden_in_instruction if segment.kind in SUBTASK_KINDS else names.hidden
        return segment.model_copy(update={"text": hide(segment.text)})

    texts: dict[str, object] = {
        "task": names.hidden_in_instruction(labels.task),
        "paraphrases": tuple(map(names.hidden_in_instruction, labels.paraphrases)),
        "segments": tuple(map(cleaned, labels.segments)),
    }
    if tags := getattr(labels, "tags", None):
        texts["tags"] = {names.hidden(key): names.hidden(tag) for key, tag in tags.items()}
    return labels.model_copy(update=texts)


@contextmanager
def opened(
    ref: EpisodeRef, options: Options, needs: Needs, privacy: Privacy
) -> Iterator[InputEpisode]:
    """Opens a selected episode. Whatever goes wrong in the block is told with its ID."""
    try:
        with InputEpisode(ref, options, needs, privacy) as episode, episode.damage_reported():
            if episode.sha256 != ref.sha256:
                raise RigdError(
                    "It is not the file that the snapshot, or the index, describes. "
                    "Use another copy."
                )
            yield episode
    except RigdError as error:
        raise RigdError(f"Episode {ref.id}: {error}") from error
