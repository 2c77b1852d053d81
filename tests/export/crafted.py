"""Episode files with every stamp and value chosen by the test, and ways to export and read them."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rigd.capture.encoder import VideoEncoder
from rigd.config.sections import VideoSettings
from rigd.episode import layout
from rigd.episode.depth import encode_depth
from rigd.episode.ids import new_id
from rigd.episode.layout import USER_BLOCK_BYTES, seal
from rigd.episode.meta import Meta
from rigd.episode.reader import EpisodeFile
from rigd.episode.video import mux
from rigd.errors import RigdError
from rigd.export.options import Options
from rigd.export.origin import Chosen
from rigd.export.run import export
from rigd.store.selection import EpisodeRef
from rigd.store.store import Store
from rigd_drivers.streams import CameraStream, DepthStream, JointStream, SignalStream
from tests.export import truth

FORMATS = ("lerobot-v3.0", "lerobot-v2.1", "aloha", "rlds", "mcap")
LATENCIES_MS = {"top": 80, "wrist": 30}
PHASES_S = {"top": 0.004, "wrist": 0.014}
JOINT_DELAY_S = 0.001
MIDWAY_S = 0.009  # Between the two cameras' first exposures.

_minutes = count()


def ns(time_s):
    return truth.START_NS + np.rint(np.asarray(time_s) * 1e9).astype(np.int64)


def seconds(time_ns):
    return (np.asarray(time_ns) - truth.START_NS) / 1e9


def frame_times(name, duration_s=2, rate_hz=30):
    return np.arange(PHASES_S.get(name, 0), duration_s, 1 / rate_hz)


def row_times(duration_s=2):
    return MIDWAY_S + np.arange(30 * duration_s) / 30


def camera(name, time_s, rate_hz=30, encoder="libx264"):
    stream = CameraStream(name=name, width=truth.WIDTH, height=truth.HEIGHT, rate_hz=rate_hz)
    return stream, _stamps(time_s, LATENCIES_MS.get(name, 0) / 1000), encoder


def depth(of, time_s, scale_m=0.001):
    size = {"width": truth.WIDTH, "height": truth.HEIGHT}
    stream = DepthStream(name=f"{of}_depth", camera=of, scale_m=scale_m, rate_hz=30, **size)
    return stream, _stamps(time_s, LATENCIES_MS[of] / 1000), None


def joints(role, duration_s=2, arm="main", motion=None, seed=0, columns=None, **described):
    time_s = np.arange(-1, duration_s + 1, 0.01)
    described = {
        "names": truth.NAMES,
        "units": ("rad", "rad", "m"),
        "grippers": {"gripper": {"open": 0.08, "closed": 0}},
    } | described
    stream = JointStream(name=f"{arm}_{role}", role=role, arm=arm, rate_hz=100, **described)
    values = {"position": motion(time_s) if motion else truth.joints(role, time_s, seed)}
    values |= {key: function(time_s) for key, function in (columns or {}).items()}
    return stream, _stamps(time_s, JOINT_DELAY_S) | values, None


def signal(name, time_s, values, unit="N", **described):
    names = tuple("abcdef"[: np.shape(values)[1]])
    stream = SignalStream(name=name, names=names, units=(unit,) * len(names), **described)
    return stream, _stamps(time_s, JOINT_DELAY_S) | {"values": np.asarray(values, float)}, None


def segment(kind, start_s, stop_s, text=""):
    return {"kind": kind, "start_ns": int(ns(start_s)), "stop_ns": int(ns(stop_s)), "text": text}


def craft(root, *changed, duration_s=2, seed=0, lacks=(), saved=True, calibration=None, **meta):
    """Two cameras and an arm, with the `changed` streams in their place or beside them."""
    usual = [camera(name, frame_times(name, duration_s)) for name in LATENCIES_MS]
    usual += [joints(role, duration_s, seed=seed) for role in truth.LEADS_S]
    tracks = {each[0].name: each for each in (*usual, *changed) if each[0].name not in lacks}
    described = _meta({name: each[0] for name, each in tracks.items()}, duration_s, meta)
    path = Store(root).path_of(described.id, saved=saved)
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w", userblock_size=USER_BLOCK_BYTES) as file:
        file.attrs.update(format=layout.FORMAT, format_version=layout.FORMAT_VERSION)
        file["meta"], file["calibration"] = described.model_dump_json(), json.dumps(calibration)
        file["verdict"], file[layout.ESTIMATES] = json.dumps({"saved": saved, "gates": []}), "{}"
        for name in (*layout.GROUPS.values(), layout.MEASURES):
            file.create_group(name)
        for stream, columns, encoder in tracks.values():
            group = file[layout.GROUPS[stream.kind]].create_group(stream.name)
            group.update(columns)
            if stream.kind == "camera":
                size = stream.width, stream.height
                coded = _video(stream.name, size, stream.rate_hz, encoder, len(columns["seq"]))
                group["video"], group.attrs["codec"] = coded
            elif stream.kind == "depth":
                packets = [encode_depth(truth.depth(i)) for i in range(len(columns["seq"]))]
                group["data"] = np.frombuffer(b"".join(packets), np.uint8)
                group["offsets"] = np.cumsum([0, *map(len, packets)])
    seal(path)
    return path


def ref(path, split="train", **labels):
    """What a catalog would give for the file, with these labels. It reads no index."""
    root, held = path.parents[2], {"shift": "", "operator": "", "consent": None, "termination": ""}
    sha256 = ""
    with suppress(RigdError), EpisodeFile(path) as episode:
        held, sha256 = {key: episode.meta[key] for key in held}, episode.sha256
    place = {"store": Store(root), "key": str(path.relative_to(root)), "sha256": sha256}
    verdict = {"flags": [], "loosened": [], "revision": 0, "why": None}
    return EpisodeRef(id=path.stem, labels=labels, split=split, **place, **held, **verdict)


class Listed:
    """An origin of just these episodes, about which nothing is ever decided."""

    def __init__(self, refs, snapshot=None):
        self.refs, self.snapshot, self.frozen_splits = refs, snapshot, {}

    def choose(self, besides):
        return Chosen([each for each in self.refs if each.id not in besides])

    def check(self, earlier):
        return []

    def has_changed(self):
        return False

    def choose_again(self, chosen, written):
        return chosen


def exported(paths, out, format="lerobot-v3.0", *, append=False, snapshot=None, **chosen):
    paths = paths if isinstance(paths, list) else [paths]
    refs = [each if isinstance(each, EpisodeRef) else ref(each) for each in paths]
    return export(Listed(refs, snapshot), out, Options(format=format, **chosen), append=append)


def records_of(manifest):
    return list(manifest.records_from(0))


def rows(out, episode=0):
    """A LeRobot episode's columns."""
    table = pq.read_table(sorted(out.glob("data/*/*.parquet"))[episode])
    nested = {
        f.name for f in table.schema if pa.types.is_struct(f.type) or pa.types.is_list(f.type)
    }
    return {k: v if k in nested else np.array(v) for k, v in table.to_pydict().items()}


