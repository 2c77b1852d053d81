"""Bridges ROS 1 or ROS 2 joint topics to rigd. Copy it with rigd_tap.py.

    python3 rigd_ros.py bridge.yaml

It only subscribes. docs/teleop-loops.md describes the file.
"""

from __future__ import annotations

import argparse
import contextlib
import difflib
import functools
import importlib
import importlib.util
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Callable, NamedTuple

import yaml

import rigd_tap

NODE_NAME = "rigd_bridge"
QUEUE_DEPTH = 200
MAX_AGE_NS = 5_000_000_000
MAX_LEAD_NS = 5_000_000  # A synchronised machine's stamp may be this far in our future.
PATIENCE_MESSAGES = 500
GATHER_S = 0.01  # The messages of one turn of a loop come within this.
MAX_HOLD_NS = 500_000_000  # Of a measured joint's value, while the other joints' still come.
MAX_FILE_BYTES = 256 << 10
REQUIRED_KEYS = ("role", "arm", "names", "topics")
OPTIONAL_KEYS = ("units", "rate_hz", "convention", "grippers", "limits", "loop", "stamp")

_log = logging.getLogger("rigd_tap")


class BridgeError(Exception):
    """A fault in the bridge's file or topics. The message names the cause and the fix."""


class Subscription(NamedTuple):
    topic: str
    message_type: Any
    callback: Callable[[Any], None]


class Stream:
    """Publishes a row for each whole message, or for each turn of a loop that sends parts."""

    def __init__(self, name: str, table: Mapping[str, Any]) -> None:
        if table.get("stamp", "header") not in ("header", "arrival"):
            raise ValueError("`stamp` must be header or arrival.")
        details = {key: value for key, value in table.items() if key not in ("topics", "stamp")}
        self._joints = rigd_tap.Joints(name, **{"units": "rad", **details})
        self._name, self._names = name, list(table["names"])
        self._trusts_header = table.get("stamp") != "arrival"
        self._comes_in_parts = len(table["topics"]) > 1
        self._is_measured = table["role"] != "command"  # A command stands until the next one.
        self._latest: dict[str, float] = {}
        self._heard_ns: dict[str, int] = {}
        self._turn: set[str] = set()  # The joints with news that no row has yet.
        self._timer: threading.Timer | None = None
        self._incomplete = 0
        self._warned: set[str] = set()
        self._lock = threading.Lock()  # ROS 1 calls from a thread for each connection.

    def on_message(self, topic: str, order: Sequence[str], message: Any) -> None:
        with self._lock:
            now_ns, wall_ns = time.monotonic_ns(), time.time_ns()
            try:
                columns = _columns(message, order)
                news = {k: v for k, v in columns["position"].items() if k in self._names}
                self._comes_in_parts |= 0 < len(news) < len(self._names)
                if news and self._comes_in_parts:
                    self._gather(news, now_ns)
                elif news:
                    self._latest = news
                    self._heard_ns = dict.fromkeys(news, now_ns)
                    self._publish_whole(columns, _header_ns(message), now_ns, wall_ns)
                self._require_all_joints()
            except BridgeError as error:
                self._warn(f"{self._name} is not published from {topic}: {error}")

    def _publish_whole(
        self, columns: dict[str, dict[str, float]], header_ns: int, now_ns: int, wall_ns: int
    ) -> None:
        age_ns = _age_ns(header_ns, wall_ns) if self._trusts_header and header_ns else 0
        self._joints.publish(
            columns["position"],
            velocity=columns.get("velocity"),
            effort=columns.get("effort"),
            after_ns=now_ns - age_ns,
            device_ns=header_ns or None,
        )

    def _gather(self, news: dict[str, float], now_ns: int) -> None:
        """Collects one row from parts, until every joint has a value, one has two, or GATHER_S."""
        if self._turn & news.keys():
            self._end_turn()
        self._latest.update(news)
        self._heard_ns.update(dict.fromkeys(news, now_ns))
        is_first = not self._turn
        self._turn.update(news)
        if len(self._turn) == len(self._names):
            self._end_turn()
        elif is_first:
            self._timer = threading.Timer(GATHER_S, self._on_time_out, [self._turn])
            self._timer.daemon = True
            self._timer.start()

    def _on_time_out(self, turn: set[str]) -> None:
        with self._lock:
            if turn is self._turn:
                self._end_turn()

    def _end_turn(self) -> None:
        """Publishes the row, timed by arrival: several topics' stamps need not come in order."""
        self._turn = set()
        if self._timer:
            self._timer.cancel()
        last_ns = max(self._heard_ns.values())
        stale = [name for name, ns in self._heard_ns.items() if last_ns - ns > MAX_HOLD_NS]
        if stale and self._is_measured:
            self._warn(f"{self._name} is not published while {', '.join(stale)} gets no messages.")
        elif len(self._latest) == len(self._names):
            self._joints.publish(self._latest, after_ns=last_ns)

    def _require_all_joints(self) -> None:
        if missing := [name for name in self._names if name not in self._latest]:
            self._incomplete += 1
            if self._incomplete >= PATIENCE_MESSAGES:
                raise BridgeError(f"no message has had {', '.join(missing)}. Correct `names`.")

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            _log.warning("%s", text)


