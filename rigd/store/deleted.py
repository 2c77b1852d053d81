"""The episodes that retention has deleted from a station's store, and where their copies are."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from rigd.store.filters import Filters
from rigd.store.index.days import Index
from rigd.store.index.manifest import with_column
from rigd.store.masks import fitting
from rigd.store.offload_log import Copies

# The filters that can be answered for an episode that no manifest describes.
ANSWERABLE = ("id", "day", "since", "before", "saved", "excluded")


@dataclass(frozen=True)
class Deleted:
    """The deletions in a store's offload log."""

    index: Index
    logged: Mapping[str, Copies]  # By day.

    def rows(self, filters: Filters) -> Iterator[pa.Table]:
        """Each day's rows that fit, with the address of each copy in the further column `to`.

        Of an episode that no manifest describes, only the ID and the verdict are known.
        """
        answerable = Filters(**{name: getattr(filters, name) for name in ANSWERABLE})
        for day, copies in self._days(filters):
            rows = self.index.absent_rows(day, copies)
            keys = [copies[key] for key in rows["id"].to_pylist()]
            is_unknown = pc.is_null(rows["sha256"])
            filed_saved = pa.array([not key.startswith("refused/") for key, _ in keys], pa.bool_())
            is_as_filed = pc.and_(is_unknown, pc.equal(rows["revision"], 0))
            rows = with_column(rows, "saved", pc.if_else(is_as_filed, filed_saved, rows["saved"]))
            rows = rows.append_column("to", pa.array([to for _, to in keys], pa.string()))
            yield fitting(rows.filter(pc.invert(is_unknown)), filters)
            yield fitting(rows.filter(is_unknown), answerable)

    def counts(self, filters: Filters) -> Counter[str]:
        """How many fit, by the address of their copies."""
        if not filters.row_tests:
            return Counter(to for _, copies in self._days(filters) for _, to in copies.values())
        return Counter(to for rows in self.rows(filters) for to in rows["to"].to_pylist())

    def _days(self, filters: Filters) -> Iterator[tuple[str, Copies]]:
        """Each day's copies, without those that were since erased, or copied back."""
        erased = self.index.store.erased() if self.logged else set()
        for day in filter(filters.reaches, sorted(self.logged)):
            present, copies = set(self.index.store.keys(day)), self.logged[day].items()
            if gone := {k: v for k, v in copies if k not in erased and v[0] not in present}:
                yield day, gone
