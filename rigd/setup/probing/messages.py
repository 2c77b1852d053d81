"""The messages between a probe and the process of each device."""

from typing import Literal, TypedDict

from rigd.daemon.child import FrozenStation
from rigd.episode.records import RowsRecord, StreamRecord


class Request(FrozenStation):
    """The child's one line of input, as JSON."""

    name: str  # Of its device.
    run_dir: str


class StartedMessage(TypedDict):
    type: Literal["started"]


class ProblemMessage(TypedDict):
    """The device cannot be used."""

    type: Literal["problem"]
    message: str


class TroubleMessage(TypedDict):
    type: Literal["trouble"]
    counter: str
    message: str


class SnapshotMessage(TypedDict):
    type: Literal["snapshot"]
    stream: str
    jpeg: bytes


class EncodedMessage(TypedDict):
    """The size of one more encoded picture."""

    type: Literal["coded"]
    bytes: int


# The child's output, as msgpack.
Message = (
    StartedMessage
    | ProblemMessage
    | TroubleMessage
    | SnapshotMessage
    | EncodedMessage
    | StreamRecord
    | RowsRecord
)