def _columns(message: Any, order: Sequence[str]) -> dict[str, dict[str, float]]:
    """Values by joint name. `order` names the values of a message that does not name them."""
    if hasattr(message, "points"):  # JointTrajectory: the command is where it ends.
        names = message.joint_names if message.points else ()
        rows = {"position": message.points[-1].positions if message.points else ()}
    elif hasattr(message, "position") and hasattr(message, "effort"):  # JointState
        names = message.name or order
        rows = {key: getattr(message, key) for key in ("position", "velocity", "effort")}
    else:  # Interbotix's commands have `cmd`, and those of std_msgs have `data`.
        values = getattr(message, "cmd", getattr(message, "data", None))
        if isinstance(values, float):
            names, values = [message.name] if hasattr(message, "name") else order, [values]
        elif values is None or isinstance(values, (str, bytes, int)):
            raise BridgeError("the bridge does not know this type. Use rigd_tap in your node.")
        else:
            names = order
        rows = {"position": values}
    if len(rows["position"]) != len(names):
        raise BridgeError(
            f"it has {len(rows['position'])} positions for {len(names)} names. "
            "List them in order, in the topic's own `names`."
        )
    return {key: dict(zip(names, row)) for key, row in rows.items() if len(row) == len(names)}


def _header_ns(message: Any) -> int:
    """A message's stamp, or zero. A trajectory's says when to start, so it does not count."""
    if not hasattr(message, "header") or hasattr(message, "points"):
        return 0
    stamp = message.header.stamp
    return int(stamp.to_nsec() if hasattr(stamp, "to_nsec") else stamp.sec * 10**9 + stamp.nanosec)


def _age_ns(header_ns: int, wall_ns: int) -> int:
    if not -MAX_LEAD_NS <= wall_ns - header_ns <= MAX_AGE_NS:
        raise BridgeError(
            "its stamps are far from this machine's time. "
            "Run the bridge on the machine that stamps them, or set `stamp: arrival`."
        )
    return max(0, wall_ns - header_ns)


class _Loader(yaml.SafeLoader):
    """A YAML loader that refuses two equal keys, as when a copied stream is not renamed."""

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} has a key that is no name.")
            if key.value in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats `{key.value}`.")
            seen.add(key.value)
        return node

    def construct_document(self, node: Any) -> Any:
        """Refuses a document whose aliases of aliases would fill the memory."""
        left, pending = MAX_FILE_BYTES, [node]
        while pending and left >= 0:
            inner = pending.pop()
            parts = inner if isinstance(inner, tuple) else inner.value
            left -= len(parts)
            pending += [] if isinstance(parts, str) else parts
        if left < 0:
            raise yaml.YAMLError(f"its aliases expand to over {MAX_FILE_BYTES >> 10} KiB.")
        return super().construct_document(node)


