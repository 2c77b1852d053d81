"""Audits with other authors' readers and gates, and whose station file is obeyed."""

import json
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from examples.plugin.rigd_example import csv_reader
from rigd.audit.episode import audit_episode
from rigd.audit.inputs import read_foreign
from rigd.audit.jobs import AuditOptions, InDataset, Job, find_jobs
from rigd.audit.plugins import AuditPlugins
from rigd.audit.readers import guarded
from rigd.cli.commands.audit import users_plugins
from rigd.errors import RigdError
from rigd.plugins import Plugin, Plugins
from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.episode import DatasetEpisode, EpisodeSource, ReadOptions
from rigd_drivers.datasets.frame_sources import Stills
from rigd_drivers.datasets.lerobot import LEROBOT
from rigd_drivers.datasets.reading import find_dataset, read_episode
from rigd_drivers.series import Series
from rigd_drivers.streams import SignalStream
from tests.audit.test_episode import GOLDEN, JOINTS
from tests.datasets import sets

ROWS = 90
GATE = """
import rigd

def says_no(inputs):
    yield inputs.builder("says_no").fail_if(True, "It says no.")

GATE = rigd.Gate("says_no", says_no)
"""
READER_AND_GATE = Path(csv_reader.__file__).read_text() + GATE
TROUBLE = """
import dataclasses, os

def troubled(source, options):
    print("reading", source.id)
    if source.id == "unlucky":
        os._exit(1)
    return read(source, options)

READER = dataclasses.replace(READER, read=troubled)
BROKEN = rigd.Reader("broken", lambda path, options: 1 / 0, read)
"""
FREEZES = """
import ctypes, multiprocessing, rigd, rigd.jobs

if multiprocessing.parent_process():
    rigd.jobs.FROZEN_GRACE_S = 0.2

def hold_the_interpreter(*_):
    ctypes.PyDLL(None).sleep(600)

ICY = rigd.Reader("icy", hold_the_interpreter, hold_the_interpreter, time_limit_s=0.05)
"""


def write_csv(root, *names):
    for name in names:
        sets.write_video(root / name / "top.mp4", sets.numbered(rows=80) + sets.numbered(rows=10))
        rows = np.column_stack([np.arange(ROWS) / 30, sets.path(3, ROWS)])
        np.savetxt(
            root / name / "joints.csv", rows, delimiter=",", header="time,a,b,c", comments=""
        )
    return root


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("csv"), "first")


def reader(**changes):
    return guarded(Plugin(replace(csv_reader.READER, **changes), "mine.py"))


def sound(folder):
    return csv_reader.read(*csv_reader.find(folder, None), None)


