"""Applies filters to the index's rows, on whole columns at a time."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rigd.store.filters import FAILURE_CLASS, KEYED_COLUMNS, Filters

Mask = Any  # A pyarrow array with a boolean for each row.
FITNESS_COLUMNS = ("saved", "recalled", "excluded", "person_in_view", "outcome", "sha256")
SEARCHED = ("id", "task", "notes", "reason", "excluded", FAILURE_CLASS, "station", "shift", "flags")


def why_unfit(rows: pa.Table, *, with_people: bool = False, with_failures: bool = False) -> Any:
    """For each row of FITNESS_COLUMNS, the first reason that keeps it out of training, or null."""
    reasons = {
        "refused": pc.invert(rows["saved"]),
        "recalled": pc.is_valid(rows["recalled"]),
        "excluded": pc.is_valid(rows["excluded"]),
        "person_in_view": pc.and_(rows["person_in_view"], not with_people),
        # With no checksum, the file is gone and in no manifest, so its outcome is not known.
        "unlabelled": pc.and_(pc.is_valid(rows["sha256"]), pc.is_null(rows["outcome"])),
        "outcome": pc.and_(pc.equal(rows["outcome"], "failure"), not with_failures),
    }
    return pc.case_when(pc.make_struct(*reasons.values(), field_names=list(reasons)), *reasons)


def columns_for(filters: Filters) -> list[str]:
    """The columns that `fitting` needs."""
    return [column for name in filters.row_tests for column in TESTS[name][0]]


def fitting(rows: pa.Table, filters: Filters) -> pa.Table:
    """The rows that pass every filter."""
    for name, value in filters.row_tests.items():
        columns, test = TESTS[name]
        rows = rows.filter(test(rows.select(columns), value))
    return rows


def _are_like(rows: pa.Table, texts: Sequence[str]) -> Mask:
    return _any(rows, (_like(column, texts) for column in rows.columns))


def _are_among(rows: pa.Table, values: Collection[str]) -> Mask:
    # pc.is_in would hash a long list again for each day.
    return pa.array([value in values for value in rows[0].to_pylist()], pa.bool_())


def _are_set(rows: pa.Table, wanted: bool) -> Mask:
    """Whether the column is true, or for a text whether it has one."""
    return pc.equal(rows[0] if rows[0].type == pa.bool_() else pc.is_valid(rows[0]), wanted)


def _have_flags(rows: pa.Table, gates: Sequence[str]) -> Mask:
    lines = pc.binary_join(rows["flags"], "\n")
    patterns = (".+" if gate == "any" else _pattern(gate) for gate in gates)
    return _any(rows, (pc.match_substring_regex(lines, f"(?m)^{each}$") for each in patterns))


def _have_pairs(rows: pa.Table, pairs: Mapping[str, Sequence[str]]) -> Mask:
    """Each key has one of its values, of which "" stands for none."""
    masks = []
    for key, texts in pairs.items():
        values = [pc.map_lookup(rows[name], key, "first") for name in KEYED_COLUMNS]
        values += [rows[key]] if key == FAILURE_CLASS else []
        found = [_like(column, texts) for column in values]
        if any(not text.strip() for text in texts):
            found.append(pc.is_null(pc.coalesce(*values)))
        masks.append(_any(rows, found))
    return _all(rows, masks)


def _have_words(rows: pa.Table, texts: Sequence[str]) -> Mask:
    """Each word of one of the texts is in some column."""
    columns = (*rows.drop_columns("flags").columns, pc.binary_join(rows["flags"], " "))
    whole = pc.binary_join_element_wise(*columns, " ", null_handling="replace")
    folded = pa.array(map(str.casefold, whole.to_pylist()), pa.string())  # ß is ss.
    found = ([pc.match_substring(folded, word) for word in t.casefold().split()] for t in texts)
    return _any(rows, (_all(rows, words) for words in found))


def _any(rows: pa.Table, masks: Iterable[Mask]) -> Mask:
    return reduce(pc.or_kleene, masks, pa.repeat(False, len(rows)))


def _all(rows: pa.Table, masks: Iterable[Mask]) -> Mask:
    return reduce(pc.and_kleene, masks, pa.repeat(True, len(rows)))


def _like(column: Any, texts: Sequence[str]) -> Mask:
    """Matches whole, in any case, whatever spaces stand at the ends."""
    options = "|".join(map(_pattern, texts)) if texts else r"\b\B"  # That fits nothing.
    return pc.match_substring_regex(column, rf"(?s)^[\s\pZ]*({options})[\s\pZ]*$", ignore_case=True)


def _pattern(text: str) -> str:
    """A regular expression for a text in which only `*` is special."""
    return "".join(".*" if letter == "*" else f"\\x{{{ord(letter):x}}}" for letter in text.strip())


# By each field of `Filters`: the columns that it asks about, and its test of them.
TESTS: dict[str, tuple[Sequence[str], Callable[[pa.Table, Any], Mask]]] = {
    "id": (["id"], _are_among),
    "task": (["task", "card", "family"], _are_like),
    **{name: ([name], _are_like) for name in ("operator", "station", "shift")},
    "day": (["id"], lambda rows, days: _like(rows[0], [f"{d.replace('-', '')}*" for d in days])),
    "since": (["started_s"], lambda rows, at: pc.greater_equal(rows[0], at.timestamp())),
    "before": (["started_s"], lambda rows, at: pc.less(rows[0], at.timestamp())),
    "outcome": (["outcome"], lambda rows, texts: _like(pc.fill_null(rows[0], "none"), texts)),
    "where": ([*KEYED_COLUMNS, FAILURE_CLASS], _have_pairs),
    "flag": (["flags"], _have_flags),
    "without_flag": (["flags"], lambda rows, gates: pc.invert(_have_flags(rows, gates))),
    "text": (SEARCHED, _have_words),
    **{name: ([name], _are_set) for name in ("saved", "excluded", "recalled", "usable")},
}
