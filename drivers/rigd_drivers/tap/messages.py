"""The tap's messages, checked before anything trusts them."""

import json
from typing import Annotated, Any, Literal, TypedDict

import msgpack
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from rigd_drivers.streams import (
    MAX_CHANNELS,
    STREAM,
    JointStream,
    Name,
    SignalStream,
    check_channels,
)

VERSION = 1
MAX_MESSAGE_BYTES = 64 * 1024
MAX_QUOTED_CHARACTERS = 200

# Half of int64's range, so that a sum with a clock's offset still fits.
Count = Annotated[int, Field(ge=0, lt=2**62)]
Label = Annotated[str, StringConstraints(min_length=1, max_length=128)]
Row = Annotated[list[float], Field(max_length=MAX_CHANNELS)]

_DESCRIBED_KEYS = (
    *("kind", "names", "units", "role", "arm", "rate_hz", "hardware", "loop"),
    *("convention", "grippers", "limits", "frame", "rotation"),
)


class BadMessage(Exception):
    def __init__(self, reason: str, counter: str = "malformed") -> None:
        super().__init__(printable(reason))
        self.counter = counter


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="ignore")


class SampleMessage(_Message):
    type: Literal["sample"]
    stream: Name
    run: Label
    seq: Count
    before_ns: Count
    after_ns: Count
    device_ns: Count | None = None
    values: Row
    velocity: Row | None = None
    effort: Row | None = None


class DescriptionMessage(_Message):
    type: Literal["description"]
    stream: Name
    run: Label
    clock: Label
    publisher: Label = "an unnamed process"
    problem: str | None = None
    described: JointStream | SignalStream


class PongMessage(_Message):
    type: Literal["pong"]
    clock: Label
    ping_ns: Count
    pong_ns: Count


Message = SampleMessage | DescriptionMessage | PongMessage
_MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


class PingMessage(TypedDict):
    v: int
    type: Literal["ping"]
    ping_ns: int


def ping(now_ns: int) -> bytes:
    packed: bytes = msgpack.packb(PingMessage(v=VERSION, type="ping", ping_ns=now_ns))
    return packed


def parse(payload: bytes) -> Message:
    """Decodes and checks a message. Raises BadMessage, and nothing else."""
    fields = _unpack(payload)
    try:
        if fields.get("type") == "description":
            fields["described"] = _described(fields)
        return _MESSAGE.validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][1:])) or "type"
        raise BadMessage(f"{_subject(fields)}, '{key}': {first['msg']}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise BadMessage(f"{_subject(fields)}, {error}") from None


def printable(text: str) -> str:
    """A stranger's text, made fit for one line of a log or a terminal."""
    return "".join(c if c.isprintable() else "?" for c in text[:MAX_QUOTED_CHARACTERS])


def _unpack(payload: bytes) -> dict[str, Any]:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise BadMessage(f"it has {len(payload)} bytes, over {MAX_MESSAGE_BYTES}", "oversized")
    try:
        fields = msgpack.unpackb(payload)
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        raise BadMessage("it is not msgpack with text keys") from None
    if not isinstance(fields, dict):
        raise BadMessage("it is not a msgpack map")
    if fields.get("v") != VERSION:
        raise BadMessage(f"its 'v' is not {VERSION}, the version of the tap that this rigd speaks")
    return fields


def _subject(fields: dict[str, Any]) -> str:
    stream = fields.get("stream")
    return f"for '{stream[:64]}'" if isinstance(stream, str) else "for no stream"


def _described(fields: dict[str, Any]) -> JointStream | SignalStream:
    given = {key: fields[key] for key in _DESCRIBED_KEYS if fields.get(key) is not None}
    if given.get("kind") not in ("joints", "signal"):
        raise ValueError("'kind' must be 'joints' or 'signal'")
    # Descriptions are stored as JSON, which has no infinity, so an open clamp becomes text.
    given = json.loads(json.dumps(given), parse_constant=str)
    stream = STREAM.validate_python(
        {**given, "name": fields.get("stream"), "clock_source": "driver", "seq_source": "driver"}
    )
    assert isinstance(stream, JointStream | SignalStream)
    check_channels(stream)
    return stream
