"""The supervisor's threads, its writing and its children, each without a daemon."""

import os
import queue
from datetime import UTC, datetime
from types import SimpleNamespace

from rigd.daemon import background_writer, children
from rigd.daemon.disk_watch import DiskWatch
from rigd.daemon.guarded_jobs import GuardedJobs
from rigd.daemon.speaker import Speaker
from rigd.episode.ids import day_of, new_id
from rigd.episode.meta import Labels
from rigd.shift.shift_log import Ended
from rigd.store.store import Store
from tests.daemon.station import eventually


def test_an_unwritable_label_log_is_a_warning_and_holds_up_no_other_log(tmp_path, monkeypatch):
    monkeypatch.setattr(background_writer, "RETRY_S", 0)
    store, now = Store(tmp_path), datetime.now(UTC)
    episode, writing = new_id(now), background_writer.BackgroundWriter(store)
    store.labels.mkdir()
    (obstacle := store.labels / day_of(episode)).touch()
    for outcome in ("failure", "success"):
        writing.label(episode, Labels(outcome=outcome), "op1")
    writing.log("shift", Ended(at=now))
    eventually(lambda: writing.flush() or (store.shifts / "shift.jsonl").exists())
    (warning,) = writing.log_problems
    assert str(obstacle) in warning and writing.problem is None
    obstacle.unlink()
    eventually(lambda: writing.flush() or not writing.log_problems)
    writing.close()
    assert [entry.labels.outcome for entry in store.history(episode)] == ["failure", "success"]


def test_a_threads_error_is_logged_once_and_reported_and_its_job_goes_on(
    tmp_path, monkeypatch, caplog
):
    played, threads = queue.SimpleQueue(), GuardedJobs()
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(Speaker, "_play", lambda _, __, kind: played.put({"saved": 1}[kind]) or 1)
    speaker = Speaker(tmp_path, threads)
    for kind in ("start", "start", "saved"):
        speaker.play(kind)
    assert played.get(timeout=60) == 1
    (problem,) = threads.problems
    assert problem.startswith("Playing a sound failed (KeyError('start'))")
    assert [record.message for record in caplog.records if record.exc_info] == [problem]


def test_an_error_in_looking_at_the_store_blocks_recording_and_passes(tmp_path, monkeypatch):
    threads = GuardedJobs()
    watch = DiskWatch(Store(tmp_path), threads)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: 1 / 0)
        eventually(lambda: watch.refresh() or watch.report.problem)
    assert "ZeroDivisionError" in threads.problems[0]
    eventually(lambda: watch.refresh() or not watch.report.problem)


def test_a_process_that_keeps_crashing_is_started_ever_less_often(tmp_path, monkeypatch):
    clock, starts, lives_s = SimpleNamespace(now_s=0), [], 0

    def spawn(*_):
        starts.append(clock.now_s)
        end_s = clock.now_s + lives_s
        return SimpleNamespace(pid=os.getpid(), poll=lambda: 1 if clock.now_s > end_s else None)

    def run_until(end_s):
        while clock.now_s < end_s:
            kept.keep_running({"top": "module"}, 0)
            clock.now_s += 0.125

    monkeypatch.setattr(children, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    monkeypatch.setattr(children.ChildProcesses, "_spawn", spawn)
    kept = children.ChildProcesses(tmp_path)
    run_until(100)
    assert [int(at_s) for at_s in starts] == [0, 1, 3, 7, 15, 31, 61, 91]
    assert "top keeps failing: it exited with status 1" in kept.problems[0]
    lives_s = 11
    run_until(140)
    assert ([int(at_s) for at_s in starts[8:]], kept.problems) == ([122, 133], [])
