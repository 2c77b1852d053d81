"""Read with Protocol Buffers itself. A lane puts the export before tensorflow_datasets."""

import json
import struct

import cv2
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, message_factory, text_format

from rigd.errors import RigdError
from rigd.export.formats import tfrecord
from tests.export import truth
from tests.export.crafted import craft, depth, exported, frame_times, ref, row_times, segment

MESSAGES = {
    "Bytes": [("value", "REPEATED", "type: TYPE_BYTES")],
    "Floats": [("value", "REPEATED", "type: TYPE_FLOAT")],
    "Integers": [("value", "REPEATED", "type: TYPE_INT64")],
    "Feature": [
        (n.lower(), "OPTIONAL", f'type_name: "{n}"') for n in ("Bytes", "Floats", "Integers")
    ],
    "Entry": [
        ("key", "OPTIONAL", "type: TYPE_STRING"),
        ("value", "OPTIONAL", 'type_name: "Feature"'),
    ],
    "Features": [("feature", "REPEATED", 'type_name: "Entry"')],
    "Example": [("features", "OPTIONAL", 'type_name: "Features"')],
}


def example_class():
    file = descriptor_pb2.FileDescriptorProto(name="example.proto")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field, label, kind) in enumerate(fields, 1):
            text = f'name: "{field}" number: {number} label: LABEL_{label} {kind}'
            text_format.Parse(text, message.field.add())
    return message_factory.GetMessages([file])["Example"]


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def read(path):
    entries = example_class().FromString(path.read_bytes()[12:-4]).features.feature
    return {each.key: list(each.value.ListFields()[0][1].value) for each in entries}


def decoded(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)


def declared(feature, path=()):
    feature = feature.get("sequence", {}).get("feature", feature)
    if "featuresDict" not in feature:
        return {"/".join(path)}
    members = feature["featuresDict"]["features"].items()
    return {leaf for key, member in members for leaf in declared(member, (*path, key))}


def test_a_record_is_framed_and_checksummed(tmp_path):
    tfrecord.write_example(tmp_path / "r", {"n": np.array([-1, 2**62]), "b": [b"", b"x" * 300]})
    data = (tmp_path / "r").read_bytes()
    length, example = struct.pack("<Q", len(data) - 16), data[12:-4]
    assert data == length + masked_crc32c(length) + example + masked_crc32c(example)
    assert read(tmp_path / "r") == {"n": [-1, 2**62], "b": [b"", b"x" * 300]}


def test_steps_have_their_pictures_joints_and_text(store, out):
    text = [segment("subtask", 0.5, 1, "reach")]
    exported(craft(store, depth("wrist", frame_times("wrist")), segments=text), out, "rlds")
    found = read(out / "1.0.0/out-train.tfrecord-00000")
    assert found.keys() == declared(json.loads((out / "1.0.0/features.json").read_text()))
    expected = truth.joints("command", row_times())
    np.testing.assert_allclose(found["steps/action"], expected.ravel(), atol=1e-4)
    for row in range(60):
        picture = decoded(found["steps/observation/image_top"][row])[..., ::-1]
        assert truth.number_in(picture, "top") == row
        counts = decoded(found["steps/observation/depth_wrist_depth"][row])
        np.testing.assert_array_equal(counts, truth.depth(row))
    assert found["steps/subtask"] == [b""] * 15 + [b"reach"] * 15 + [b""] * 30


def test_only_the_true_end_of_a_success_is_rewarded(store, out):
    cut = craft(store, duration_s=3, segments=[segment("stall", 1, 2)])
    exported([cut, ref(craft(store), "validation", outcome="failure")], out, "rlds", cut=["stall"])
    shards = [read(path) for path in sorted(out.glob("1.0.0/*.tfrecord-*"))]
    ends = [
        [sum(s[f"steps/{key}"]) for key in ("is_last", "is_terminal", "reward")] for s in shards
    ]
    assert ends == [[1, 0, 0], [1, 1, 1], [1, 1, 0]]
    splits = json.loads((out / "1.0.0/dataset_info.json").read_text())["splits"]
    assert {s["name"]: s["shardLengths"] for s in splits} == {"train": ["1", "1"], "val": ["1"]}


@pytest.mark.parametrize(("outcome", "is_terminal"), [("failure", 0), ("success", 1)])
def test_a_failure_that_ran_out_of_time_is_not_terminal(store, out, outcome, is_terminal):
    exported(craft(store, duration_s=1, termination="time_limit", outcome=outcome), out, "rlds")
    found = read(out / "1.0.0/out-train.tfrecord-00000")
    assert (found["steps/is_last"][-1], sum(found["steps/is_terminal"])) == (1, is_terminal)


@pytest.mark.parametrize(("edition", "name"), [(2, "val"), (1, "validation")])
def test_the_validation_split_is_val_but_in_an_earlier_export(store, out, edition, name):
    paths = [ref(craft(store, duration_s=1), split) for split in ("train", "validation")]
    exported(paths, out, "rlds", edition=edition)
    splits = json.loads((out / "1.0.0/dataset_info.json").read_text())["splits"]
    assert [each["name"] for each in splits] == ["train", name]
    assert read(out / f"1.0.0/out-{name}.tfrecord-00000")["episode_metadata/episode_id"] == [
        paths[1].id.encode()
    ]


def test_an_episode_that_tensorflow_could_not_parse_is_an_error(store, out, monkeypatch):
    monkeypatch.setattr(tfrecord, "LARGEST_BYTES", 1000)
    with pytest.raises(RigdError, match="--split-at"):
        exported(craft(store), out, "rlds")
