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
from rigd.export.records import EpisodeRecord
from rigd.store.catalog import Catalog
from rigd.store.recalls import Recall
from rigd.store.selection import CurrentRow


class LaterChange(Enum):
    WITHDRAWN = auto()  # Recalled, erased or refused.
    EXCLUDED = auto()
    PERSON = auto()
    FAILED = auto()
    RETIMED = auto()  # Corrected, or its correction was changed or taken back.
    IN_DOUBT = auto()  # A recall may cover it, and nothing here can tell.
    RELABELLED = auto()


class LaterDecisions:
    """Compares exported episodes with their current state in a store.

    It needs no episode's file: recalls and label logs outlast those that retention deletes.
    """

    def __init__(
        self, catalog: Catalog, ids: Iterable[str], pseudonyms: Pseudonyms, *, with_people: bool
    ) -> None:
        self._pseudonyms, self._with_people = pseudonyms, with_people
        self._frozen = catalog.snapshot.members if catalog.snapshot else {}
        self._recalls = catalog.store.recalls()
        self._current = {each.id: each for each in catalog.current_rows(ids)}

    def may_have_changed(self, episode_id: str) -> bool:
        return episode_id in self._current or episode_id in self._frozen

    def change_of(self, record: EpisodeRecord) -> LaterChange | None:
        """The gravest change to an exported episode."""
        labels: dict[str, Any] = {}
        covered, is_mended = [], False
        if now := self._current.get(record.id):
            labels, is_mended = {"tags": {}} | now.labels, self._is_mended(record, now)
            covered = [] if now.present else [self._covers(r, record) for r in self._recalls]
            if now.erased or now.recalled or not now.saved or any(covered):
                return LaterChange.WITHDRAWN
            if now.excluded:
                return LaterChange.EXCLUDED
        if (record.labels | labels)["person_in_view"] and not self._with_people:
            return LaterChange.PERSON
        if member := self._frozen.get(record.id):
            labels = {"tags": {}} | member.labels
        latest = {"tags": {}, **record.labels, **labels}
        if record.labels["outcome"] == "success" != latest["outcome"]:
            return LaterChange.FAILED
        corrections = member.corrections if member else now.corrections if now else None
        if corrections is not None and _is_retimed(record, corrections):
            return LaterChange.RETIMED
        if None in covered:
            return LaterChange.IN_DOUBT
        is_same = _are_same(record.labels, latest) and not is_mended
        return None if is_same else LaterChange.RELABELLED

    def _is_mended(self, record: EpisodeRecord, now: CurrentRow) -> bool:
        """Whether its operator or consent has changed, as far as this user's key can tell."""
        pseudonyms, recorded = self._pseudonyms, record.recorded
        if not now.operator or record.pseudonym_key not in (None, pseudonyms.key_id):
            return False
        was = [recorded["operator"], recorded["consent"]]
        if record.pseudonym_key is None:
            was = [name and pseudonyms.of(name) for name in was]
        return was != [name and pseudonyms.of(name) for name in (now.operator, now.consent)]

    def _covers(self, recall: Recall, record: EpisodeRecord) -> bool | None:
        """Whether a recall covers an episode. None if that turns on another key's pseudonym."""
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
        asked = {
            "consent": recall.consent,
            "operator": not facts["consent"] and recall.also_operator,
        }
        pairs = [
            (each[key], self._pseudonyms.of(name))
            for each in (facts, facts.get("before_mending", facts))
            for key, name in asked.items()
            if name and each[key]
        ]
        if not any(held == withdrawn or not has_key for held, withdrawn in pairs):
            return False
        return recall.covers_take(facts | {"consent": recall.consent}) and (has_key or None)


def _is_retimed(record: EpisodeRecord, corrections: Mapping[str, Mapping[str, Any]]) -> bool:
    return any(
        (each.correction and each.correction.skew_ms) != corrections.get(camera, {}).get("skew_ms")
        for camera, each in record.timings.items()
    )


def _are_same(exported: dict[str, Any], latest: Mapping[str, Any]) -> bool:
    """Whether exported labels are the latest. Where a name was hidden, any text may stand."""
    if exported | {"tags": exported.get("tags", {})} == latest:  # The usual case, and quick.
        return True
    was, now = exported_labels(exported), exported_labels(latest)
    old_tags, new_tags = (each.pop("tags", {}).items() for each in (was, now))
    return (
        _matches(was, now)
        and len(old_tags) == len(new_tags)
        and all(any(_matches(old, new) for new in new_tags) for old in old_tags)
    )


def _matches(hidden: object, plain: object) -> bool:
    was, now = (json.dumps(each, sort_keys=True) for each in (hidden, plain))
    if HIDDEN not in was:
        return was == now
    *parts, last = map(re.escape, was.split(HIDDEN))
    middle = "".join(f"(?>.+?{part})" for part in parts[1:])
    return bool(re.fullmatch(f"{parts[0]}{middle}.+{last}", now))
