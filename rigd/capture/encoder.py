"""Video encoding with no B-frames, so that any prefix of the packets is a whole video."""

from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

from rigd.capture.pixels import Picture
from rigd.config.sections import Encoder, VideoSettings
from rigd.episode import depth
from rigd.episode.records import Packet
from rigd.episode.video import nominal_rate
from rigd.errors import RigdError
from rigd_drivers.streams import CameraStream

BT601 = 6  # FFmpeg's AVCOL_SPC_SMPTE170M.


@dataclass(frozen=True)
class _Recipe:
    codec: str
    quality_option: str
    options: dict[str, str]


_SOFTWARE = {"preset": "ultrafast", "tune": "zerolatency"}
# A fixed quantiser spares x264 its look at each frame's complexity. The rest was tuned for error
# in RGB, which a policy sees, where x264's own defaults favour brightness, as eyes do.
_X264 = {"x264-params": "deblock=1:chroma-qp-offset=-5:ipratio=1:deadzone-intra=16"}
_NVENC = {"preset": "p1", "tune": "ull", "zerolatency": "1", "delay": "0"}
_RECIPES: dict[Encoder, _Recipe] = {
    "libx264": _Recipe("h264", "qp", _SOFTWARE | _X264),
    "libx265": _Recipe(
        "hevc", "crf", _SOFTWARE | {"x265-params": "log-level=error:pools=none:open-gop=0"}
    ),
    "h264_nvenc": _Recipe("h264", "cq", _NVENC),
    "hevc_nvenc": _Recipe("hevc", "cq", _NVENC),
}


class VideoEncoder:
    def __init__(self, camera: CameraStream, settings: VideoSettings) -> None:
        recipe = _RECIPES[settings.encoder]
        self.codec = recipe.codec
        self._count = 0
        try:
            context = av.CodecContext.create(settings.encoder, "w")
            assert isinstance(context, av.VideoCodecContext)
            context.width, context.height, context.pix_fmt = camera.width, camera.height, "yuv420p"
            context.framerate = nominal_rate(camera)
            context.time_base = 1 / nominal_rate(camera)
            context.gop_size, context.max_b_frames = settings.keyframe_interval, 0
            context.colorspace, context.color_range = BT601, ColorRange.MPEG
            context.thread_count = 1
            context.options = recipe.options | {recipe.quality_option: str(settings.quality)}
            context.open()
        except (av.FFmpegError, ValueError) as error:
            raise RigdError(
                f"The encoder {settings.encoder} does not open on this machine ({error}). "
                'Set `encoder = "libx264"` under [video].'
            ) from error
        self._context = context

    def encode(self, i420: Picture) -> list[Packet]:
        frame = av.VideoFrame.from_numpy_buffer(i420, format="yuv420p")
        frame.pts, self._count = self._count, self._count + 1
        return [(bytes(packet), packet.is_keyframe) for packet in self._context.encode(frame)]


class DepthEncoder:
    codec = depth.CODEC

    def encode(self, pixels: NDArray[np.uint16]) -> list[Packet]:
        return [(depth.encode_depth(pixels), True)]
