import av
import cv2
import numpy as np
import pytest

from rigd.capture.encoder import VideoEncoder
from rigd.capture.pixels import to_i420
from rigd.config.sections import VideoSettings
from rigd.episode.video import mux
from rigd.errors import RigdError
from rigd_drivers.samples import Frame, Stamp
from rigd_drivers.streams import CameraStream

CAMERA = CameraStream(name="top", width=128, height=64, rate_hz=29.97)
COLOURS = np.array([[220, 30, 30], [30, 200, 40], [20, 40, 230], [240, 240, 240]], np.uint8)
BARS = np.ascontiguousarray(np.broadcast_to(COLOURS.repeat(32, axis=0), (64, 128, 3)))


def in_format(pixel_format, rgb=BARS):
    if pixel_format == "mjpeg":
        return cv2.imencode(".jpg", rgb[..., ::-1])[1]
    name = {"rgb": "rgb24", "bgr": "bgr24", "yuyv": "yuyv422", "i420": "yuv420p"}
    return av.VideoFrame.from_ndarray(rgb).to_ndarray(format=name.get(pixel_format, pixel_format))


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_every_pixel_format_comes_back_in_its_own_colours(encoder, tmp_path):
    encoder = VideoEncoder(CAMERA, VideoSettings(encoder=encoder))
    packets = []
    for pixel_format in ("rgb", "bgr", "yuyv", "nv12", "i420", "mjpeg"):
        (packet,) = encoder.encode(
            to_i420(Frame("top", Stamp(0, 0), in_format(pixel_format), pixel_format))
        )
        packets.append(packet)
    mux(tmp_path / "video", CAMERA, encoder.codec, packets)
    with av.open(tmp_path / "video") as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(frames) == 6
    assert np.abs(np.array(frames)[:, 32, 16::32].astype(int) - COLOURS).max() < 8


@pytest.mark.parametrize("data", [b"", b"\xff\xd8 not a picture"])
def test_a_damaged_jpeg_is_no_picture(data):
    assert to_i420(Frame("top", Stamp(0, 0), np.frombuffer(data, np.uint8), "mjpeg")) is None


def test_an_encoder_that_does_not_open_names_the_one_that_does():
    with pytest.raises(RigdError, match='encoder = "libx264"'):
        VideoEncoder(
            CAMERA.model_copy(update={"width": 2, "height": 2}), VideoSettings(encoder="h264_nvenc")
        )


@pytest.mark.parametrize("pixel_format", ["rgb", "bgr", "yuyv"])
def test_rows_of_two_colours_are_stored_as_their_mean(pixel_format):
    stripes = np.ascontiguousarray(
        np.broadcast_to(np.tile(COLOURS[:2], (32, 1))[:, None], BARS.shape)
    )
    means = np.full_like(stripes, COLOURS[:2].mean(axis=0))
    wanted = in_format("i420", means)[64:].astype(int)
    frame = Frame("top", Stamp(0, 0), in_format(pixel_format, stripes), pixel_format)
    assert np.abs(to_i420(frame)[64:] - wanted).max() <= 1
