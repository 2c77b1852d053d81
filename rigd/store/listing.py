"""Rows as text or JSON. Whole columns are joined at once: a loop is too slow for 100,000."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.store.backends import StoreBackend
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters

BATCH_ROWS = 4000
TEXT_COLUMNS = ("id", "saved", "recalled", "outcome", "duration_s", "reason", "task")
JSON_COLUMNS = (
    *("id", "started_at", "station", "shift", "operator", "task", "key", "duration_s", "outcome"),
    *("failure_class", "saved", "reason", "flags", "card", "revision", "recalled"),
)


def batches(
    catalog: Catalog, columns: Sequence[str], filters: Filters, saved: bool | None, last: int | None
) -> Iterator[pa.Table]:
    """Oldest first. Fresh memory costs more than the work on it, and batches use the same again."""

    def rows_of(day: str) -> pa.Table:
        rows = catalog.rows_of(day, columns, filters)
        return rows if saved is None else rows.filter(pc.equal(rows["saved"], saved))

    if last is None:
        catalog.index.begin(catalog.days(filters))
        return _gathered(map(rows_of, catalog.days(filters)), BATCH_ROWS)
    newest = islice(_gathered(map(rows_of, reversed(catalog.days(filters))), last), 1)
    return (rows.sort_by("id")[-last:] for rows in newest)


def _gathered(tables: Iterable[pa.Table], least_rows: int) -> Iterator[pa.Table]:
    """None is empty, and only the last is shorter."""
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
    return _joined(
        rows["id"],
        pc.if_else(pc.is_valid(rows["recalled"]), "  recalled  ", verdict),
        _each(rows["outcome"], lambda outcome: f"{outcome or '-':9}"),
        _each(pc.round(rows["duration_s"], 1), "{:6.1f} s  ".format),
        _each(pc.coalesce(rows["reason"], rows["task"]), lambda text: f"{one_line(text)}\n"),
    )


def as_json(tables: Iterable[pa.Table], place: StoreBackend) -> Iterator[str]:
    yield "["
    for number, batch in enumerate(tables):
        members = (part for name in batch.column_names for part in _member(name, batch, place))
        text = _joined(*members, "}")
        yield text if number else text.removeprefix(", ")
    yield "]\n"


def _member(name: str, rows: pa.Table, place: StoreBackend) -> list[Any]:
    """An ID, a key and a time need no escaping."""
    column, head = rows[name], f', "{name}": '
    match name:
        case "id":
            return [', {"id": "', column, '"']
        case "key":
            return [', "path": ' + json.dumps(f"{place.address()}/")[:-1], column, '"']
        case "started_at":
            return [f'{head}"', column, '"']
        case "duration_s":
            return [head, pc.cast(column, pa.string())]
        case "flags":
            return [_each(pc.binary_join(column, " "), lambda s: head + json.dumps(s.split()))]
    return [_each(column, lambda value: head + json.dumps(value))]


def _each(column: Any, text_of: Callable[[Any], str]) -> Any:
    """Calls `text_of` once for each distinct value."""
    coded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return pa.array(map(text_of, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def _joined(*parts: Any) -> str:
    texts = pc.binary_join_element_wise(*parts, "").combine_chunks()
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "")[0].as_py())
