"""Reads journals, episodes and processes as docs/episode-format.md and Linux say, with no rigd."""

import contextlib
import hashlib
import io
import json
import math
import struct
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import av
import h5py
import msgpack
import numpy as np


def records(journal):
    data, at = journal.read_bytes(), 0
    while at + 8 <= len(data):
        length, crc = struct.unpack_from("<II", data, at)
        body, at = data[at + 8 : at + 8 + length], at + 8 + length
        if not length or zlib.crc32(body) != crc:
            return
        yield msgpack.unpackb(body)


def journalled(folder):
    """The times of each stream's rows in a take's journals."""
    times_ns = defaultdict(list)
    for journal in sorted(folder.glob("*.journal")):
        for record in records(journal):
            if record["type"] == "rows":
                column = np.frombuffer(record["columns"]["time_ns"], "<i8")
                times_ns[record["stream"]] += column.tolist()
    return dict(times_ns)


@dataclass
class Episode:
    path: Path
    meta: dict
    verdict: dict
    streams: dict  # Each with its datasets.

    @property
    def is_saved(self):
        return self.verdict["saved"]

    @property
    def refusal(self):
        return next((gate for gate in self.verdict["gates"] if gate["effect"] == "refuse"), None)

    @property
    def content(self):
        streams = self.streams.items()
        return {(name, key): data.tobytes() for name, each in streams for key, data in each.items()}

    def assert_holds(self, times_ns, stop_ns=math.inf):
        for stream, times in times_ns.items():
            held = self.streams[stream]["time_ns"].tolist() if stream in self.streams else ()
            lost = {time_ns for time_ns in times if time_ns < stop_ns} - set(held)
            assert not lost, f"{self.path} lacks {len(lost)} journalled rows of {stream}."

    def assert_unbroken(self):
        """Every sample that the devices made is there, in order, from the start to the stop."""
        assert self.streams.keys() >= set(self.meta["required_streams"])
        for name, stream in self.streams.items():
            time_ns, period_ns = stream["time_ns"], np.median(np.diff(stream["time_ns"]))
            assert (np.diff(stream["seq"]) == 1).all(), f"{name} lacks samples."
            assert (np.diff(time_ns) > 0).all(), f"{name} is out of order."
            assert time_ns[0] < self.meta["start_ns"] + 2 * period_ns, f"{name} begins late."
            assert time_ns[-1] > self.meta["stop_ns"] - 2 * period_ns, f"{name} ends early."


def is_sealed(path):
    data = path.read_bytes()
    return data[:512] == hashlib.sha256(data[512:]).digest().ljust(512, b"\0")


def read(path):
    """Fails unless the file is whole, is on the right shelf, and has a picture for each row."""
    assert is_sealed(path), f"{path} is damaged."
    with h5py.File(path) as file:
        meta, verdict = (json.loads(file[name][()]) for name in ("meta", "verdict"))
        streams = {
            name: {column: dataset[()] for column, dataset in group.items()}
            for kind in ("cameras", "depth", "joints", "signals")
            for name, group in file[kind].items()
        }
    assert path.parent.parent.name == ("episodes" if verdict["saved"] else "refused")
    for name, stream in streams.items():
        rows = len(stream["time_ns"])
        if "video" in stream and rows:
            with av.open(io.BytesIO(stream["video"])) as video:
                assert sum(1 for _ in video.decode(video=0)) == rows, f"{name} lacks pictures."
        if "offsets" in stream:
            assert (len(stream["offsets"]), stream["offsets"][-1]) == (
                rows + 1,
                len(stream["data"]),
            )
    return Episode(path, meta, verdict, streams)


def shelved(store):
    """Every file on the two shelves, whatever it is called, by its stem."""
    files = [p for shelf in ("episodes", "refused") for p in (store / shelf).rglob("*.*")]
    assert len({path.stem for path in files}) == len(files), "A take was filed twice."
    return {path.stem: path for path in files}


def processes_of(folder):
    """The living processes whose command line names this folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"{folder}/".encode() in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


def usage(pid):
    """Memory is what the process alone holds, so that other programs do not move the figure."""
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return {
        "memory_mb": int(status["RssAnon"].split()[0]) / 1000,
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "threads": int(status["Threads"]),
    }
