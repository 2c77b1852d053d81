"""How episodes stand today: their facts, with later labels, revisions and recalls laid over."""

import json
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.meta import Labels
from rigd.store.index.facts import verdict_facts
from rigd.store.index.manifest import ROWS, STANDING, among
from rigd.store.labels import Entry, with_labels
from rigd.store.recalls import Recall
from rigd.store.records import covered, revisions_in

RECORDED_LABELS = ("task", "outcome", "failure_class")
SETTLED_BY_A_LABEL = ("outcome", "task")  # Gates that flag the lack of that label.
UNTOUCHED = {"notes": "", "person_in_view": False, "revision": 0}


def standing(
    facts: pa.Table, histories: Mapping[str, Sequence[Entry]], recalls: Sequence[Recall]
) -> pa.Table:
    table = facts
    for field in STANDING:
        blank = pa.scalar(UNTOUCHED.get(field.name), field.type)
        table = table.append_column(field, pa.repeat(blank, len(facts)))
    recorded = among(facts.select(["id", "flags", *RECORDED_LABELS]), histories).to_pylist()
    table = amended(table, {row["id"]: _changes(row, histories[row["id"]]) for row in recorded})
    recalled = table["recalled"]
    for recall in reversed(recalls):
        recalled = pc.if_else(covered(recall, facts), recall.id, recalled)
    return table.set_column(ROWS.get_field_index("recalled"), "recalled", recalled)


def amended(table: pa.Table, changes: Mapping[str, Mapping[str, Any]]) -> pa.Table:
    """`changes` are by episode, then by column."""
    ids = table["id"].to_pylist()
    for name in {name for change in changes.values() for name in change} & {*table.column_names}:
        values = zip(ids, table[name].to_pylist(), strict=True)
        latest = [changes[key].get(name, old) if key in changes else old for key, old in values]
        column = pa.array(latest, table[name].type)
        table = table.set_column(table.schema.get_field_index(name), name, column)
    return table


def _changes(recorded: Mapping[str, Any], entries: Sequence[Entry]) -> dict[str, Any]:
    latest = with_labels(recorded, entries)
    given = {key for e in entries if not e.second_review for key in e.labels.model_fields_set}
    changes = {key: latest[key] for key in (*RECORDED_LABELS, "notes", "person_in_view")}
    labels = {key: latest[key] for key in Labels.model_fields if key in given - {"notes"}}
    changes["labels"] = json.dumps(labels) if labels else None
    before = list(takewhile(lambda entry: not entry.second_review, entries))
    if len(before) < len(entries):
        # As it stood then, so that settling a dispute does not raise the agreement.
        changes["first_opinion"] = with_labels(recorded, before)["outcome"] or "none"
        changes["second_opinion"] = entries[len(before)].labels.outcome or "none"
    if revisions := revisions_in(entries):
        changes |= verdict_facts(revisions[-1].verdict)
        changes |= {"revision": len(revisions), "loosened": list(revisions[-1].loosened)}
        changes["why"] = revisions[-1].why
    settled = {gate for gate in SETTLED_BY_A_LABEL if latest[gate]}
    changes["flags"] = sorted({*changes.get("flags", recorded["flags"])} - settled)
    return changes
