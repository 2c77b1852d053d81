import errno
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd.episode.journal import BackgroundJournal, read_journal
from tests.daemon.station import eventually

RECORDS = [{"type": "rows", "n": n, "data": bytes(range(n))} for n in range(6)]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("journal") / "a.journal"
    journal = BackgroundJournal(path)
    for record in RECORDS:
        journal.append(record)
    journal.close()
    eventually(lambda: journal.is_done)
    return path


def test_records_come_back_and_reserved_space_is_not_one(written):
    assert written.stat().st_size > 1 << 20
    assert list(read_journal(written)) == RECORDS


def test_a_cut_or_a_changed_byte_anywhere_leaves_a_true_prefix(written, tmp_path):
    data, copy = written.read_bytes()[:400].rstrip(b"\0"), tmp_path / "copy"
    counts = set()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :]):
            copy.write_bytes(damaged)
            found = list(read_journal(copy))
            assert found == RECORDS[: len(found)]
            counts.add(len(found))
    assert counts == set(range(len(RECORDS)))


@given(st.binary(max_size=200))
def test_garbage_after_the_records_is_no_record(written, garbage):
    copy = written.with_name("garbage")
    copy.write_bytes(written.read_bytes()[:400].rstrip(b"\0") + garbage)
    assert list(read_journal(copy)) == RECORDS


def test_a_failed_sync_is_the_journals_problem(tmp_path, monkeypatch):
    def fail(fd):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fdatasync", fail)
    journal = BackgroundJournal(tmp_path / "a.journal")
    journal.append({"type": "rows"})
    assert "Input/output" in eventually(lambda: journal.problem)
    journal.close()