def test_a_file_gives_a_reader_and_a_gate_and_each_fault_costs_one_episode(tmp_path):
    root = write_csv(tmp_path / "set", "sound", "torn", "unlucky")
    (root / "torn/joints.csv").write_text("a,b\n1,2\n")
    (tmp_path / "mine.py").write_text(READER_AND_GATE + TROUBLE)
    (tmp_path / "station.toml").write_text('plugins = ["mine.py"]')
    command = [sys.executable, "-m", "rigd", "audit", root, "--json", "--jobs", "1"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    judged, torn, crashes = json.loads(run.stdout)["episodes"]
    assert "by the reader 'csv' (the process crashed" in crashes["damaged"]
    assert "reader 'csv' of" in torn["damaged"] and "failed in read" in torn["damaged"]
    findings = {(gate["name"], gate["stream"]): gate["verdict"] for gate in judged["gates"]}
    assert (findings["says_no", None], findings["video_frames", "top"]) == ("fail", "pass")
    assert "reader 'broken'" in run.stderr and "ZeroDivisionError" in run.stderr


def test_a_reader_that_freezes_its_process_is_named_and_stops_no_other(tmp_path):
    (tmp_path / "mine.py").write_text(FREEZES)
    options, warnings = AuditOptions(plugins=AuditPlugins(Plugins((tmp_path / "mine.py",)))), []
    root = sets.write_lerobot(tmp_path / "set", {0: JOINTS})
    assert find_jobs(root, options, None, warnings.append)
    assert "reader 'icy' of" in warnings[0] and "froze" in warnings[0]


@pytest.fixture
def hang():
    ended = threading.Event()
    yield lambda *_: ended.wait()
    ended.set()


def test_a_hang_is_named_with_its_step(folder, hang):
    (source,) = csv_reader.find(folder, None)
    episode = sound(folder)
    stuck = replace(episode, frames={"top": Stills("top", lambda: map(hang, [0]))})
    with pytest.raises(DatasetError, match=r"'csv' of mine\.py hung in find"):
        find_dataset(folder, [reader(find=hang, time_limit_s=0.05)])
    with pytest.raises(DatasetError, match=r"'csv' of mine\.py hung in read"):
        read_episode(reader(read=hang, time_limit_s=0.05), source)
    frames = read_episode(reader(read=lambda *_: stuck, time_limit_s=1), source).frames
    with pytest.raises(DatasetError, match=r"'csv' of mine\.py hung in a frame of 'top'"):
        list(frames["top"].frames("grey"))


@pytest.mark.parametrize(
    ("find", "says"),
    [
        (lambda *_: None, "must give a list"),
        (lambda *_: ["a"], "must give a list"),
        (lambda path, _: [EpisodeSource(id="a", path=path)] * 2, "2 episodes the ID 'a'"),
        (lambda *_: sys.exit(), "SystemExit"),
    ],
)
def test_a_reader_that_fails_to_find_stops_no_other(folder, find, says):
    dataset = find_dataset(folder, [reader(name="other", find=find), reader()])
    (problem,) = dataset.problems
    assert dataset.reader.name == "csv" and "reader 'other'" in problem and says in problem


def with_joints(episode, **columns):
    joints = episode.streams["arm_state"]
    changed = replace(joints, columns={**joints.columns, **columns})
    return replace(episode, streams={**episode.streams, "arm_state": changed})


def with_pictures(episode, pictures):
    return replace(episode, frames={"top": Stills("top", lambda: pictures)})


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda _: {}, "must give a rigd.DatasetEpisode"),
        (lambda _: DatasetEpisode({}), "no joints or camera"),
        (lambda _: DatasetEpisode({"a": 1}), "'a' must be a rigd.Series"),
        (lambda e: replace(e, frames={}), r"exactly these: \['top'\]"),
        (lambda e: replace(e, notes="A note."), "list of sentences"),
        (lambda e: with_joints(e, time_ns=np.arange(ROWS) / 30), "list of integers"),
        (lambda e: with_joints(e, time_ns=np.arange(ROWS) * 10**12), "span over"),
        (lambda e: with_joints(e, time_ns=np.arange(ROWS) + 10**12), "share no time"),
        (lambda e: with_joints(e, position=np.zeros((5, 3))), "not as long as"),
        (lambda e: with_joints(e, position=np.zeros((ROWS, 2))), "for each of its names"),
        (lambda e: with_joints(e, position=np.full((ROWS, 3), "a")), "ValueError"),
        (lambda e: with_pictures(e, [np.zeros((4, 4), np.uint8)]), "Picture 0 is not 48x32"),
        (lambda e: with_pictures(e, ["a"]), "failed in a frame of 'top'"),
    ],
)
def test_rubbish_is_named(folder, spoil, says):
    source = InDataset("csv", *csv_reader.find(folder, None))
    spoilt = reader(read=lambda *_: spoil(sound(folder)))
    with pytest.raises(DatasetError, match=f"reader 'csv'.*{says}"):
        list(read_foreign(spoilt, source, AuditOptions()).frames["top"].frames("grey"))


def test_streams_may_have_rows_and_rates_of_their_own(folder):
    episode = with_joints(
        sound(folder), time_ns=np.arange(-500, 800) * 10**7, position=sets.path(3, 1300)
    )
    button = SignalStream(name="button", names=["down"], units=[""])
    episode.streams["button"] = Series(button, {"time_ns": [10**9], "values": [[1]]})
    source = InDataset("csv", *csv_reader.find(folder, None))
    opened = read_foreign(reader(read=lambda *_: episode), source, AuditOptions())
    assert (opened.recording.start_ns, opened.recording.stop_ns) == (0, 3 * 10**9)
    assert opened.notes[-1].endswith("There is more of `arm_state`.")


