"""The blind second review: which episodes get one, and how well the two opinions agree."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from rigd.store.log import Entry
from rigd.store.state import with_labels

Json = dict[str, Any]
ONE_IN = 20  # Of each operator's takes of each task, rounded up.


@dataclass(frozen=True)
class Reviewed:
    """An episode's row in the index, with its log entries."""

    row: Json  # With the latest labels.
    recorded: Json  # The operator's own outcome and failure class.
    history: list[Entry]


@dataclass(frozen=True)
class Opinions:
    """An episode's labels as they stood at its second review, and those of that review."""

    episode: str
    first: Json
    second: Json


def report(episodes: Iterable[Reviewed], reviewer: str) -> Json:
    """A reviewer's queue, the reviews that are due, and the agreement so far."""
    strata = defaultdict(list)
    for episode in episodes:
        row = episode.row
        if row["saved"] and row["outcome"] and not (row["recalled"] or row["excluded"]):
            opinions = _opinions(episode)
            is_open = not (opinions or has_a_view(row["operator"], episode.history, reviewer))
            strata[row["operator"], row["card"] or row["task"]].append(
                (row["id"], opinions, is_open)
            )
    queue, rows, pairs = [], [], []
    for (operator, task), members in sorted(strata.items()):
        done = [opinions for _, opinions, _ in members if opinions]
        due = max(0, -(-len(members) // ONE_IN) - len(done))
        unseen = (episode_id for episode_id, _, is_open in members if is_open)
        queue += sorted(unseen, key=_draw_order)[:due]
        pairs += done
        counts = {"episodes": len(members), "due": due} | _agreement(done, "outcome")
        rows.append({"operator": operator, "task": task} | counts)
    failures = [p for p in pairs if p.first["failure_class"] and p.second["failure_class"]]
    return {
        "queue": sorted(queue, key=_draw_order),
        "due": sum(row["due"] for row in rows),
        "outcome": _agreement(pairs, "outcome"),
        "failure_class": _agreement(failures, "failure_class"),
        "strata": rows,
        "disagreements": [
            {"id": pair.episode, "first": pair.first[key], "second": pair.second[key]}
            for key, compared in (("outcome", pairs), ("failure_class", failures))
            for pair in compared
            if pair.first[key] != pair.second[key]
        ],
    }


def has_a_view(operator: str, history: Iterable[Entry], reviewer: str) -> bool:
    """Whether the reviewer recorded or labelled the episode, and so cannot review it blind."""
    names = [operator, *(entry.by for entry in history)]
    return reviewer.strip().casefold() in {name.strip().casefold() for name in names}


def _draw_order(episode_id: str) -> bytes:
    """A key that sorts at random, but alike on every machine and every day."""
    return hashlib.sha256(episode_id.encode()).digest()


def _opinions(episode: Reviewed) -> Opinions | None:
    before = list(takewhile(lambda entry: not entry.second_review, episode.history))
    if len(before) == len(episode.history):
        return None
    second = episode.history[len(before)].labels.model_dump()
    return Opinions(episode.row["id"], with_labels(episode.recorded, before), second)


def _agreement(pairs: Sequence[Opinions], key: str) -> Json:
    return agreement(Counter((pair.first[key], pair.second[key]) for pair in pairs))


def agreement(pairs: Counter[tuple[object, object]]) -> Json:
    """How many pairs of opinions agree, and Cohen's kappa, which is None while all are the same."""
    firsts, seconds = Counter[object](), Counter[object]()
    for (first, second), times in pairs.items():
        firsts[first] += times
        seconds[second] += times
    count, agreed = pairs.total(), sum(pairs[value, value] for value in firsts)
    chance = sum(firsts[value] * seconds[value] for value in firsts)
    kappa = (agreed * count - chance) / (count**2 - chance) if chance < count**2 else None
    return {"reviewed": count, "agreed": agreed, "kappa": kappa and round(kappa, 3)}
