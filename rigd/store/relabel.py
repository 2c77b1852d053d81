"""What a reviewer may say of an episode, and saying it of many at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rigd.config.validation import validate
from rigd.episode.ids import day_of
from rigd.episode.meta import Labels
from rigd.episode.reader import open_as_recorded
from rigd.errors import RigdError
from rigd.store.labels import Entry, append_entries, day_history, stamp_after, with_labels
from rigd.store.store import Store

MOST_NAME_LETTERS = 200
MOST_SENTENCE_LETTERS = 2000
MOST_NOTE_LETTERS = 10_000
MOST_PARAPHRASES = 100
MOST_SEGMENTS = 2000
MOST_LABEL_BYTES = 256 << 10


def relabel(
    paths: Sequence[Path], changes: Mapping[str, Any], paraphrases: Sequence[str], *, by: str
) -> None:
    """All of them, or on any mistake none. `paraphrases` are added to those that each has."""
    days = defaultdict(list)
    for path in paths:
        with open_as_recorded(path) as episode:
            meta = {key: episode.meta[key] for key in ("id", "outcome", "start_ns", "stop_ns")}
        if (store := Store.holding(path)) is None:
            raise RigdError(f"{path} is not in a store, where labels are kept. Label the original.")
        days[store, day_of(meta["id"])].append(meta)
    planned = [
        (store, list(_entries(store, day, metas, changes, paraphrases, by)))
        for (store, day), metas in days.items()
    ]
    for store, entries in planned:
        append_entries(store, entries)


def check_length(what: str, text: str | None, most_letters: int) -> None:
    if text and len(text) > most_letters:
        raise RigdError(f"{what} has {len(text):,} letters. Shorten it to {most_letters:,}.")


def check_labels(labels: Labels, meta: Mapping[str, Any]) -> None:
    _check_sizes(labels)
    given = labels.model_fields_set
    outcome = labels.outcome if "outcome" in given else meta["outcome"]
    if labels.failure_class and outcome != "failure":
        raise RigdError(f"Only a failure has a class, and {meta['id']} is none. Label it one.")
    wordings = [*labels.paraphrases, *([labels.task] if "task" in given else [])]
    if not all(wording.strip() for wording in wordings):
        raise RigdError("An instruction or a paraphrase may not be empty. Type one.")
    for segment in labels.segments:
        overlaps = segment.start_ns <= meta["stop_ns"] and segment.stop_ns >= meta["start_ns"]
        if not overlaps or segment.stop_ns < segment.start_ns or not segment.kind.strip():
            raise RigdError(
                "A segment needs a kind, and a start before its stop, in this episode: "
                f"from {meta['start_ns']} to {meta['stop_ns']} ns."
            )


def _check_sizes(labels: Labels) -> None:
    for name, most in (("paraphrases", MOST_PARAPHRASES), ("segments", MOST_SEGMENTS)):
        if len(getattr(labels, name)) > most:
            raise RigdError(f"An episode may have {most:,} {name}. Give fewer.")
    check_length("The instruction", labels.task, MOST_SENTENCE_LETTERS)
    check_length("The note", labels.notes, MOST_NOTE_LETTERS)
    for paraphrase in labels.paraphrases:
        check_length("A paraphrase", paraphrase, MOST_SENTENCE_LETTERS)
    for segment in labels.segments:
        check_length("A segment's text", segment.text, MOST_SENTENCE_LETTERS)
        check_length("A segment's kind", segment.kind, MOST_NAME_LETTERS)
        check_length("A segment's stream", segment.stream, MOST_NAME_LETTERS)
    if len(labels.model_dump_json().encode()) > MOST_LABEL_BYTES:
        raise RigdError(f"These labels are over {MOST_LABEL_BYTES >> 10} KiB. Shorten them.")


def _entries(
    store: Store,
    day: str,
    metas: Sequence[Mapping[str, Any]],
    changes: Mapping[str, Any],
    paraphrases: Sequence[str],
    by: str,
) -> Iterator[Entry]:
    histories = day_history(store, day)
    for recorded in metas:
        earlier = histories.of(recorded["id"])
        meta = with_labels(recorded, earlier)
        both = {"paraphrases": list(dict.fromkeys([*meta["paraphrases"], *paraphrases]))}
        labels = validate(Labels, {**changes, **(both if paraphrases else {})}, meta["id"])
        check_labels(labels, meta)
        entry = Entry(
            format_version=1,
            episode=meta["id"],
            at=stamp_after(earlier),
            by=by,
            labels=labels,
            second_review=False,
        )
        yield entry.model_copy(
            update={"added_paraphrases": tuple(paraphrases)} if paraphrases else {}
        )