def test_options_are_applied_or_refused(folder):
    (source,) = csv_reader.find(folder, None)
    with pytest.raises(DatasetError, match="no camera 'side'"):
        read_episode(reader(), source, ReadOptions(camera=("side",)))
    with pytest.raises(DatasetError, match="'csv' takes no --fps"):
        find_dataset(folder, [reader()], ReadOptions(fps=20))
    assert find_dataset(folder, [reader(options=["fps"])], ReadOptions(fps=20)).episodes


def test_the_user_chooses_between_two_readers(tmp_path):
    root = write_csv(sets.write_lerobot(tmp_path, {4: JOINTS}), "a", "b")
    with pytest.raises(DatasetError, match=r"'lerobot' finds 1 and 'csv' finds 2.*--reader"):
        find_dataset(root, [LEROBOT, reader()])
    plugins = AuditPlugins(Plugins((Path(csv_reader.__file__),)))
    assert [job.id for job in find_jobs(root, AuditOptions(reader="lerobot", plugins=plugins))] == [
        "4"
    ]
    with pytest.raises(RigdError, match=r"no reader 'cvs'\. Did you mean 'csv'"):
        find_jobs(root, AuditOptions(reader="cvs", plugins=plugins))


def test_a_file_that_does_not_load_stops_no_reader(tmp_path):
    (tmp_path / "broken.py").write_text("import absent")
    options, warnings = AuditOptions(plugins=AuditPlugins(Plugins((tmp_path / "broken.py",)))), []
    assert find_jobs(
        sets.write_lerobot(tmp_path / "set", {0: JOINTS}), options, None, warnings.append
    )
    assert "broken.py did not load" in warnings[0]


def test_a_worker_never_judges_without_a_plugin(folder):
    gate = AuditOptions(plugins=AuditPlugins(contents=frozenset(["the gate 'mine' of theirs"])))
    with pytest.raises(RigdError, match=r"A worker on .* lacks the gate 'mine'"):
        audit_episode(Job(0, "a", GOLDEN, gate))
    with pytest.raises(RigdError, match=r"A worker on .* lacks the reader 'csv'"):
        audit_episode(Job(0, "a", InDataset("csv", *csv_reader.find(folder, None)), AuditOptions()))


@pytest.fixture
def places(tmp_path):
    """A station and two foreign datasets, each with a station file that names code."""
    (tmp_path / "station/episodes/2026-01-01").mkdir(parents=True)
    shutil.copy(GOLDEN, tmp_path / "station/episodes/2026-01-01/a.h5")
    sets.write_lerobot(tmp_path / "station/bought", {0: JOINTS})
    sets.write_lerobot(tmp_path / "lerobot", {0: JOINTS})
    sets.write_aloha(tmp_path / "aloha/episode_0.hdf5", sets.numbered())
    shutil.copy(GOLDEN, tmp_path / "aloha/planted.h5")
    for name in ("station", "station/bought", "lerobot", "aloha"):
        (tmp_path / name / "station.toml").write_text('plugins = ["code.py"]')
    return tmp_path


@pytest.mark.parametrize(
    ("here", "audited", "is_obeyed"),
    [
        ("station", ".", True),
        ("station", "episodes/2026-01-01/a.h5", True),
        ("station", "bought", True),
        ("station", "../lerobot", True),
        ("station", "s3://bucket/store", True),
        ("lerobot", ".", False),
        ("lerobot", "data", False),
        ("aloha", ".", False),
        ("aloha", "episode_0.hdf5", False),
        ("aloha", "..", False),
    ],
)
def test_a_station_file_in_the_data_names_no_code(
    places, monkeypatch, capsys, here, audited, is_obeyed
):
    monkeypatch.chdir(places / here)
    code = (places / here / "code.py",)
    assert users_plugins(audited, None, None).files == (code if is_obeyed else ())
    assert ("--config station.toml" in capsys.readouterr().err) != is_obeyed
    assert users_plugins(audited, None, Path("station.toml")).files == code


def test_no_station_file_is_looked_for_in_the_data(places, monkeypatch):
    monkeypatch.chdir(places)
    assert not users_plugins("station", None, None).files
