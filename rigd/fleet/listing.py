"""Rows as text or JSON. Whole columns are joined at once: a loop is too slow for 100,000."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.fleet.places import Place

TEXT_COLUMNS = ("id", "saved", "recalled", "outcome", "duration_s", "reason", "task")
JSON_COLUMNS = (
    *("id", "started_at", "station", "shift", "operator", "task", "key", "duration_s", "outcome"),
    *("failure_class", "saved", "reason", "flags", "card", "revision", "recalled"),
)


def narrowed(rows: pa.Table, saved: bool | None, last: int | None) -> pa.Table:
    if saved is not None:
        rows = rows.filter(pc.equal(rows["saved"], saved))
    return rows.slice(max(0, len(rows) - last)) if last else rows


def as_text(rows: pa.Table, one_line: Callable[[str], str]) -> str:
    verdict = pc.if_else(rows["saved"], "saved   ", "refused ")
    columns = (
        rows["id"],
        pc.if_else(pc.is_valid(rows["recalled"]), "recalled", verdict),
        _each(rows["outcome"], lambda outcome: f"{outcome or '-':7}"),
        _each(pc.round(rows["duration_s"], 1), "{:6.1f} s".format),
        _each(pc.coalesce(rows["reason"], rows["task"]), one_line),
    )
    lines = pc.binary_join_element_wise(*columns, "  ")
    return "\n".join([*lines.to_pylist(), ""])


def as_json(rows: pa.Table, place: Place) -> str:
    parts: list[Any] = []
    for name in rows.column_names:
        column = rows[name]
        if name == "key":
            parts += [', "path": ' + json.dumps(f"{place.address()}/")[:-1], column, '"']
        elif name in ("id", "started_at"):  # Their forms need no escaping.
            parts += [f', "{name}": "', column, '"']
        elif name == "flags":
            flags = _each(pc.binary_join(column, " "), lambda text: json.dumps(text.split()))
            parts += [', "flags": ', flags]
        else:
            parts += [f', "{name}": ', _each(column, repr if name == "duration_s" else json.dumps)]
    objects = pc.binary_join_element_wise("{" + parts[0].removeprefix(", "), *parts[1:], "}", "")
    return f"[{', '.join(objects.to_pylist())}]\n"


def _each(column: Any, text_of: Callable[[Any], str]) -> Any:
    """Calls `text_of` once for each distinct value."""
    coded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return pa.array(map(text_of, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
