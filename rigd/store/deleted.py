"""The episodes that retention has deleted from a station's store, and where their copies are."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from rigd.store.backends import Folder, tombstones_in
from rigd.store.filters import Filters
from rigd.store.index.days import Index
from rigd.store.offload_log import Copies, deletions_in


def deleted_rows(index: Index, filters: Filters) -> Iterator[pa.Table]:
    """Each day's rows, with the further column `to`.

    An episode that no manifest describes may fit any filter but those of time.
    """
    span = Filters(since=filters.since, before=filters.before)
    for day, copies in _days(index, filters):
        rows = span.apply(index.absent_rows(day, copies))
        keys = [copies[key] for key in rows["id"].to_pylist()]
        is_unknown = pc.is_null(rows["sha256"])
        shelved = pa.array([not key.startswith("refused/") for key, _ in keys], pa.bool_())
        is_as_filed = pc.and_(is_unknown, pc.equal(rows["revision"], 0))
        saved = pc.if_else(is_as_filed, shelved, rows["saved"])
        rows = rows.set_column(rows.schema.get_field_index("saved"), "saved", saved)
        rows = rows.append_column("to", pa.array([to for _, to in keys], pa.string()))
        fits = pc.is_in(rows["id"], filters.apply(rows.select(["id", *filters.columns]))["id"])
        yield rows.filter(pc.or_(fits, is_unknown))


def deleted_counts(index: Index, filters: Filters, saved: bool | None) -> Counter[str]:
    """By destination."""
    if saved is None and not filters.columns:
        return Counter(to for _, copies in _days(index, filters) for _, to in copies.values())
    counts: Counter[str] = Counter()
    for rows in deleted_rows(index, filters):
        to = rows["to"] if saved is None else rows["to"].filter(pc.equal(rows["saved"], saved))
        counts.update(to.to_pylist())
    return counts


def _days(index: Index, filters: Filters) -> Iterator[tuple[str, Copies]]:
    """Without those that were since erased, or copied back."""
    if isinstance(index.place, Folder) and (days := deletions_in(index.place.root)):
        erased = tombstones_in(index.place)
        for day in filter(filters.reaches, sorted(days)):
            present = set(index.keys(day))
            gone = {k: v for k, v in days[day].items() if k not in erased and v[0] not in present}
            if gone:
                yield day, gone
