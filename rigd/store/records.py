"""What is decided about episodes after they were recorded. docs/fleet.md gives the formats."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import JsonValue, ValidationError

from rigd.episode.ids import day_of, new_id
from rigd.episode.meta import Stored
from rigd.errors import RigdError
from rigd.gates.verdict import Verdict
from rigd.store.backends import StoreBackend, documents_in
from rigd.store.labels import Entry, Histories, merge_logs
from rigd.store.recalls import NAMES, QUARANTINE, Recall, in_force, parse_recall

CRITERIA = (*NAMES, "operator", "started_s")  # The columns that a recall may ask about.


class Rejudgement(Stored):
    """The key `revision` of a label entry, which says by whom and when."""

    why: str
    verdict: Verdict
    previous: Verdict
    limits: dict[str, JsonValue]
    loosened: tuple[str, ...] = ()


def covered(recall: Recall, rows: pa.Table) -> Any:
    """A mask of the rows, which need the columns of its criteria."""
    since_s, before_s = recall.span_s
    started_s = rows["started_s"]
    mask = pc.and_(pc.greater_equal(started_s, since_s), pc.less(started_s, before_s))
    for name in recall.names:
        fitting = _where(rows[name], partial(recall.fits, name))
        if name == "consent" and recall.also_operator:
            unreferenced = _where(rows[name], lambda consent: not consent)
            fitting = pc.or_(
                fitting, pc.and_(unreferenced, _where(rows["operator"], recall.is_also))
            )
        mask = pc.and_(mask, fitting)
    return mask


def _where(column: Any, test: Callable[[Any], bool]) -> Any:
    """Tests each distinct value once."""
    return pc.is_in(column, pa.array(filter(test, pc.unique(column).to_pylist()), column.type))


def revisions_in(entries: Iterable[Entry]) -> list[Rejudgement]:
    extras = (entry.model_extra or {} for entry in entries)
    try:
        return [
            Rejudgement.model_validate(each["revision"]) for each in extras if "revision" in each
        ]
    except ValidationError:
        raise RigdError("A label log has a revision that cannot be read. Upgrade rigd.") from None


def recalls_in(place: StoreBackend) -> list[Recall]:
    """Those in force, oldest first."""
    keys = documents_in(place, "recalls")
    found = [parse_recall(place.read(key), place.address(key)) for key in keys]
    return in_force(found, place.names(QUARANTINE))


def withdrawals_in(place: StoreBackend, recall: Recall) -> list[Recall]:
    """The recalls in force that name the same consent as this one."""
    return [each for each in recalls_in(place) if recall.fits("consent", each.consent)]


def histories_of(place: StoreBackend, day: str, only: str | None = None) -> Histories:
    names = (name for name in place.names(f"labels/{day}") if name.endswith(".jsonl"))
    return merge_logs((place.read(f"labels/{day}/{name}") for name in names), only)


def add_entries(place: StoreBackend, entries: list[Entry]) -> None:
    """Of one day. They make a log of their own, since a bucket cannot append."""
    lines = "".join(f"{entry.model_dump_json(exclude_unset=True)}\n" for entry in entries)
    name = new_id(datetime.now(UTC))
    place.write(f"labels/{day_of(entries[0].episode)}/{name}.jsonl", lines.encode())
