"""The index's rows: each episode's current state, as columns of a table."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.meta import Labels
from rigd.gates.verdict import Finding, Verdict
from rigd.store.index.manifest import STATE, among, verdict_columns, with_column
from rigd.store.log import Entry
from rigd.store.masks import why_unfit
from rigd.store.recalls import NAMES, Recall
from rigd.store.state import current_state, with_labels

# The columns that a recall asks about. The last three are null until a label changes a person.
MENDED = ("consents", "operators", "consent_since_s")
CRITERIA = (*NAMES, "operator", "started_s", *MENDED)
RECORDED = (*NAMES, "operator", "started_at", "task", "outcome", "failure_class", "termination")
VERDICT = ("saved", "reason", "refused_by", "flags")
EXPORTED_LABELS = [*(name for name in Labels.model_fields if name != "notes"), "tags"]
UNLABELLED = {"notes": "", "person_in_view": False, "revision": 0, "restored": False}


def current_rows(
    facts: pa.Table, histories: Mapping[str, Sequence[Entry]], recalls: Sequence[Recall]
) -> pa.Table:
    """Adds each episode's current state to its facts. Only those with entries take a loop."""
    table = facts
    for field in STATE:
        blank = pa.scalar(UNLABELLED.get(field.name), field.type)
        table = table.append_column(field, pa.repeat(blank, len(facts)))
    recalled = table["recalled"]
    for recall in reversed(recalls):
        recalled = pc.if_else(covered(recall, table), recall.id, recalled)
    table = with_column(table, "recalled", recalled)
    labelled = among(facts.select(["id", *RECORDED, *VERDICT]), histories).to_pylist()
    return amended(table, {r["id"]: _columns(r, histories[r["id"]], recalls) for r in labelled})


def amended(table: pa.Table, changes: Mapping[str, Mapping[str, Any]]) -> pa.Table:
    """A table with cells replaced, by episode and then by column, and `usable` made to match."""
    ids = table["id"].to_pylist()
    for name in {name for change in changes.values() for name in change} & {*table.column_names}:
        values = zip(ids, table[name].to_pylist(), strict=True)
        latest = [changes[key].get(name, old) if key in changes else old for key, old in values]
        table = with_column(table, name, pa.array(latest, table[name].type))
    if "usable" in table.column_names:
        table = with_column(table, "usable", pc.is_null(why_unfit(table)))
    return table


def covered(recall: Recall, rows: pa.Table) -> Any:
    """A mask of the rows that a recall covers: `Recall.covers_take`, on whole CRITERIA columns."""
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
    is_mended = pc.is_valid(rows["consent_since_s"]).combine_chunks()
    mended = rows.select(CRITERIA).filter(is_mended).to_pylist()
    answers = pa.array(map(recall.covers_take, mended), pa.bool_())
    return pc.replace_with_mask(mask.combine_chunks(), is_mended, answers)


def ever(rows: pa.Table, column: str) -> set[str]:
    """Every `operator`, or every `consent`, that any of the rows has or once had."""
    values = (rows[column], pc.list_flatten(rows[f"{column}s"]))
    return {value for each in values for value in pc.unique(each).to_pylist() if value}


def _where(column: Any, test: Callable[[Any], bool]) -> Any:
    """A mask of the values that pass a test, which is run once for each distinct one."""
    return pc.is_in(column, pa.array(filter(test, pc.unique(column).to_pylist()), column.type))


def _columns(
    row: Mapping[str, Any], history: Sequence[Entry], recalls: Sequence[Recall]
) -> dict[str, Any]:
    """The cells that an episode's entries change."""
    state = current_state(row, _verdict_of(row), row["calibration"], history, recalls)
    given = {key for e in history if not e.second_review for key in e.labels.model_fields_set}
    labels = {key: state.meta[key] for key in EXPORTED_LABELS if key in given}
    columns = {key: state.meta[key] for key in (*given, "failure_class") if key in state.meta}
    columns |= {"recalled": state.recalled, "labels": json.dumps(labels) if labels else None}
    columns |= verdict_columns(state.verdict)
    if given & {"operator", "consent"}:
        columns |= {key: state.origin[key] for key in MENDED}
    if state.meta["restored"]:
        columns |= {key: state.meta[key] for key in ("restored", "termination")}
    if any(entry.timing for entry in history):
        columns["corrections"] = json.dumps(state.meta["corrections"])
    if state.rejudgements:
        latest = state.rejudgements[-1]
        columns |= {"revision": len(state.rejudgements), "why": latest.why}
        columns["loosened"] = list(latest.loosened)
    before = list(takewhile(lambda entry: not entry.second_review, history))
    if len(before) < len(history):
        # As it stood then, so that settling a dispute does not raise the agreement.
        columns["first_opinion"] = with_labels(row, before)["outcome"] or "none"
        columns["second_opinion"] = history[len(before)].labels.outcome or "none"
    return columns


def _verdict_of(row: Mapping[str, Any]) -> Verdict:
    """As much of the recorded verdict as a row of facts has: its first refusal, and its flags."""
    gates = [Finding(name=name, verdict="fail", effect="flag") for name in row["flags"]]
    if name := row["refused_by"]:
        gates.append(Finding(name=name, verdict="fail", effect="refuse", message=row["reason"]))
    return Verdict(saved=row["saved"], gates=tuple(gates))
