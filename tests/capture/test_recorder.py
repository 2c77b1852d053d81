import errno
import os
import threading

import numpy as np
import pytest

from rigd.capture.recorder import Batch, Recorder
from rigd.episode import journal
from rigd.episode.journal import BackgroundJournal, read_journal
from rigd.episode.records import TakeSpan
from rigd.episode.rows import Rows
from rigd_drivers.streams import CameraStream
from tests.daemon.station import eventually

MS = 1_000_000
TOP = CameraStream(name="top", width=2, height=2)
LATENCY_MS = 120


class Counting:
    codec = "count"

    def __init__(self, stream):
        self.count = 0

    def encode(self, pixels):
        self.count += 1
        return [(b"x", self.count == 1)]


@pytest.fixture
def recorder(tmp_path):
    return Recorder(lambda take_id: BackgroundJournal(tmp_path / take_id), Counting)


def feed(recorder, times_ms, *spans):
    for time_ms in times_ms:
        columns = {
            "time_ns": np.array([time_ms * MS]),
            "host_ns": np.array([(time_ms + LATENCY_MS) * MS]),
        }
        recorder.add(Batch(TOP, Rows("top", columns), np.zeros(1)))
        recorder.follow(spans, (time_ms + LATENCY_MS) * MS)


def finished(recorder, take_id):
    """What cut the take short, if anything."""
    eventually(lambda: take_id in recorder.finished)
    return recorder.finished[take_id]


def frames(path):
    """Each frame's time in ms, and whether it is a keyframe."""
    rows = [record for record in read_journal(path) if record["type"] == "rows"]
    return [(Rows.unpack(record).time_ns[0] // MS, record["packets"][0][1]) for record in rows]


def test_a_take_heard_of_late_begins_with_a_keyframe_at_the_press(recorder, tmp_path):
    feed(recorder, range(0, 1800, 100))
    feed(recorder, [1800], TakeSpan("a", 1000 * MS))
    feed(recorder, [1900], TakeSpan("a", 1000 * MS, 2000 * MS))
    assert recorder.finished == {}
    feed(recorder, [2000], TakeSpan("a", 1000 * MS, 2000 * MS))
    assert finished(recorder, "a") is None
    assert frames(tmp_path / "a") == [(ms, ms == 1000) for ms in range(1000, 2000, 100)]


def test_a_take_that_began_just_before_a_new_latency_has_it_throughout(recorder, tmp_path):
    feed(recorder, range(0, 1500, 100))
    recorder.shift("top", -13 * MS)
    feed(recorder, range(1487, 2100, 100), TakeSpan("a", 1000 * MS, 2000 * MS))
    assert finished(recorder, "a") is None
    assert [ms for ms, _ in frames(tmp_path / "a")] == list(range(1087, 2000, 100))


def test_takes_back_to_back_share_no_frame_and_lose_none(recorder, tmp_path):
    feed(
        recorder,
        range(0, 1000, 100),
        TakeSpan("a", 200 * MS, 550 * MS),
        TakeSpan("b", 550 * MS, 900 * MS),
    )
    assert finished(recorder, "a") is finished(recorder, "b") is None
    assert frames(tmp_path / "a") == [(200, True), (300, False), (400, False), (500, False)]
    assert frames(tmp_path / "b") == [(600, True), (700, False), (800, False)]


def test_a_stamp_that_goes_backwards_is_kept_as_evidence(recorder, tmp_path):
    feed(recorder, [100, 200, 50, 300], TakeSpan("a", 100 * MS))
    recorder.follow([TakeSpan("a", 100 * MS, 400 * MS)], 9000 * MS)
    finished(recorder, "a")
    assert [time_ms for time_ms, _ in frames(tmp_path / "a")] == [100, 200, 50, 300]


def test_a_silent_camera_closes_its_take_on_a_time_out(recorder):
    span = TakeSpan("a", 0, 500 * MS)
    feed(recorder, [100], span)
    recorder.follow([span], 3000 * MS)
    assert recorder.finished == {}
    recorder.follow([span], 3600 * MS)
    assert finished(recorder, "a") is None


def test_a_full_disk_costs_the_take_and_keeps_what_was_written(recorder, tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    feed(recorder, [100, 200], TakeSpan("a", 0))
    eventually(lambda: (tmp_path / "a").exists() and len(frames(tmp_path / "a")) == 2)
    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", fail)
        feed(recorder, [300, 400], TakeSpan("a", 0))
        assert "No space left" in finished(recorder, "a")
    assert len(frames(tmp_path / "a")) == 2
    feed(recorder, [500, 600, 700], TakeSpan("b", 450 * MS, 700 * MS))
    assert finished(recorder, "b") is None and len(frames(tmp_path / "b")) == 2


@pytest.mark.parametrize(("limit_bytes", "is_whole"), [(1 << 20, True), (500, False)])
def test_a_stalled_disk_loses_nothing_up_to_a_limit(
    recorder, tmp_path, monkeypatch, limit_bytes, is_whole
):
    monkeypatch.setattr(journal, "MAX_BACKLOG_BYTES", limit_bytes)
    answers = threading.Event()
    monkeypatch.setattr(os, "posix_fallocate", lambda *_: answers.wait())
    feed(recorder, range(0, 5100, 100), TakeSpan("a", 0, 5000 * MS))
    assert ("a" not in recorder.finished) == is_whole
    answers.set()
    if is_whole:
        assert finished(recorder, "a") is None and len(frames(tmp_path / "a")) == 50
    else:
        assert "too slow" in finished(recorder, "a")
