"""The messages that workers publish on their topics. rigd/daemon/topics.py carries them."""

from typing import Literal, NotRequired, TypedDict

from pydantic import JsonValue

from rigd.episode.records import IncidentRecord, RowsRecord


class StreamMessage(TypedDict):
    """Describes a stream. It repeats, for subscribers that have just come."""

    type: Literal["stream"]
    stream: dict[str, JsonValue]  # A `Stream`, which the receiver validates.
    since_ns: int  # When it was opened, or its latency last changed.


class PreviewMessage(TypedDict):
    stream: str
    time_ns: int
    type: Literal["preview"]
    jpeg: bytes


class CornersMessage(TypedDict):
    """The calibration board's corners in one frame."""

    stream: str
    time_ns: int
    type: Literal["corners"]
    corners: list[tuple[int, float, float]]  # Id, x and y.
    size: tuple[int, int]  # The frame's width and height.
    snapshot: NotRequired[bytes]  # The whole frame, as a grey JPEG.


TopicMessage = StreamMessage | RowsRecord | IncidentRecord | PreviewMessage | CornersMessage
