"""What the finalizer makes of takes that are hard on it."""

import subprocess
import sys

import numpy as np

import rigd
from rigd.daemon.finalizer import file_and_describe
from rigd.episode.journal import encode
from rigd.episode.rows import Rows
from rigd.gates.gate_input import GateInput
from rigd.store.store import Store
from rigd_drivers.streams import SignalStream
from tests.episode.takes import LEAD_IN_S, SECOND_NS, TINY, journal

CAMERAS = {"top": TINY}
FILE_UNDER_A_CAP = """
import pathlib, resource, sys
from rigd.daemon.finalizer import Store, file_and_describe
store = Store(pathlib.Path(sys.argv[1]))
small, large, room_bytes = sys.argv[2:]
file_and_describe(store, small)
cap = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (cap + int(room_bytes),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
file_and_describe(store, large)
"""


def test_a_take_that_was_called_lost_is_refused_though_its_rows_are_whole(tmp_path):
    take_id = journal(tmp_path, cameras=CAMERAS, lost="The arm sent nothing.")
    filed = file_and_describe(Store(tmp_path), take_id)
    assert (filed["saved"], filed["gate"]) == (False, "complete")
    assert "called lost" in filed["reason"] and "The arm sent nothing." in filed["reason"]


def test_a_take_on_which_a_gate_raises_is_filed_as_refused(tmp_path, monkeypatch):
    take_id = journal(tmp_path, cameras=CAMERAS)
    monkeypatch.setattr(GateInput, "inside", lambda *_: 1 / 0)
    filed = file_and_describe(Store(tmp_path), take_id)
    assert not filed["saved"] and "ZeroDivisionError" in filed["reason"]
    assert Store(tmp_path).unfinished() == []


def test_a_wide_signal_is_filed_in_little_more_memory_than_its_numbers_take(tmp_path):
    small, large = (journal(tmp_path, seconds=0.5, cameras=CAMERAS) for _ in range(2))
    skin = SignalStream(name="skin", names=[f"v{n}" for n in range(1024)], units=["N"] * 1024)
    values = np.arange(12_000 * 1024.0).reshape(-1, 1024)
    time_ns = LEAD_IN_S * SECOND_NS + 40_000 * np.arange(len(values))
    rows = Rows("skin", {"time_ns": time_ns, "host_ns": time_ns, "values": values})
    with (Store(tmp_path).journals / large / "tap.0.journal").open("wb") as file:
        file.write(encode({"type": "stream", "stream": skin.model_dump(mode="json")}))
        for row in range(0, len(rows), 40):
            file.write(encode(rows.select(slice(row, row + 40)).pack()))
        file.write(encode({"type": "end", "counters": {}}))
    room = str(int(1.6 * values.nbytes))
    subprocess.run(
        [sys.executable, "-c", FILE_UNDER_A_CAP, tmp_path, small, large, room], check=True
    )
    with rigd.open_episode(Store(tmp_path).locate(large)) as episode:
        assert np.array_equal(episode.signals["skin"]["values"], values)
