"""Taking a person who withdrew their consent out of a store's logs, snapshots and pictures."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from rigd.episode.ids import ID_PATTERN, day_of
from rigd.errors import RigdError
from rigd.store.index.days import Index
from rigd.store.log import Entry, LabelChange, episode_of
from rigd.store.recalls import Recall, stand_in
from rigd.store.snapshots import parse_snapshot
from rigd.store.stints import Stint, entries_with_stints, stints_in
from rigd.store.store import Store

AUTHOR = re.compile(rb'"by"\s*:\s*("(?:[^"\\]|\\.)*")')
MENDING_KEY = re.compile(rb'"(?:operator|consent)"\s*:')


@dataclass(frozen=True)
class Traces:
    """The episodes and names to erase. Each `without_` method gives a file without them."""

    recalls: Sequence[Recall] = ()
    episodes: Collection[str] = ()
    names: Collection[str] = ()  # Stand-ins of operators and references that can only mean them.
    references: Collection[str] = ()  # Stand-ins of all that their episodes ever had.

    def is_theirs(self, stint: Stint) -> bool:
        if not stint.consent:
            return self._is_their_name(stint.operator, stint.started_s)
        # A shift's log still has the wrong name or reference that a label has put right.
        is_mended = stand_in(stint.consent) in self.references and any(
            stand_in(name) in self.names and self._is_their_name(name, stint.started_s)
            for name in (stint.operator, stint.consent)
        )
        return is_mended or any(rests_on(stint, recall) for recall in self.recalls)

    def without_in_shift(self, log: bytes) -> bytes:
        kept = []
        for line, entry, stint in entries_with_stints(log.splitlines(keepends=True)):
            if entry is None:
                kept += [] if b'"operator"' in line or self.is_theirs(stint) else [line]
            elif self.is_theirs(stint) and (blank := _blanked(entry)) != entry:
                text = json.dumps(blank, ensure_ascii=False, separators=(",", ":"))
                kept.append(f"{text}\n".encode())
            else:
                kept.append(line)
        return b"".join(kept)

    def without_in_labels(self, log: bytes) -> bytes:
        return b"".join(
            anonymous_mend(line) if episode_of(line) in self.episodes else self._unsigned(line)
            for line in log.splitlines(keepends=True)
        )

    def without_in_snapshot(self, content: bytes, address: str) -> bytes:
        if not any(key in self.episodes for key in ID_PATTERN.findall(content.decode("latin-1"))):
            return content
        snapshot = parse_snapshot(content, address)
        blanked = snapshot.without_labels_of(self.episodes)
        return content if blanked is snapshot else blanked.pack()

    def erase_in(self, store: Store, *, is_first: bool) -> Iterator[str]:
        """Take them out of a store, and yield problems. `is_first` is false on a repeated run."""
        if store.is_folder:
            self._erase_views(store, is_first)
            if is_first and self.episodes:  # Dated reports name operators, and can be made again.
                for report in store.root.glob("reports/????-??-??.html"):
                    if report.stem >= day_of(min(self.episodes)):
                        report.unlink()
        for key in store.documents("snapshots"):
            content = store.backend.read(key)
            try:
                blanked = self.without_in_snapshot(content, store.address(key))
            except RigdError as error:
                yield f"{error} It may hold their labels."
            else:
                if blanked != content:
                    store.backend.write(key, blanked)
        # Shifts last, since a run that is repeated learns from them whose names to look for.
        for folder, change in (
            ("labels", self.without_in_labels),
            ("shifts", self.without_in_shift),
        ):
            for key in store.logs(folder):
                if change(log := store.backend.read(key)) != log:
                    store.backend.rewrite(key, change)
                    if folder == "labels":
                        Index(store).forget(key.split("/")[1])

    def _unsigned(self, line: bytes) -> bytes:
        """A line about another episode, with a stand-in for its author if that is them."""
        with suppress(ValueError, KeyError, TypeError):
            if self.recalls and (by := AUTHOR.search(line)):
                name, at = json.loads(by[1]), datetime.fromisoformat(json.loads(line)["at"])
                if self._is_their_name(name, at.timestamp()):
                    unsigned = json.dumps(stand_in(name)).encode()
                    return line[: by.start(1)] + unsigned + line[by.end(1) :]
        return line

    def _is_their_name(self, name: str, at_s: float) -> bool:
        """Whether a name meant them at that time. After the recall it may be another's."""
        is_known = stand_in(name) in self.names
        later = (recall for recall in self.recalls if at_s <= recall.at.timestamp())
        return any(is_known or recall.is_also(name) for recall in later)

    def _erase_views(self, store: Store, is_first: bool) -> None:
        """Delete the bump watch's pictures of their time. The next check takes new ones."""
        stints = stints_of(store)
        checks = b"".join(
            line
            for key in store.logs("shifts")
            for line, _, stint in entries_with_stints(store.backend.read(key).splitlines())
            if b'"reference"' in line and self.is_theirs(stint)
        )
        for picture in [path for path in (store.shifts / "views").rglob("*") if path.is_file()]:
            taken_s = picture.stat().st_mtime
            then = [each for each in stints if each.started_s <= taken_s <= each.stopped_s]
            latest = max(then, key=lambda each: each.started_s, default=None)
            is_of_their_time = self.is_theirs(latest) if latest else is_first
            if is_of_their_time or f'"{picture.stem}"'.encode() in checks:
                picture.unlink()


def anonymous_mend(line: bytes) -> bytes:
    """What stays of an erased episode's entry: nothing, or the operator and consent that it set.

    Those stay as stand-ins, since only by them can another store tell that its copy is covered.
    """
    if MENDING_KEY.search(line):
        with suppress(ValueError):
            entry = Entry.model_validate_json(line.decode("utf-8-sig"))
            if entry.is_mend:
                given = entry.labels.model_dump(include={"operator", "consent"}, exclude_unset=True)
                labels = LabelChange(**{k: name and stand_in(name) for k, name in given.items()})
                kept = Entry(
                    format_version=2, episode=entry.episode, at=entry.at, by="", labels=labels
                )
                return f"{kept.line()}\n".encode()
    return b""


def rests_on(stint: Stint, recall: Recall) -> bool:
    """Whether a part of a shift was recorded under the consent that a recall withdraws."""
    is_there = recall.station in (None, stint.station)
    is_in_time = stint.started_s < recall.span_s[1]
    return is_there and is_in_time and recall.fits("consent", stint.consent)


def stints_of(store: Store) -> list[Stint]:
    return [stint for key in store.logs("shifts") for stint in stints_in(store.backend.read(key))]


def _blanked(entry: dict[str, str | None]) -> dict[str, str | None]:
    names = {key: stand_in(name) for key in ("operator", "consent") if (name := entry.get(key))}
    return entry | names | ({"task": None} if "task" in entry else {})
