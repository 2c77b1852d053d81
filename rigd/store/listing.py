"""Writes the text and JSON of `rigd ls`, by whole columns: a loop is too slow for 100,000."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.store import Store

BATCH_ROWS = 4000
TEXT_COLUMNS = (
    *("id", "saved", "recalled", "excluded", "outcome", "duration_s", "reason", "task"),
    "corrections",
)
JSON_COLUMNS = (
    *("id", "started_at", "station", "shift", "operator", "task", "key", "duration_s", "outcome"),
    *("failure_class", "saved", "reason", "flags", "card", "revision", "recalled"),
    *("excluded", "restored", "variation", "tags", "corrections"),
)


def batches(catalog: Catalog, columns: Sequence[str], filters: Filters) -> Iterator[pa.Table]:
    """The rows that fit, oldest first, in batches that reuse memory, since fresh memory is slow."""
    catalog.index.begin(days := catalog.days(filters))
    return _gathered((catalog.rows_of(day, columns, filters) for day in days), BATCH_ROWS)


def _gathered(tables: Iterable[pa.Table], least_rows: int) -> Iterator[pa.Table]:
    """Joins tables until they have `least_rows`. The last may be shorter, but is not empty."""
    waiting, count = [], 0
    for table in tables:
        waiting.append(table)
        if (count := count + len(table)) >= least_rows:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, count = [], 0
    if count:
        yield pa.concat_tables(waiting).combine_chunks()


def as_text(rows: pa.Table, one_line: Callable[[str], str]) -> str:
    verdict = pc.if_else(rows["saved"], "  saved     ", "  refused   ")
    is_excluded = pc.and_(rows["saved"], pc.is_valid(rows["excluded"]))
    state = pc.if_else(is_excluded, "  excluded  ", verdict)
    remark = pc.coalesce(rows["reason"], rows["excluded"], rows["task"])
    return _joined(
        rows["id"],
        pc.if_else(pc.is_valid(rows["recalled"]), "  recalled  ", state),
        _each(rows["outcome"], lambda outcome: f"{outcome or '-':9}"),
        _each(pc.round(rows["duration_s"], 1), "{:6.1f} s  ".format),
        _each(rows["corrections"], lambda text: one_line(_corrected(json.loads(text or "{}")))),
        _each(remark, lambda text: f"{one_line(text)}\n"),
    )


def _corrected(corrections: dict[str, Any]) -> str:
    each = (f"{camera} by {made['skew_ms']:+.1f} ms" for camera, made in corrections.items())
    return f"[corrected: {', '.join(each)}] " if corrections else ""


def as_json(tables: Iterable[pa.Table], store: Store) -> Iterator[str]:
    yield "["
    for number, batch in enumerate(tables):
        members = (part for name in batch.column_names for part in _member(name, batch, store))
        text = _joined(*members, "}")
        yield text if number else text.removeprefix(", ")
    yield "]\n"


def _member(name: str, rows: pa.Table, store: Store) -> list[Any]:
    """The parts of one key and its value in each row. An ID, a key and a time need no escaping."""
    column, head = rows[name], f', "{name}": '
    if name == "corrections":  # It is JSON already.
        return [_each(column, lambda text: head + (text or "{}"))]
    if column.null_count == len(column):
        return [head + ("{}" if pa.types.is_map(column.type) else "null")]
    match name:
        case "id":
            return [', {"id": "', column, '"']
        case "key":
            return [', "path": ' + json.dumps(f"{store.address()}/")[:-1], column, '"']
        case "started_at":
            return [f'{head}"', column, '"']
        case "duration_s":
            return [head, pc.cast(column, pa.string())]
        case "flags":
            lines = pc.binary_join(column, "\n")
            return [_each(lines, lambda text: head + json.dumps(text.splitlines()))]
        case "variation" | "tags":
            return [f"{head}{{", _pairs(column.combine_chunks()), "}"]
    return [_each(column, lambda value: head + json.dumps(value))]


def _pairs(maps: Any) -> Any:
    """Each map's keys and values as JSON, without the braces."""
    keys, values = (_each(pa.chunked_array([part]), json.dumps) for part in (maps.keys, maps.items))
    pairs = pc.binary_join_element_wise(keys, values, ": ")
    return pc.binary_join(pa.ListArray.from_arrays(maps.offsets, pairs), ", ")


def _each(column: Any, text_of: Callable[[Any], str]) -> Any:
    """Calls `text_of` once for each distinct value."""
    coded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return pa.array(map(text_of, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def _joined(*parts: Any) -> str:
    """All rows' parts as one text. Each part costs a pass, so neighbouring texts are merged."""
    merged: list[Any] = []
    for is_text, run in groupby(parts, lambda part: isinstance(part, str)):
        neighbours = list(run)
        merged += ["".join(neighbours)] if is_text else neighbours
    texts = pc.binary_join_element_wise(*merged, "").combine_chunks()
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "")[0].as_py())
