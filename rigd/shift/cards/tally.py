"""Counting each card's saved successes.

The count comes from a log of its own, the labels and the recalls, and not from the episodes. So no
episode is opened, and one that has been offloaded still counts.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from rigd.episode.meta import Stored
from rigd.gates.recording import Outcome
from rigd.shift.cards.dealing import Deal
from rigd.shift.cards.recalled import Recalled
from rigd.store.labels import Entry, day_history
from rigd.store.store import Store

HOUR_S = 3600


class Chosen(Stored):
    event: Literal["chosen"] = "chosen"
    card: str


class Stopped(Stored):
    event: Literal["stopped"] = "stopped"
    episode: str
    card: str
    family: str | None
    deal: Deal
    duration_s: float
    outcome: Outcome | None


class Judged(Stored):
    event: Literal["judged"] = "judged"
    episode: str
    saved: bool


Note = Chosen | Stopped | Judged
NOTE: TypeAdapter[Note] = TypeAdapter(Annotated[Note, Field(discriminator="event")])


@dataclass(frozen=True)
class Tally:
    successes: dict[str, list[Stopped]] = field(default_factory=dict)  # By card, oldest first.
    hours: dict[str | None, float] = field(default_factory=dict)  # Of successes, by family.
    counts: dict[str, bool] = field(default_factory=dict)  # Whether each judged episode does.
    chosen: str | None = None  # A card's ID.


def log_of(store: Store) -> Path:
    return store.root / "dealt.jsonl"


class TallyReader:
    """Each call reads only what is new."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tally = Tally()
        self._read_bytes = 0
        self._chosen: str | None = None
        self._stopped: dict[str, Stopped] = {}
        self._saved: dict[str, bool] = {}
        self._label_sizes: dict[Path, int] = {}
        self._relabelled: dict[str, Outcome | None] = {}
        self._rejudged: dict[str, bool] = {}
        self._recalled = Recalled(store)

    def read(self) -> Tally:
        if any(
            [self._read_log(), self._find_verdicts(), self._read_labels(), self._recalled.read()]
        ):
            self._tally = self._count()
        return self._tally

    def _read_log(self) -> bool:
        try:
            with log_of(self._store).open("rb") as log:
                log.seek(self._read_bytes)
                lines = [line for line in log if line.endswith(b"\n")]
        except FileNotFoundError:
            return False
        self._read_bytes += sum(map(len, lines))
        for line in lines:
            with suppress(ValidationError):  # Torn by a crash.
                self._apply(NOTE.validate_json(line))
        return bool(lines)

    def _apply(self, note: Note) -> None:
        match note:
            case Chosen():
                self._chosen = note.card
            case Stopped():
                self._stopped[note.episode] = note
            case Judged():
                self._saved[note.episode] = note.saved

    def _find_verdicts(self) -> bool:
        """A crash can come between an episode's filing and the note of it."""
        found = {
            episode: path == self._store.path_of(episode, saved=True)
            for episode in self._stopped.keys() - self._saved.keys()
            if (path := self._store.locate(episode))
        }
        self._saved |= found
        return bool(found)

    def _read_labels(self) -> bool:
        sizes = {log: log.stat().st_size for log in self._store.labels.glob("*/*.jsonl")}
        days = {log.parent.name for log, _ in sizes.items() - self._label_sizes.items()}
        for day in days:
            for episode, entries in day_history(self._store, day).items():
                for entry in entries:
                    self._relabel(episode, entry)
        self._label_sizes = sizes
        return bool(days)

    def _relabel(self, episode: str, entry: Entry) -> None:
        if "outcome" in entry.labels.model_fields_set and not entry.second_review:
            self._relabelled[episode] = entry.labels.outcome
        if entry.revision:
            self._rejudged[episode] = entry.revision.verdict.saved

    def _count(self) -> Tally:
        successes, counts = defaultdict(list), {}
        hours = defaultdict[str | None, float](float)
        for episode, take in self._stopped.items():
            if episode in self._saved:
                outcome = self._relabelled.get(episode, take.outcome)
                saved = self._rejudged.get(episode, self._saved[episode])
                counts[episode] = saved and outcome == "success" and episode not in self._recalled
                if counts[episode]:
                    successes[take.card].append(take)
                    hours[take.family] += take.duration_s / HOUR_S
        return Tally(dict(successes), dict(hours), counts, self._chosen)
