"""The tests that filters make of the index's rows, on whole columns at a time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

Mask = Any  # A pyarrow array with a boolean for each row.


def why_unfit(rows: pa.Table, *, with_people: bool = False, with_failures: bool = False) -> Any:
    """For each row, the first reason that keeps it out of training, or null.

    The rows need FITNESS_COLUMNS. The report has the same rule in SQL, as `usable`.
    """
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


class Columns:
    """The columns that one filter asks about. Each method gives a mask of the rows."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    def like(self, texts: Sequence[str], missing: str | None = None) -> Mask:
        """Any column is one of the texts. `missing` stands for a null."""
        columns = (pc.fill_null(each, missing) if missing else each for each in self._table.columns)
        return self._any(_like(column, texts) for column in columns)

    def among(self, values: Collection[str]) -> Mask:
        # pc.is_in would hash a long list again for each day.
        return pa.array([value in values for value in self._table[0].to_pylist()], pa.bool_())

    def at_least(self, number: float) -> Mask:
        return pc.greater_equal(self._table[0], number)

    def below(self, number: float) -> Mask:
        return pc.less(self._table[0], number)

    def are_set(self, wanted: bool) -> Mask:
        """Whether the column is true, or for a text whether it has one."""
        column = self._table[0]
        return pc.equal(column if column.type == pa.bool_() else pc.is_valid(column), wanted)

    def are_usable(self, wanted: bool) -> Mask:
        return pc.equal(pc.is_null(why_unfit(self._table)), wanted)

    def lists(self, names: Sequence[str], wanted: bool = True) -> Mask:
        """Whether the column's list has one of the names. "any" stands for every name."""
        lines = pc.binary_join(self._table[0], "\n")
        patterns = (".+" if name == "any" else _pattern(name) for name in names)
        found = (pc.match_substring_regex(lines, f"(?m)^{pattern}$") for pattern in patterns)
        return pc.equal(self._any(found), wanted)

    def have_pairs(self, pairs: Mapping[str, Sequence[str]]) -> Mask:
        """Each key, of a map or naming a column, has one of its values. "" stands for none."""
        return self._all(self._have_pair(key, texts) for key, texts in pairs.items())

    def have_words(self, texts: Sequence[str]) -> Mask:
        """Each word of one of the texts is in some column."""
        columns = (
            pc.binary_join(column, " ") if pa.types.is_list(column.type) else column
            for column in self._table.columns
        )
        whole = pc.binary_join_element_wise(*columns, " ", null_handling="replace")
        folded = pa.array(map(str.casefold, whole.to_pylist()), pa.string())  # ß is ss.
        return self._any(
            self._all(pc.match_substring(folded, word) for word in text.casefold().split())
            for text in texts
        )

    def _have_pair(self, key: str, texts: Sequence[str]) -> Mask:
        maps = (column for column in self._table.columns if pa.types.is_map(column.type))
        values = [pc.map_lookup(column, key, "first") for column in maps]
        if key in self._table.column_names and pa.types.is_string(self._table[key].type):
            values.append(self._table[key])
        found = [_like(column, texts) for column in values]
        if any(not text.strip() for text in texts):
            found.append(pc.is_null(pc.coalesce(*values)))
        return self._any(found)

    def _any(self, masks: Iterable[Mask]) -> Mask:
        return reduce(pc.or_kleene, masks, pa.repeat(False, len(self._table)))

    def _all(self, masks: Iterable[Mask]) -> Mask:
        return reduce(pc.and_kleene, masks, pa.repeat(True, len(self._table)))


def _like(column: Any, texts: Sequence[str]) -> Mask:
    """Matches whole, in any case."""
    pattern = f"(?s)^({'|'.join(map(_pattern, texts))})$" if texts else r"\b\B"  # Fits nothing.
    return pc.match_substring_regex(column, pattern, ignore_case=True)


def _pattern(text: str) -> str:
    """A regular expression for a text in which only `*` is special."""
    return "".join(".*" if letter == "*" else f"\\x{{{ord(letter):x}}}" for letter in text.strip())
