"""The interface to a recorded camera's pictures, and the parts that video files share."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, Protocol, runtime_checkable

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

Form = Literal["grey", "rgb", "depth"]

LUMA_FIRST = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}
AV_FORMATS = {"grey": "gray", "rgb": "rgb24", "depth": "gray16le"}
PROBED_PACKETS = 10


@runtime_checkable
class FrameSource(Protocol):
    """One stream's pictures. Frame i belongs to row i of its `Series`."""

    def frames(self, form: Form) -> Iterator[NDArray[Any]]:
        """Decode the pictures in order, one at a time."""

    def is_inter_coded(self) -> bool:
        """Whether pictures are stored as changes to others, which the skew estimator allows for."""


def has_inter_frames(container: InputContainer) -> bool:
    """Whether a video codes pictures as changes to others."""
    packets = islice(container.demux(video=0), PROBED_PACKETS)
    return any(packet.size and not packet.is_keyframe for packet in packets)


def pixels(frame: av.VideoFrame, form: Form) -> NDArray[Any]:
    """A decoded frame as an array. Grey is the luma plane as it is, which needs no conversion."""
    if form == "grey" and frame.format.name in LUMA_FIRST:
        plane: Any = frame.planes[0]
        rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
        return np.asarray(rows[: frame.height, : frame.width])
    return frame.to_ndarray(format=AV_FORMATS[form])
