"""What is decided about episodes after they were recorded. docs/fleet.md gives the formats."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AwareDatetime, JsonValue, ValidationError, model_validator

from rigd.episode.labels import Entry, Histories, merge_logs
from rigd.episode.meta import Stored
from rigd.episode.store import day_of, new_id
from rigd.errors import RefusedError, RigdError
from rigd.fleet.places import Place, documents_in
from rigd.gates.verdict import Verdict


class Revision(Stored):
    """The key `revision` of a label entry, which says by whom and when."""

    why: str
    verdict: Verdict
    previous: Verdict
    limits: dict[str, JsonValue]
    loosened: tuple[str, ...] = ()


class Recall(Stored):
    """A rule, so that it also covers episodes that arrive later. All its criteria must hold."""

    format_version: Literal[1] = 1
    id: str
    at: AwareDatetime
    by: str
    why: str
    calibration: str | None = None
    station: str | None = None
    rig_revision: int | None = None
    consent: str | None = None
    since: AwareDatetime | None = None
    before: AwareDatetime | None = None
    erase: bool = False
    lifts: str | None = None  # An earlier recall, which was a mistake.

    @model_validator(mode="after")
    def _only_consent_erases(self) -> Self:
        if self.erase and not self.consent:
            raise ValueError("Only a withdrawn consent erases episodes.")
        return self

    @property
    def key(self) -> str:
        return f"recalls/{self.id}.json"

    def covers(self, rows: pa.Table) -> Any:
        tests = [
            pc.equal(rows[name], value)
            for name in ("calibration", "station", "rig_revision", "consent")
            if (value := getattr(self, name)) is not None
        ]
        if self.since:
            tests.append(pc.greater_equal(rows["started_s"], self.since.timestamp()))
        if self.before:
            tests.append(pc.less(rows["started_s"], self.before.timestamp()))
        covered = pa.repeat(bool(tests), len(rows))
        for test in tests:
            covered = pc.and_(covered, pc.fill_null(test, False))
        return covered


def revisions_in(entries: Iterable[Entry]) -> list[Revision]:
    extras = (entry.model_extra or {} for entry in entries)
    try:
        return [Revision.model_validate(each["revision"]) for each in extras if "revision" in each]
    except ValidationError:
        raise RigdError("A label log has a revision that cannot be read. Upgrade rigd.") from None


def read_recall(place: Place, key: str) -> Recall:
    try:
        return Recall.model_validate_json(place.read(key).decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        # Passing over it would let recalled episodes into training.
        raise RigdError(
            f"{place.address(key)} is not a recall that this release can read. "
            "Restore it from another copy, or move it away."
        ) from None


def recalls_in(place: Place) -> list[Recall]:
    """Those in force, oldest first."""
    recalls = [read_recall(place, key) for key in documents_in(place, "recalls")]
    lifted = {recall.lifts for recall in recalls}
    return [r for r in recalls if not r.lifts and (r.erase or r.id not in lifted)]


def check_consent(place: Place, reference: str) -> None:
    """No new take may rest on a consent that was withdrawn and erased."""
    for recall in recalls_in(place):
        is_over = recall.before is not None and recall.before <= datetime.now(UTC)
        if recall.erase and recall.consent == reference.strip() and not is_over:
            raise RefusedError(
                f"The consent '{recall.consent}' was withdrawn (recall {recall.id}). "
                "A new consent needs a new reference."
            )


def histories_of(place: Place, day: str) -> Histories:
    names = (name for name in place.names(f"labels/{day}") if name.endswith(".jsonl"))
    return merge_logs(place.read(f"labels/{day}/{name}") for name in names)


def stamp_after(entries: Iterable[Entry]) -> datetime:
    """Now, unless this machine's clock is behind an earlier writer's."""
    return max([datetime.now(UTC), *(entry.at + timedelta(microseconds=1) for entry in entries)])


def add_entries(place: Place, entries: list[Entry]) -> None:
    """Of one day. They make a log of their own, since a bucket cannot append."""
    lines = "".join(f"{entry.model_dump_json(exclude_unset=True)}\n" for entry in entries)
    name = new_id(datetime.now(UTC))
    place.write(f"labels/{day_of(entries[0].episode)}/{name}.jsonl", lines.encode())
