"""Uses all of examples/plugin. Run by the Python of a clean install, in an empty folder."""

import csv
import json
import shutil
import time
from pathlib import Path

import av
import numpy as np
import rigd_example
from installed import CHECKOUT, SITE, daemon, run

import rigd

STATION = """
plugins = ["gripper_closes.py"]
cameras.top = { driver = "sim", width = 96, height = 64, fps = 15, latency_ms = 45 }
arms.main = { driver = "sim", rate_hz = 50 }
signals.wrist = { driver = "load_cell", path = "counts.txt" }
check = { rest = false, watch = false }
recording = { sound = false, min_free_gb = 0.1 }
gates.gripper_closes.limit = 0
"""
# CI runs this beside other work, which may starve the daemon and so spoil a take.
OF_TIMING = (
    "frame_gap",
    "joint_gap",
    "dropped_frames",
    "frame_rate",
    "joint_rate",
    "skew",
    "clock",
)


def findings(verdict):
    return {finding["name"]: finding for finding in verdict["gates"]}


def all_four_are_listed():
    assert Path(rigd_example.__file__).is_relative_to(SITE)
    listed = json.loads(run("plugins", "--json"))
    assert "load_cell" in listed["drivers"] and {"force", "gripper_closes"} < {*listed["gates"]}
    assert "csv" in listed["readers"] and "csv" in listed["exporters"]


def the_gate_refuses_what_the_driver_read():
    Path("counts.txt").write_text("55")
    with daemon():
        run("shift", "start", "--operator", "op1")
        take = run("start", "--task", "press").strip()
        deadline_s = time.monotonic() + 60
        while "55 N" not in str(json.loads(run("status", "--json"))["take"]["lost"]):
            assert time.monotonic() < deadline_s, "The live gate said nothing."
        time.sleep(1)
        run("stop", "--success", "--wait", allowed=(1,))
    with rigd.open_episode(take) as episode:
        assert set(episode.signals["wrist"]["values"][:, 0]) == {55}
        found = findings(episode.verdict)
    assert (found["force"]["effect"], found["force"]["value"]) == ("refuse", 55)
    assert found["gripper_closes"]["verdict"] == "pass"


def a_gentle_take_is_exported_as_csv():
    Path("counts.txt").write_text("5")
    with daemon():
        run("shift", "start", "--operator", "op1")
        take = run("start", "--task", "touch").strip()
        time.sleep(2)
        run("stop", "--success", "--wait")
    run("export", ".", "../out", "--format", "csv", "--jobs", "1")
    (file,) = Path("../out").glob("*.csv")
    rows = list(csv.DictReader(file.read_text().splitlines()))
    with rigd.open_episode(take) as episode:
        joints = episode.joints["main_state"]
        measured = joints.at([int(row["time_ns"]) for row in rows])[:, 0]
        exported = [float(row[f"state.{joints.names[0]}"]) for row in rows]
    assert len(rows) > 10 and np.allclose(exported, measured, atol=1e-3)


def the_reader_brings_a_dataset_to_the_gates():
    (folder := Path("../dataset/first")).mkdir(parents=True)
    rows = "".join(f"{row / 30},{np.sin(row / 30)}\n" for row in range(90))
    (folder / "joints.csv").write_text(f"time,elbow\n{rows}")
    with av.open(folder / "top.mp4", "w") as video:
        stream = video.add_stream("libx264", 30, width=96, height=64)
        for _ in range(60):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((64, 96, 3), np.uint8))))
        video.mux(stream.encode())
    (episode,) = json.loads(run("audit", "../dataset", "--json", allowed=(1,)))["episodes"]
    found = findings(episode)
    assert (episode["id"], found["video_frames"]["verdict"]) == ("first", "fail")
    assert "gripper_closes" in found


shutil.copy(CHECKOUT / "examples/plugin/gripper_closes.py", ".")
lenient = "".join(f'gates.{gate}.effect = "flag"\n' for gate in OF_TIMING)
Path("station.toml").write_text(STATION + lenient)
all_four_are_listed()
the_gate_refuses_what_the_driver_read()
a_gentle_take_is_exported_as_csv()
the_reader_brings_a_dataset_to_the_gates()
print("The example's plugins work.")
