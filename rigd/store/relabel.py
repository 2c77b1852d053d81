"""Checking the labels that a person gives, and writing them to a store."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from rigd.config.validation import validate
from rigd.episode.meta import Labels
from rigd.errors import RefusedError, RigdError, did_you_mean
from rigd.store.log import Entry, LabelChange, new_entry
from rigd.store.reading import open_recorded
from rigd.store.recalls import check_consent, plain_reference
from rigd.store.state import with_labels
from rigd.store.store import Store

TAG_KEY = re.compile(r"\w[\w.-]*")
MOST_NAME_LETTERS = 200
MOST_SENTENCE_LETTERS = 2000
MOST_NOTE_LETTERS = 10_000
MOST_PARAPHRASES = 100
MOST_SEGMENTS = 2000
MOST_TAGS = 100
MOST_LABEL_BYTES = 256 << 10


def relabel(
    episodes: Mapping[Store, Sequence[str]],
    changes: Mapping[str, Any],
    *,
    by: str,
    paraphrases: Sequence[str] = (),
    second_review: bool = False,
) -> None:
    """Label the episodes with these keys: all of them, or on any mistake none.

    `changes` are fields of a LabelChange. `paraphrases` are added to those that each episode has.
    """
    planned: dict[Store, list[Entry]] = {store: [] for store in episodes}
    for store, entries in planned.items():
        for meta, history in _with_histories(store, episodes[store]):
            both = {"paraphrases": list(dict.fromkeys([*meta["paraphrases"], *paraphrases]))}
            labels = checked_change(store, meta, {**changes, **(both if paraphrases else {})})
            added = {"added_paraphrases": paraphrases} if paraphrases else {}
            entries.append(
                new_entry(meta["id"], history, labels, by=by, second_review=second_review, **added)
            )
    for store, entries in planned.items():
        store.append(entries)


def checked_change(
    store: Store, meta: Mapping[str, Any], changes: Mapping[str, Any]
) -> LabelChange:
    """The labels to write, once they are known to suit the episode with this current /meta."""
    labels = validate(LabelChange, dict(changes), meta["id"])
    _check_sizes(labels)
    _check_annotations(labels, meta)
    _check_record(labels, meta, store)
    return labels


def check_length(what: str, text: str | None, most_letters: int) -> None:
    if text and len(text) > most_letters:
        raise RigdError(f"{what} has {len(text):,} letters. Shorten it to {most_letters:,}.")


def _check_annotations(labels: Labels, meta: Mapping[str, Any]) -> None:
    """Check the failure's class, the wordings and the segments."""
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


def _check_record(labels: LabelChange, meta: Mapping[str, Any], store: Store) -> None:
    """Check the tags, the exclusion, the operator and the consent."""
    for name in labels.model_extra or ():
        raise RigdError(
            f"There is no label '{name}'. {did_you_mean(name, LabelChange.model_fields)}"
        )
    for key, value in labels.tags.items():
        check_length("A tag's key", key, MOST_NAME_LETTERS)
        check_length("A tag's value", value, MOST_NAME_LETTERS)
        if not TAG_KEY.fullmatch(key):
            raise RigdError(f"'{key}' cannot name a tag. Use letters, digits, '.', '-' and '_'.")
        if key == "failure_class" and value is not None:
            raise RigdError("--where keeps 'failure_class' for --class. Give the tag another key.")
        if value is not None and not value.strip():
            raise RigdError(f"The tag '{key}' has no value. Give one, or remove the tag.")
    if sum(value is not None for value in (meta["tags"] | labels.tags).values()) > MOST_TAGS:
        raise RigdError(f"An episode may have {MOST_TAGS} tags. Remove some.")
    for name, what, most_letters in (
        ("excluded", "The reason for an exclusion", MOST_SENTENCE_LETTERS),
        ("operator", "The operator's name", MOST_NAME_LETTERS),
        ("consent", "The consent's reference", MOST_NAME_LETTERS),
    ):
        if name in labels.model_fields_set and (text := getattr(labels, name)) is not None:
            check_length(what, text, most_letters)
            if not plain_reference(text):
                raise RigdError(f"{what} may not be empty. Type one.")
    if labels.consent:
        try:
            started_at = datetime.fromisoformat(meta["started_at"])
            check_consent(store.recalls(), labels.consent, started_at)
        except RefusedError as error:
            raise RigdError(
                f"{error} If {meta['id']} rests on the withdrawn one, repeat that recall with "
                "--also-operator, or recall the reference that the episode has now."
            ) from None


def _with_histories(
    store: Store, keys: Sequence[str]
) -> Iterator[tuple[dict[str, Any], list[Entry]]]:
    """Each episode's current /meta and its entries. A day's logs are read once."""
    for day, of_day in groupby(sorted((key.split("/")[1], key) for key in keys), itemgetter(0)):
        histories = store.histories(day)
        for _, key in of_day:
            with open_recorded(store, key) as episode:
                history = histories.of(episode.meta["id"])
                yield with_labels(episode.meta, history), history
