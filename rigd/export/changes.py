"""What has been decided about episodes since they were exported."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import Enum, auto
from pathlib import PurePosixPath
from typing import Any

from rigd.export.episode import exported_labels
from rigd.export.privacy import HIDDEN, Pseudonyms
from rigd.export.records import Record
from rigd.store.catalog import Catalog
from rigd.store.recalls import Recall
from rigd.store.records import recalls_in


class LaterChange(Enum):
    WITHDRAWN = auto()  # Recalled, erased or refused.
    PERSON = auto()
    FAILED = auto()
    IN_DOUBT = auto()  # A recall may cover it, and nothing here can tell.
    RELABELLED = auto()


class LaterDecisions:
    """Recalls and label logs outlast the files, which retention may have deleted."""

    def __init__(
        self, catalog: Catalog, ids: Iterable[str], pseudonyms: Pseudonyms, *, with_people: bool
    ) -> None:
        self._pseudonyms, self._with_people = pseudonyms, with_people
        self._frozen = catalog.snapshot.members if catalog.snapshot else {}
        self._recalls = recalls_in(catalog.place)
        self._standings = {each.id: each for each in catalog.standing(ids)}

    def may_have_changed(self, episode_id: str) -> bool:
        return episode_id in self._standings or episode_id in self._frozen

    def change_of(self, record: Record) -> LaterChange | None:
        """The gravest."""
        labels, fits = {}, []
        if standing := self._standings.get(record.id):
            labels = standing.labels
            fits = [] if standing.present else [self._covers(r, record) for r in self._recalls]
            if standing.erased or standing.recalled or not standing.saved or any(fits):
                return LaterChange.WITHDRAWN
        if (record.labels | labels)["person_in_view"] and not self._with_people:
            return LaterChange.PERSON
        if member := self._frozen.get(record.id):
            labels = member.labels
        latest = record.labels | labels
        if record.labels["outcome"] == "success" != latest["outcome"]:
            return LaterChange.FAILED
        if None in fits:
            return LaterChange.IN_DOUBT
        return None if _are_same(record.labels, latest) else LaterChange.RELABELLED

    def _covers(self, recall: Recall, record: Record) -> bool | None:
        """None if that turns on a pseudonym which was made with another key."""
        facts = record.recorded | {
            "calibration": record.calibration and PurePosixPath(record.calibration).stem,
            "started_s": datetime.fromisoformat(record.recorded["started_at"]).timestamp(),
        }
        if record.pseudonym_key is None:
            return recall.covers_take(facts)
        has_key = record.pseudonym_key == self._pseudonyms.key_id
        if recall.station and facts["station"] == self._pseudonyms.of(recall.station):
            facts["station"] = recall.station
        if not recall.consent:
            return recall.covers_take(facts)
        key, name = (
            ("consent", recall.consent) if facts["consent"] else ("operator", recall.also_operator)
        )
        if not name or (has_key and facts[key] != self._pseudonyms.of(name)):
            return False
        return recall.covers_take(facts | {"consent": recall.consent}) and (has_key or None)


def _are_same(exported: Mapping[str, Any], latest: Mapping[str, Any]) -> bool:
    """Where a name was hidden, any text may stand."""
    if exported == latest:
        return True
    was, now = (json.dumps(exported_labels(each), sort_keys=True) for each in (exported, latest))
    if HIDDEN not in was:
        return was == now
    *parts, last = map(re.escape, was.split(HIDDEN))
    middle = "".join(f"(?>.+?{part})" for part in parts[1:])
    return bool(re.fullmatch(f"{parts[0]}{middle}.+{last}", now))
