"""A clean take of ordinary work, and ways to spoil it."""

from dataclasses import replace

import numpy as np

from rigd.gates.judge import judge
from rigd.gates.recording import Recording, Session
from rigd.gates.rules import GateSettings, Rules
from rigd.timing.results import PictureMatch, Skew
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream, DepthStream, Gripper, JointStream

START_NS = 5_000_000_000_000
JOINTS = ("base", "shoulder", "elbow", "gripper")
LAG_S = 0.08


def ns(time_s):
    return START_NS + np.rint(np.asarray(time_s) * 1e9).astype(np.int64)


def pose(time_s):
    arm = [0.5 * np.sin(rate * time_s + rate) for rate in (0.9, 1.3, 1.7)]
    gripper = np.interp(time_s % 10, [3, 3.4, 6, 6.4], [0.08, 0, 0, 0.08])
    return np.column_stack([*arm, gripper])


def joints(name, role, duration_s, rate_hz, path=pose):
    time_s = np.arange(-1, duration_s + 1, 1 / rate_hz)
    position = path(time_s - (LAG_S if role == "state" else 0))
    if role == "state":
        position[:, 1] -= 0.05  # Gravity.
        position[:, 3] = position[:, 3].clip(min=0.03)  # The object in the gripper.
        position[:, :3] = np.round(position[:, :3] / 0.0015) * 0.0015
    stream = JointStream(
        name=name,
        role=role,
        arm="arm",
        rate_hz=rate_hz,
        names=JOINTS,
        units=("rad", "rad", "rad", "m"),
        grippers={"gripper": Gripper(open=0.08, closed=0)},
        limits=dict.fromkeys(JOINTS[:3], (-1.0, 1.0)),
    )
    columns = {"time_ns": ns(time_s), "seq": np.arange(len(time_s)), "position": position}
    return Series(stream, columns | {"clock_error_ns": np.full(len(time_s), 200_000)})


def camera(name, duration_s, rate_hz=30):
    time_s = np.arange(0.005, duration_s, 1 / rate_hz)
    usual = {"brightness": 110, "contrast": 40, "clipped": 0.01, "sharpness": 0.9}
    usual |= {"identical": 0, "difference": 2, "change": 20}
    usual |= {"leap": 0, "turn": -0.5, "moved": 1, "tear": 0.05, "stalled": 0}
    return Series(
        CameraStream(name=name, width=640, height=480, rate_hz=30, seq_source="device"),
        {"time_ns": ns(time_s), "seq": np.arange(len(time_s))},
        {key: np.full(len(time_s), float(value)) for key, value in usual.items()},
        video_frames=len(time_s),
    )


def clean(duration_s=10, joint_hz=100, path=pose, cameras=("top", "wrist")):
    streams = {name: camera(name, duration_s) for name in cameras}
    streams["wrist_depth"] = Series(
        DepthStream(
            name="wrist_depth", camera="wrist", width=640, height=480, scale_m=0.001, rate_hz=30
        ),
        streams["wrist"].columns,
        {"valid": np.full(streams["wrist"].video_frames, 0.8)},
    )
    for role in ("state", "command"):
        streams[role] = joints(role, role, duration_s, joint_hz, path)
    seconds_ns = tuple(ns(np.arange(0.5, duration_s)).tolist())
    return Recording(
        START_NS,
        int(ns(duration_s)),
        streams,
        dict.fromkeys(cameras, measured(1)),
        {"arm": 1000 * LAG_S},
        session=Session(
            "operator", "success", None, tuple(streams), dict.fromkeys(cameras, ("arm",))
        ),
        matches=dict.fromkeys(cameras, PictureMatch(seconds_ns, seconds_ns)),
    )


def measured(skew_ms, half_ms=3):
    return Skew(skew_ms, (skew_ms - half_ms, skew_ms + half_ms), moving_arms=("arm",))


def during(take, name, from_s, to_s):
    time_ns = take.streams[name].columns["time_ns"]
    return (time_ns >= ns(from_s)) & (time_ns < ns(to_s))


def with_series(take, name, **fields):
    return replace(take, streams={**take.streams, name: replace(take.streams[name], **fields)})


def with_stream(take, name, **fields):
    return with_series(take, name, stream=take.streams[name].stream.model_copy(update=fields))


def with_columns(take, name, **columns):
    return with_series(take, name, columns={**take.streams[name].columns, **columns})


def with_measures(take, name, from_s, to_s, **values):
    rows, measures = during(take, name, from_s, to_s), dict(take.streams[name].measures)
    for key, value in values.items():
        measures[key] = np.where(rows, value, measures[key])
    return with_series(take, name, measures=measures)


def with_joint(take, name, joint, change):
    """`change` takes the times in seconds and the joint's positions, and gives new positions."""
    columns = take.streams[name].columns
    position, index = columns["position"].copy(), JOINTS.index(joint)
    position[:, index] = change((columns["time_ns"] - START_NS) / 1e9, position[:, index])
    return with_columns(take, name, position=position)


def with_session(take, **fields):
    return replace(take, session=replace(take.session, **fields))


def with_skew(take, **skews):
    return replace(take, skews={**take.skews, **skews})


def without_rows(take, name, rows):
    series = take.streams[name]
    keep = np.ones(len(series.columns["time_ns"]), dtype=bool)
    keep[rows] = False
    return with_series(
        take,
        name,
        columns={key: column[keep] for key, column in series.columns.items()},
        measures={key: column[keep] for key, column in series.measures.items()},
        video_frames=series.video_frames and int(keep.sum()),
    )


def rules(preset="standard", **tables):
    return Rules(preset, {name: GateSettings(**table) for name, table in tables.items()})


def complaints(take, given=None):
    gates = judge(take, given or Rules()).gates
    return [(f.name, f.stream, f.effect) for f in gates if f.effect != "none"]


def finding(take, name, stream=None, given=None):
    gates = judge(take, given or Rules()).gates
    (found,) = [f for f in gates if f.name == name and stream in (None, f.stream)]
    return found