def load(path: Path) -> list[Subscription]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES or not path.is_file():
            raise BridgeError(f"{path} is not a file of at most {MAX_FILE_BYTES >> 10} KiB.")
        tables = yaml.load(path.read_bytes(), _Loader)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise BridgeError(f"Cannot read {path}: {error}") from None
    if not isinstance(tables, dict) or not tables:
        raise BridgeError(f"{path} must map each stream's name to its settings.")
    subscriptions = []
    for name, table in tables.items():
        try:
            subscriptions += _subscriptions(name, table)
        except (TypeError, ValueError) as error:
            raise BridgeError(f"{path}, in '{name}': {error}") from None
    return subscriptions


def _subscriptions(name: str, table: Any) -> list[Subscription]:
    _check_keys(table, REQUIRED_KEYS, OPTIONAL_KEYS)
    if not isinstance(table["topics"], list) or not table["topics"]:
        raise ValueError("`topics` must be a list, such as [{topic: /joint_states}].")
    stream, subscriptions = Stream(name, table), []
    for source in table["topics"]:
        _check_keys(source, ("topic",), ("type", "names"))
        if not re.fullmatch(r"(~?/)?[A-Za-z_]\w*(/\w+)*", str(source["topic"]), re.ASCII):
            raise ValueError(f"{source['topic']!r} is not a topic's name, such as /joint_states.")
        order = source.get("names", table["names"])
        callback = functools.partial(stream.on_message, source["topic"], order)
        message_type = _message_type(str(source.get("type", "sensor_msgs/JointState")))
        subscriptions.append(Subscription(str(source["topic"]), message_type, callback))
    return subscriptions


def _check_keys(table: Any, required: Sequence[str], optional: Sequence[str]) -> None:
    valid = [*required, *optional]
    if not isinstance(table, dict):
        raise ValueError(f"expected a mapping with {', '.join(required)}, not {table!r}.")
    for key in table:
        if key not in valid:
            nearest = difflib.get_close_matches(str(key).lower(), valid, n=1) or valid
            raise ValueError(f"`{key}` is unknown. Use {', '.join(nearest)}.")
    for key in required:
        if table.get(key) is None:
            raise ValueError(f"`{key}` is missing.")
    names = table.get("names", [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("`names` must be a list of text. Put numbers in quotes.")


def _message_type(name: str) -> Any:
    package, kind = name.split("/")[0], name.split("/")[-1]
    try:
        return getattr(importlib.import_module(f"{package}.msg"), kind)
    except (ImportError, AttributeError):
        raise ValueError(
            f"the type {name} is not installed. Check its spelling, and source your workspace."
        ) from None


def _spin_ros1(subscriptions: Sequence[Subscription]) -> None:
    rospy = importlib.import_module("rospy")
    rospy.init_node(NODE_NAME, anonymous=True)
    for topic, message_type, callback in subscriptions:
        rospy.Subscriber(topic, message_type, callback, tcp_nodelay=True)
    rospy.spin()


def _spin_ros2(subscriptions: Sequence[Subscription]) -> None:
    rclpy, qos = importlib.import_module("rclpy"), importlib.import_module("rclpy.qos")
    shutdown = importlib.import_module("rclpy.executors").ExternalShutdownException
    rclpy.init()
    node = rclpy.create_node(NODE_NAME)
    # A best-effort reader matches every publisher, and can never hold one up.
    profile = qos.QoSProfile(depth=QUEUE_DEPTH, reliability=qos.ReliabilityPolicy.BEST_EFFORT)
    for topic, message_type, callback in subscriptions:
        node.create_subscription(message_type, topic, callback, profile)
    with contextlib.suppress(KeyboardInterrupt, shutdown):
        rclpy.spin(node)


def _choose_ros() -> Callable[[Sequence[Subscription]], None]:
    if os.environ.get("ROS_VERSION") != "1" and importlib.util.find_spec("rclpy"):
        return _spin_ros2
    if importlib.util.find_spec("rospy"):
        return _spin_ros1
    raise BridgeError("This Python has neither rclpy nor rospy. Source ROS's setup.bash first.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Bridge ROS joint topics to rigd.")
    parser.add_argument("file", type=Path, help="the streams and their topics, in YAML")
    arguments, _ = parser.parse_known_args()  # Launch files add arguments of their own.
    _log.addHandler(logging.StreamHandler())  # rospy sends the root logger to a file.
    try:
        _choose_ros()(load(arguments.file))
    except BridgeError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
