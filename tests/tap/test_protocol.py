"""The golden messages of docs/tap.md. Their bytes must be understood for ever."""

import json
import re
from pathlib import Path

import msgpack
import zmq

from rigd_drivers.samples import Stamp
from rigd_drivers.tap import messages
from rigd_drivers.tap.receiver import Receiver
from tests.tap.rig import PATIENCE_S, publishing

SPECIFICATION = Path(__file__).resolve().parents[2] / "docs/tap.md"
GOLDEN = {
    kind: bytes.fromhex(text)
    for kind, text in map(
        str.split, Path(__file__).with_name("golden.txt").read_text().splitlines()
    )
}
CLOCK = "9b1c6d0e-5f0a-4c1e-8a52-3d7e2f64b9a1"


def test_the_specification_shows_exactly_the_golden_messages():
    blocks = re.findall(r"```json\n(.*?)```", SPECIFICATION.read_text(), re.DOTALL)
    shown = {message["type"]: message for message in map(json.loads, blocks)}
    assert shown == {kind: msgpack.unpackb(payload) for kind, payload in GOLDEN.items()}


def test_the_daemon_understands_them():
    receiver = Receiver(CLOCK)
    assert receiver.receive(b"peer", GOLDEN["description"], 5_000_000_000) == []
    stream, reading = receiver.receive(b"peer", GOLDEN["sample"], 5_004_000_000)
    assert (stream.name, stream.role, stream.units) == ("left_state", "state", ("rad", "m"))
    assert stream.grippers["gripper"].open == 0.08
    assert list(reading.values) == [0.5, 0.02]
    assert reading.stamp == Stamp(5_004_000_000, 41, None, 5_001_000_000, 0, 5_000_000_000)
    assert receiver.receive(b"peer", GOLDEN["pong"], 8_000_000_000) == []
    assert messages.ping(7_000_000_000) == GOLDEN["ping"]


def test_the_publisher_speaks_them(endpoint):
    script = """
        import time, rigd_tap
        state = rigd_tap.Joints(
            "left_state", role="state", arm="left", names=["elbow", "gripper"], units=["rad", "m"],
            rate_hz=100, grippers={"gripper": {"open": 0.08, "closed": 0.0}},
            loop={"version": "1.4", "max_step_rad": 0.05},
        )
        state.publish([0.5, 0.02])
        time.sleep(600)
    """
    heard = {}
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.setsockopt(zmq.RCVTIMEO, PATIENCE_S * 1000)
        router.setsockopt(zmq.LINGER, 0)
        router.bind(endpoint)
        with publishing(endpoint, script):
            while len(heard) < 3:
                peer, payload = router.recv_multipart()
                message = msgpack.unpackb(payload)
                heard[message["type"]] = {k: v for k, v in message.items() if v is not None}
                if message["type"] == "description":
                    router.send_multipart([peer, b"\xc1 is never msgpack"])
                    router.send_multipart([peer, GOLDEN["ping"]])
    varying = {"run", "clock", "publisher", "seq", "before_ns", "after_ns", "pong_ns"}
    for kind, message in heard.items():
        golden = msgpack.unpackb(GOLDEN[kind])
        assert {key: type(message[key]) for key in message} == {k: type(golden[k]) for k in golden}
        assert all(message[key] == golden[key] for key in golden.keys() - varying)
