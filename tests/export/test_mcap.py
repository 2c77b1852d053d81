"""Read with the `mcap` package, from the schemas in the file."""

import json
from collections import defaultdict
from datetime import UTC, datetime

import av
import numpy as np
import pytest
from mcap.reader import NonSeekingReader, make_reader
from mcap_protobuf.decoder import DecoderFactory

from tests.export import truth
from tests.export.crafted import camera, craft, depth, exported, frame_times, segment, signal

STARTED_AT = datetime(2026, 3, 2, 9, tzinfo=UTC)
START_NS = int(STARTED_AT.timestamp()) * 10**9
QUARTER_TURN = [[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
CALIBRATION = {
    "world": "board",
    "cameras": {
        "top": {
            "size": [96, 64],
            "matrix": [[90, 0, 48], [0, 91, 32], [0, 0, 1]],
            "distortion": [0.1, -0.2, 0, 0],
            "world_from_camera": QUARTER_TURN,
        }
    },
}


def read(out, episode=0):
    """By topic, each message with its seconds from the start."""
    topics = defaultdict(list)
    with (out / f"episode_{episode:06d}.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for schema, channel, message, content in reader.iter_decoded_messages():
            assert schema.name.startswith("foxglove.")
            topics[channel.topic].append(((message.log_time - START_NS) / 1e9, content))
    return topics


def times(messages):
    return [at_s for at_s, _ in messages]


def numbers(messages, name):
    """With no help from a container, as Foxglove decodes them."""
    decoder = av.CodecContext.create({"h265": "hevc"}.get(messages[0][1].format, "h264"), "r")
    packets = [*(av.Packet(content.data) for _, content in messages), None]
    frames = [frame for packet in packets for frame in decoder.decode(packet)]
    return [truth.number_in(frame.to_ndarray(format="rgb24"), name) for frame in frames]


def test_every_stream_keeps_its_own_rate_and_values(store, out):
    wrist_s = np.delete(frame_times("wrist", rate_hz=60), 30)
    streams = camera("wrist", wrist_s, 60, "libx265"), signal("force", [0.5], [[1, 2]])
    exported(craft(store, *streams, depth("wrist", wrist_s), started_at=STARTED_AT), out, "mcap")
    topics = read(out)
    np.testing.assert_allclose(times(topics["/cameras/wrist/video"]), wrist_s, atol=1e-9)
    assert numbers(topics["/cameras/wrist/video"], "wrist") == list(range(119))
    assert numbers(topics["/cameras/top/video"], "top") == list(range(60))
    for role in truth.LEADS_S:
        messages = topics[f"/joints/main_{role}"]
        assert len(messages) == 200
        assert tuple(joint.name for joint in messages[0][1].joints) == truth.NAMES
        positions = [[joint.position for joint in content.joints] for _, content in messages]
        np.testing.assert_allclose(positions, truth.joints(role, times(messages)), atol=1e-8)
    image = topics["/depth/wrist_depth/image"][7][1]
    assert (image.encoding, image.step, image.data) == ("16UC1", 192, truth.depth(7).tobytes())
    assert [joint.position for joint in topics["/signals/force"][0][1].joints] == [1, 2]


def test_the_calibration_and_the_task_go_along(store, out):
    exported(craft(store, calibration=CALIBRATION, started_at=STARTED_AT), out, "mcap")
    topics = read(out)
    lens, pose = topics["/cameras/top/calibration"][0][1], topics["/tf"][0][1]
    assert (lens.distortion_model, lens.D, lens.K[4]) == ("plumb_bob", [0.1, -0.2, 0, 0, 0], 91)
    assert (pose.parent_frame_id, pose.child_frame_id, pose.translation.y) == ("world", "top", 2)
    assert (pose.rotation.z, pose.rotation.w) == pytest.approx((0.5**0.5, 0.5**0.5))
    with (out / "episode_000000.mcap").open("rb") as file:
        reader = make_reader(file)
        assert next(reader.iter_metadata()).metadata["task"] == "stack the cups"
        attached = {each.name: json.loads(each.data) for each in reader.iter_attachments()}
        channels = {each.topic: each for each in reader.get_summary().channels.values()}
    assert attached["calibration.json"]["cameras"]["top"]["world_from_camera"] == QUARTER_TURN
    assert json.loads(channels["/joints/main_state"].metadata["units"]) == ["rad", "rad", "m"]


def test_a_piece_begins_with_a_picture_that_decodes_and_has_its_text(store, out):
    text = [segment("subtask", 0.7, 2, "pour")]
    exported(craft(store, segments=text, started_at=STARTED_AT), out, "mcap", split_at=["subtask"])
    topics = read(out, 1)
    assert numbers(topics["/cameras/top/video"], "top") == list(range(21, 60))
    assert (0.7, "subtask", "pour") in [(s, c.name, c.message) for s, c in topics["/segments"]]


def test_with_arrival_the_log_is_in_the_order_of_arrival_and_stamps_stay_true(store, out):
    exported(craft(store, started_at=STARTED_AT), out, "mcap", align="arrival")
    at_s, content = read(out)["/cameras/top/video"][0]
    assert (at_s, content.timestamp.ToNanoseconds() - START_NS) == (0.084, 4_000_000)
    with (out / "episode_000000.mcap").open("rb") as file:
        logged = [
            m.log_time for *_, m in NonSeekingReader(file).iter_messages(log_time_order=False)
        ]
    assert logged == sorted(logged)
