"""The ZeroMQ topics on which workers publish. A topic with no subscriber costs nothing."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgpack
import zmq

from rigd.daemon.child import new_socket, receive_arrived
from rigd.daemon.run_dir import Sockets
from rigd.shift.published import TopicMessage

FEED = "feed"  # Descriptions, rows, tracks and incidents, for the monitor.
JOINTS = "joints"  # Descriptions and rows of joints and signals alone.
PREVIEW = "preview"
CORNERS = "corners "  # Followed by a board's SPEC.

GATHERED = (FEED, JOINTS)  # Waking a subscriber costs more than a message does.
MAX_QUEUED = 5000


def corners(board_spec: str) -> str:
    """The topic of one board's corners. A space ends it, since topics match by prefix."""
    return f"{CORNERS}{board_spec} "


def _socket_of(device: str) -> str:
    return f"device-{device}"


class Publisher:
    def __init__(self, run_dir: Path, device: str) -> None:
        self.topics: set[str] = set()
        self._gathered: defaultdict[str, list[TopicMessage]] = defaultdict(list)
        self._sockets, self._name = Sockets(run_dir), _socket_of(device)
        self._socket = new_socket(zmq.XPUB)
        self._socket.sndhwm = MAX_QUEUED
        self._socket.bind(self._sockets.endpoint(self._name))

    @property
    def is_watched(self) -> bool:
        """Whether somebody subscribes to previews or corners, which should not wait."""
        return not self.topics.issubset(GATHERED)

    def refresh(self) -> None:
        """Learn of new and ended subscriptions, and bind again if the socket was deleted."""
        if self._sockets.is_gone(self._name):
            with suppress(zmq.ZMQError):  # Until the supervisor has made the folder again.
                self._socket.bind(self._sockets.endpoint(self._name))
        for message, *_ in receive_arrived(self._socket):
            topic = message[1:].decode(errors="replace")
            self.topics = self.topics | {topic} if message[:1] == b"\1" else self.topics - {topic}

    def send(self, topic: str, message: TopicMessage) -> None:
        """Publish a message without blocking. A subscriber that is too slow loses messages."""
        if topic in self.topics:
            self._gathered[topic].append(message)
            if topic not in GATHERED:
                self.flush()

    def flush(self) -> None:
        while self._gathered:
            topic, messages = self._gathered.popitem()
            self._socket.send_multipart([topic.encode(), msgpack.packb(messages)])

    def close(self) -> None:
        self._socket.close()
        self._sockets.close()


class Subscriber:
    def __init__(self, run_dir: Path, devices: Iterable[str], *topics: str) -> None:
        self._sockets = Sockets(run_dir)
        self.socket = new_socket(zmq.SUB)
        self.socket.rcvhwm = MAX_QUEUED
        for topic in topics:
            self.socket.subscribe(topic)
        for device in devices:
            self.socket.connect(self._sockets.endpoint(_socket_of(device)))

    def receive(self, wait_s: float = 0) -> list[TopicMessage]:
        self.socket.poll(round(wait_s * 1000))
        return [each for _, body in receive_arrived(self.socket) for each in msgpack.unpackb(body)]

    def close(self) -> None:
        self.socket.close()
        self._sockets.close()
