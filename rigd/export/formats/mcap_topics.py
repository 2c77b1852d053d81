"""An episode's streams as Foxglove's messages."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from foxglove_schemas_protobuf.CameraCalibration_pb2 import CameraCalibration
from foxglove_schemas_protobuf.CompressedVideo_pb2 import CompressedVideo
from foxglove_schemas_protobuf.FrameTransform_pb2 import FrameTransform
from foxglove_schemas_protobuf.JointStates_pb2 import JointStates
from foxglove_schemas_protobuf.Log_pb2 import Log
from foxglove_schemas_protobuf.RawImage_pb2 import RawImage
from scipy.spatial.transform import Rotation

from rigd.episode.learned_geometry import LearnedGeometry
from rigd.export.clip import Clip
from rigd.export.timeline import times_of
from rigd.export.units import conversion, joint_format_of
from rigd.export.vectors import Channel, native_vectors
from rigd_calib.model import Camera
from rigd_drivers.streams import CameraStream, DepthStream, Intrinsics, JointStream, Matrix

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
VIDEO_FORMATS = {"h264": "h264", "hevc": "h265"}
PLUMB_BOB_TERMS, RATIONAL_TERMS, FISHEYE_TERMS = 5, 8, 4


@dataclass(frozen=True)
class Message:
    aligned_ns: int
    time_ns: int
    seq: int
    content: Any


@dataclass(frozen=True)
class Topic:
    name: str
    kind: Any
    messages: Iterable[Message]
    metadata: dict[str, str] = field(default_factory=dict)


def wall_ns(clip: Clip, time_ns: int) -> int:
    """A station time as Unix time, by one offset for the whole episode, which keeps the order."""
    meta = clip.episode.recorded
    return (meta.started_at - EPOCH) // timedelta(microseconds=1) * 1000 + time_ns - meta.start_ns


def topics(clip: Clip) -> Iterator[Topic]:
    for name in clip.settings.shape.cameras:
        yield Topic(
            f"/cameras/{name}/video", CompressedVideo, _stamped(clip, name, _video(clip, name))
        )
    for name in clip.settings.shape.depth:
        yield Topic(f"/depth/{name}/image", RawImage, _stamped(clip, name, _depth(clip, name)))
    for name, channels in native_vectors(clip.episode).items():
        stream = clip.episode.recorded.streams[name]
        about = {key: getattr(stream, key, None) or "" for key in ("role", "arm")}
        about["units"] = json.dumps([each.element.unit for each in channels])
        about["conventions"] = json.dumps([each.element.convention for each in channels])
        topic = f"/{'joints' if stream.kind == 'joints' else 'signals'}/{name}"
        yield Topic(topic, JointStates, _stamped(clip, name, _joints(clip, name, channels)), about)
    for name in clip.episode.streams("camera", "depth"):
        if lens := _lens(clip, name):
            group = "cameras" if name in clip.settings.shape.cameras else "depth"
            yield Topic(f"/{group}/{name}/calibration", CameraCalibration, [_at(clip, 0, lens)])
    yield Topic("/tf", FrameTransform, [_at(clip, 0, each) for each in _transforms(clip)])
    for name, learned in clip.learned_geometry.items():
        yield from _learned_topics(clip, name, learned)
    texts = [(0.0, "task", clip.piece.task), *((s.start_s, s.kind, s.text) for s in clip.segments)]
    logs = [
        _at(clip, at_s, Log(level=Log.INFO, name=kind, message=text)) for at_s, kind, text in texts
    ]
    yield Topic("/segments", Log, logs)


def _learned_topics(clip: Clip, name: str, learned: LearnedGeometry) -> Iterator[Topic]:
    """A camera's learned lens and pose, on topics that no board's calibration shares."""

    def topic(part: str, message: Any, errors: dict[str, float | None]) -> Topic:
        about = {"source": learned.source} | {key: json.dumps(errors[key]) for key in errors}
        return Topic(f"/learned/{name}/{part}", type(message), [_at(clip, 0, message)], about)

    if lens := _calibration(name, learned.size, learned):
        yield topic("calibration", lens, {"focal_error_px": learned.focal_error_px})
    if not learned.arms:
        return
    # A frame has one parent: the arm that carries the camera, or else the one that places it best.
    arm, pose = min(
        learned.arms.items(),
        key=lambda each: (each[1].base_from_camera is not None, each[1].error_mm or math.inf),
    )
    mounts = {
        "base": pose.base_from_camera,
        "flange": pose.flange_from_camera,
        pose.link: pose.link_from_camera,
    }
    for mount, mount_from_camera in mounts.items():
        if mount_from_camera:
            errors = {"error_mm": pose.error_mm, "error_deg": pose.error_deg}
            yield topic("tf", _transform(f"{arm}_{mount}", name, mount_from_camera), errors)


def _at(clip: Clip, since_s: float, content: Any) -> Message:
    time_ns = clip.piece.start_ns + round(since_s * 1e9)
    content.timestamp.FromNanoseconds(wall_ns(clip, time_ns))
    return Message(time_ns, time_ns, 0, content)


def _stamped(clip: Clip, name: str, contents: Iterable[Any]) -> Iterator[Message]:
    series, rows = clip.episode.recording.streams[name], clip.frames(name)
    aligned = times_of(series, clip.episode.options.align)
    stamps = np.stack([aligned, series.columns["time_ns"], series.columns["seq"]], 1)[rows].tolist()
    for (aligned_ns, time_ns, seq), content in zip(stamps, contents, strict=True):
        content.timestamp.FromNanoseconds(wall_ns(clip, time_ns))
        yield Message(aligned_ns, time_ns, seq, content)


def _video(clip: Clip, name: str) -> Iterator[CompressedVideo]:
    video = clip.video(name)
    for data, _ in video.packets(video.stored.camera.rate_hz):
        yield CompressedVideo(frame_id=name, data=data, format=VIDEO_FORMATS[video.codec])


def _depth(clip: Clip, name: str) -> Iterator[RawImage]:
    """The depth pictures. As in ROS, integers are millimetres and floats are metres."""
    depth = clip.settings.shape.depth[name]
    for counts in clip.pictures(name):
        values = counts if depth.in_millimetres else depth.metres(counts)
        yield RawImage(
            frame_id=name,
            width=depth.width,
            height=depth.height,
            encoding="16UC1" if depth.in_millimetres else "32FC1",
            step=values[0].nbytes,
            data=values.tobytes(),
        )


def _joints(clip: Clip, name: str, channels: list[Channel]) -> Iterator[JointStates]:
    series = clip.episode.recording.streams[name]
    columns = {"position": np.stack([each.values for each in channels], axis=1)}
    if "effort" in series.columns:
        columns["effort"] = series.columns["effort"]
    if "velocity" in series.columns and isinstance(stream := series.stream, JointStream):
        scheme = joint_format_of(clip.episode).scheme
        scales = [conversion(stream, joint, scheme).scale for joint in stream.names]
        columns["velocity"] = series.columns["velocity"] * scales
    names = [each.element.name for each in channels]
    for row in np.stack(list(columns.values()), axis=2)[clip.frames(name)]:
        states = JointStates()
        for joint, values in zip(names, row.tolist(), strict=True):
            states.joints.add(name=joint, **dict(zip(columns, values, strict=True)))
        yield states


def _lens(clip: Clip, name: str) -> CameraCalibration | None:
    """The station's calibration, or else the maker's."""
    stream = clip.episode.recorded.streams[name]
    assert isinstance(stream, CameraStream | DepthStream)
    solved = clip.calibration.cameras.get(name) if clip.calibration else None
    lens = solved if solved and solved.size == (stream.width, stream.height) else stream.intrinsics
    return _calibration(name, (stream.width, stream.height), lens) if lens else None


def _calibration(
    name: str, size: tuple[int, int], lens: Camera | Intrinsics | LearnedGeometry
) -> CameraCalibration | None:
    """A lens as a message. Foxglove has no model beyond eight terms."""
    if any(lens.distortion[RATIONAL_TERMS:]):
        return None
    if lens.model == "fisheye":
        model, terms = "kannala_brandt", FISHEYE_TERMS
    elif len(lens.distortion) <= PLUMB_BOB_TERMS:
        model, terms = "plumb_bob", PLUMB_BOB_TERMS
    else:
        model, terms = "rational_polynomial", RATIONAL_TERMS
    return CameraCalibration(
        frame_id=name,
        width=size[0],
        height=size[1],
        distortion_model=model,
        D=[*lens.distortion, *[0] * terms][:terms],
        K=np.ravel(lens.matrix),
        R=np.eye(3).ravel(),
        P=np.pad(lens.matrix, ((0, 0), (0, 1))).ravel(),
    )


def _transforms(clip: Clip) -> Iterator[FrameTransform]:
    """The transforms that never change."""
    for name, series in clip.episode.streams("depth").items():
        if isinstance(stream := series.stream, DepthStream) and stream.camera_from_depth:
            yield _transform(stream.camera, name, stream.camera_from_depth)
    if not clip.calibration:
        return
    for name, arm in clip.calibration.arms.items():
        yield _transform("world", f"{name}_base", arm.world_from_base)
    for name, camera in clip.calibration.cameras.items():
        if camera.world_from_camera:
            yield _transform("world", name, camera.world_from_camera)
        elif camera.flange_from_camera:
            yield _transform(f"{camera.arm}_flange", name, camera.flange_from_camera)


def _transform(parent: str, child: str, parent_from_child: Matrix) -> FrameTransform:
    matrix, transform = np.array(parent_from_child), FrameTransform()
    transform.parent_frame_id, transform.child_frame_id = parent, child
    shift, turn = transform.translation, transform.rotation
    shift.x, shift.y, shift.z = matrix[:3, 3]
    turn.x, turn.y, turn.z, turn.w = Rotation.from_matrix(matrix[:3, :3]).as_quat()
    return transform
