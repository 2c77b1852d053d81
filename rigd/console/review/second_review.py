"""The blind second review: which episodes get one, and how well the two opinions agree."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from rigd.console.messages import Json
from rigd.store.labels import Entry, with_labels

ONE_IN = 20  # Of each operator's takes of each task, rounded up.


@dataclass(frozen=True)
class Listed:
    row: Json  # With the latest labels.
    recorded: Json  # The operator's own outcome and failure class.
    history: list[Entry]


@dataclass(frozen=True)
class Opinions:
    episode: str
    first: Json
    second: Json

    def agree(self, key: str) -> bool:
        return bool(self.first[key] == self.second[key])


def report(episodes: Iterable[Listed], reviewer: str) -> Json:
    strata = defaultdict(list)
    for episode in episodes:
        row = episode.row
        if row["saved"] and row["outcome"] and not row["recalled"]:
            member = row["id"], _opinions(episode), _is_open_to(episode, reviewer)
            strata[row["operator"], row["card"] or row["task"]].append(member)
    queue, rows, pairs = [], [], []
    for (operator, task), members in sorted(strata.items()):
        done = [opinions for _, opinions, _ in members if opinions]
        due = max(0, -(-len(members) // ONE_IN) - len(done))
        unseen = (episode_id for episode_id, _, is_open in members if is_open)
        queue += sorted(unseen, key=_lot)[:due]
        pairs += done
        counts = {"episodes": len(members), "due": due} | _agreement(done, "outcome")
        rows.append({"operator": operator, "task": task} | counts)
    failures = [p for p in pairs if p.first["failure_class"] and p.second["failure_class"]]
    return {
        "queue": sorted(queue, key=_lot),
        "due": sum(row["due"] for row in rows),
        "outcome": _agreement(pairs, "outcome"),
        "failure_class": _agreement(failures, "failure_class"),
        "strata": rows,
        "disagreements": [
            {"id": pair.episode, "first": pair.first[key], "second": pair.second[key]}
            for key, compared in (("outcome", pairs), ("failure_class", failures))
            for pair in compared
            if not pair.agree(key)
        ],
    }


def has_a_view(operator: str, history: Iterable[Entry], reviewer: str) -> bool:
    """Whoever recorded or labelled an episode cannot review it blind."""
    names = [operator, *(entry.by for entry in history)]
    return reviewer.strip().casefold() in {name.strip().casefold() for name in names}


def _is_open_to(episode: Listed, reviewer: str) -> bool:
    return not (
        _opinions(episode) or has_a_view(episode.row["operator"], episode.history, reviewer)
    )


def _lot(episode_id: str) -> bytes:
    """Random, but the same on every machine and every day."""
    return hashlib.sha256(episode_id.encode()).digest()


def _opinions(episode: Listed) -> Opinions | None:
    """The first is as it stood then, so that settling a dispute does not raise the agreement."""
    before = list(takewhile(lambda entry: not entry.second_review, episode.history))
    if len(before) == len(episode.history):
        return None
    second = episode.history[len(before)].labels.model_dump()
    return Opinions(episode.row["id"], with_labels(episode.recorded, before), second)


def _agreement(pairs: Sequence[Opinions], key: str) -> Json:
    """With Cohen's kappa, which has no value while all opinions are the same."""
    count, agreed = len(pairs), sum(pair.agree(key) for pair in pairs)
    firsts, seconds = Counter(p.first[key] for p in pairs), Counter(p.second[key] for p in pairs)
    chance = sum(firsts[value] * seconds[value] for value in firsts)
    kappa = (agreed * count - chance) / (count**2 - chance) if chance < count**2 else None
    return {"reviewed": count, "agreed": agreed, "kappa": kappa and round(kappa, 3)}
