"""The index works on whole columns where it can, and must still say what `current_state` says."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from rigd.gates.verdict import Verdict
from rigd.store.index import days, manifest
from rigd.store.index.rows import covered, current_rows
from rigd.store.log import Entry, LabelChange
from rigd.store.recalls import Recall, stand_in
from rigd.store.state import current_state

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
TIMES = st.integers(-2, 2).map(lambda hours: NOON + timedelta(hours=hours))
PEOPLE = {
    "operator": st.sampled_from(["ann", "Bo"]),
    "consent": st.sampled_from([None, "C-1", "c-2"]),
}
CHANGES = st.lists(st.tuples(TIMES, st.fixed_dictionaries({}, optional=PEOPLE)), max_size=3)
TAKES = st.lists(st.tuples(TIMES, st.fixed_dictionaries(PEOPLE), CHANGES), min_size=1, max_size=4)
CRITERIA = {
    "consent": st.sampled_from(["c-1", "C-2"]),
    "also_operator": st.just(stand_in("bo")),
    "station": st.sampled_from(["a", "b"]),
    "before": TIMES,
}


@settings(max_examples=150)
@given(TAKES, st.fixed_dictionaries({}, optional=CRITERIA))
def test_a_recall_covers_the_same_rows_as_episodes(takes, criteria):
    recall, metas, histories = Recall(id="r", at=NOON, by="a", why="", **criteria), [], {}
    for key, (at, who, changes) in zip("wxyz", takes, strict=False):
        times = {"started_at": at.isoformat(), "started_s": at.timestamp()}
        metas.append({"id": key, "station": "a", "saved": True, "flags": [], **times, **who})
        for changed_at, labels in sorted(changes, key=lambda change: change[0]):
            entry = Entry(episode=key, at=changed_at, by="a", labels=LabelChange(**labels))
            histories.setdefault(key, []).append(entry)
    saved = Verdict(saved=True, gates=())
    expected = [
        current_state(meta, saved, None, histories.get(meta["id"], ()), [recall]).recalled
        for meta in metas
    ]
    rows = current_rows(pa.Table.from_pylist(metas, manifest.FACTS), histories, [recall])
    assert rows["recalled"].to_pylist() == expected
    assert covered(recall, rows).to_pylist() == [each == "r" for each in expected]


def test_an_index_of_an_earlier_shape_is_built_again(shelf, monkeypatch):
    path = shelf.add(variation={"cup": "red"})
    with monkeypatch.context() as patch:
        patch.setattr(days, "STATE_VERSION", days.STATE_VERSION - 1)
        shelf.rigd("ls")
    (file,) = shelf.root.glob("index/????-??-??.parquet")
    with days.pq.ParquetFile(file) as old:
        notes = {"fingerprint": old.metadata.metadata[b"fingerprint"].decode()}
        rows = old.read().drop_columns(["tags", "excluded"])
    file.write_bytes(manifest.pack(rows, notes))
    assert shelf.rigd("ls", "--where", "cup=red", "--json").ids == [path.stem]