def video(out, name, episode=0):
    return sorted(p for p in out.rglob("*.mp4") if f"observation.images.{name}" in p.parts)[episode]


def shown(out, name, episode=0):
    """The number of the recorded frame that each frame of a LeRobot video shows."""
    with av.open(video(out, name, episode)) as container:
        pictures = (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))
        return [truth.number_in(picture, name) for picture in pictures]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def _stamps(time_s, delay_s):
    time_s = np.asarray(time_s, float)
    return {"time_ns": ns(time_s), "host_ns": ns(time_s + delay_s), "seq": np.arange(len(time_s))}


@cache
def _video(name, size, rate_hz, encoder, frames):
    """The bytes of an MP4 of numbered frames, and its codec."""
    stream = CameraStream(name=name, width=size[0], height=size[1], rate_hz=rate_hz)
    coder = VideoEncoder(stream, VideoSettings(encoder=encoder))
    pictures = (truth.picture(name, number) for number in range(frames))
    packets = (
        p for rgb in pictures for p in coder.encode(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420))
    )
    with TemporaryDirectory() as folder:
        mux(path := Path(folder, "video.mp4"), stream, coder.codec, packets)
        return np.fromfile(path, np.uint8), coder.codec


def _meta(streams, duration_s, changes):
    started_at = datetime(2026, 3, 2, 9, tzinfo=UTC) + timedelta(minutes=next(_minutes))
    started_at = changes.get("started_at", started_at)
    fields = {
        "id": new_id(started_at),
        "start_ns": truth.START_NS,
        "stop_ns": int(ns(duration_s)),
        "boot_id": "boot",
        "started_at": started_at,
        "station": "bench",
        "rig_revision": 1,
        "shift": "20260302T080000000Z-00000000",
        "operator": "op1",
        "task": "stack the cups",
        "outcome": "success",
        "termination": "operator",
        "required_streams": tuple(streams),
        "streams": streams,
        "latencies": {k: {"latency_ms": v, "source": "measured"} for k, v in LATENCIES_MS.items()},
        "calibrated": False,
        "check": (),
        "configuration": {},
        "configuration_sha256": "",
        "software": {"rigd": "test"},
    }
    return Meta.model_validate(fields | changes)
