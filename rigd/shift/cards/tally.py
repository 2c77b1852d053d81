"""Counting each card's saved successes.

The count comes from a log of its own, the labels and the recalls, and not from the episodes. So no
episode is opened, and one that has been offloaded still counts.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from rigd.episode.ids import ID_PATTERN, day_of, time_of
from rigd.episode.meta import Stored
from rigd.errors import RigdError
from rigd.gates.recording import Outcome
from rigd.gates.verdict import Verdict
from rigd.shift.cards.dealing import Deal
from rigd.store.log import Entry
from rigd.store.recalls import Recall
from rigd.store.state import current_state
from rigd.store.stints import Stint, stints_in
from rigd.store.store import Store

HOUR_S = 3600
ID_STEP_S = 0.000999  # An ID's time is cut to the millisecond.


class Chosen(Stored):
    event: Literal["chosen"] = "chosen"
    card: str


class Stopped(Stored):
    event: Literal["stopped"] = "stopped"
    episode: Annotated[str, Field(pattern=f"^{ID_PATTERN.pattern}$")]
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
    """The successes that count towards quotas."""

    successes: dict[str, list[Stopped]] = field(default_factory=dict)  # By card, oldest first.
    hours: dict[str | None, float] = field(default_factory=dict)  # Of successes, by family.
    counts: dict[str, bool] = field(default_factory=dict)  # Whether each judged episode does.
    chosen: str | None = None  # A card's ID.


def log_of(store: Store) -> Path:
    return store.root / "dealt.jsonl"


class TallyReader:
    """Keeps the tally up to date. It counts again only the days in which something changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tally = Tally()
        self._read_bytes = 0
        self._chosen: str | None = None
        self._stopped: dict[str, Stopped] = {}
        self._saved: dict[str, bool] = {}  # As each was filed.
        self._counts: dict[str, bool] = {}
        self._stale_days: set[str] = set()
        self._label_versions: dict[str, str] = {}
        self._recalls: list[Recall] = []
        self._erased: set[str] = set()
        self._shifts: dict[str, tuple[str, list[Stint]]] = {}  # Each log's version and stints.

    def read(self) -> Tally:
        self._read_notes()
        self._find_verdicts()
        self._notice_decisions()
        if self._stale_days or self._chosen != self._tally.chosen:
            self._count_stale_days()
            successes, hours = defaultdict(list), defaultdict[str | None, float](float)
            for take in (take for key, take in self._stopped.items() if self._counts.get(key)):
                successes[take.card].append(take)
                hours[take.family] += take.duration_s / HOUR_S
            self._tally = Tally(dict(successes), dict(hours), dict(self._counts), self._chosen)
        return self._tally

    def _read_notes(self) -> None:
        with suppress(FileNotFoundError), log_of(self._store).open("rb") as log:
            log.seek(self._read_bytes)
            for line in (line for line in log if line.endswith(b"\n")):
                self._read_bytes += len(line)
                with suppress(ValidationError):  # Torn by a crash.
                    self._apply(NOTE.validate_json(line))

    def _apply(self, note: Note) -> None:
        match note:
            case Chosen():
                self._chosen = note.card
                return
            case Stopped():
                self._stopped[note.episode] = note
            case Judged():
                self._saved[note.episode] = note.saved
        self._stale_days.add(day_of(note.episode))

    def _find_verdicts(self) -> None:
        """Look for the files of unjudged takes: a crash can come between filing and its note."""
        for episode in self._stopped.keys() - self._saved.keys():
            if key := self._store.key_of(episode):
                self._apply(Judged(episode=episode, saved=key.startswith("episodes/")))

    def _notice_decisions(self) -> None:
        """Mark the days that new labels, recalls or erasures bear on."""
        versions = self._store.logs("labels")
        changed = versions.items() ^ self._label_versions.items()
        self._stale_days.update(key.split("/")[1] for key, _ in changed)
        self._label_versions = versions
        erased = self._store.erased()
        self._stale_days.update(map(day_of, erased ^ self._erased))
        self._erased = erased
        with suppress(RigdError):  # Every listing and export names the file.
            if (recalls := self._store.recalls()) != self._recalls:
                self._recalls = recalls
                self._stale_days.update(map(day_of, self._stopped))
        if self._recalls:
            self._read_shifts()

    def _read_shifts(self) -> None:
        """Read who recorded when, and on which rig, which is what recalls ask about."""
        for key, version in self._store.logs("shifts").items():
            known_version, known = self._shifts.get(key, ("", []))
            if version != known_version:
                self._shifts[key] = version, (stints := stints_in(self._store.backend.read(key)))
                if stints != known:
                    first_day = day_of(key.removeprefix("shifts/"))
                    self._stale_days |= {d for d in map(day_of, self._stopped) if d >= first_day}

    def _count_stale_days(self) -> None:
        stints = [stint for _, of_shift in self._shifts.values() for stint in of_shift]
        stints.sort(key=lambda stint: stint.started_s)
        judged = (key for key in self._stopped if key in self._saved)
        stale = sorted(key for key in judged if day_of(key) in self._stale_days)
        for day, episodes in groupby(stale, day_of):
            histories = self._store.histories(day)
            for episode in episodes:
                self._counts[episode] = self._is_counted(
                    episode, histories.get(episode, ()), stints
                )
        self._stale_days.clear()

    def _is_counted(self, episode: str, history: Sequence[Entry], stints: list[Stint]) -> bool:
        """Whether a take is a saved success, and nothing has taken it out of training since."""
        started_at = time_of(episode)
        after = bisect_right(stints, started_at.timestamp() + ID_STEP_S, key=lambda s: s.started_s)
        stint = stints[after - 1] if after else Stint()
        known = {"started_at": started_at.isoformat(), "outcome": self._stopped[episode].outcome}
        filed = Verdict(saved=self._saved[episode], gates=())
        state = current_state(vars(stint) | known, filed, stint.calibration, history, self._recalls)
        is_taken_out = state.recalled or state.meta["excluded"] or episode in self._erased
        return state.verdict.saved and state.meta["outcome"] == "success" and not is_taken_out
