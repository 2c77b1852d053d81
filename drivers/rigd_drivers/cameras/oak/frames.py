"""Reads pixels, stamps and intrinsics from depthai's frames."""

from datetime import timedelta
from typing import Any

import depthai as dai
import numpy as np
from numpy.typing import NDArray

from rigd_drivers.samples import Stamp
from rigd_drivers.streams import Intrinsics

FISHEYE_COEFFICIENTS = 4


def read_stamp(frame: dai.ImgFrame, host_ns: int) -> Stamp:
    """A frame's stamp. Both of the SDK's times mark the end of exposure; its host clock is ours."""
    exposure_ns = _ns(frame.getExposureTime())
    return Stamp(
        host_ns=host_ns,
        seq=frame.getSequenceNum(),
        device_ns=_ns(frame.getTimestampDevice()),
        station_ns=_ns(frame.getTimestamp()),
        exposure_ns=exposure_ns or None,
        to_event_ns=-(exposure_ns // 2),
    )


def nv12_pixels(frame: dai.ImgFrame) -> NDArray[np.uint8]:
    """A colour frame's pixels, without the camera's padding of rows and planes."""
    data, height = np.asarray(frame.getData()), frame.getHeight()
    luma = _rows(data, frame, height, frame.getWidth())
    chroma = _rows(data[frame.getPlaneStride() :], frame, height // 2, frame.getWidth())
    return np.concatenate([luma, chroma])


def depth_pixels(frame: dai.ImgFrame) -> NDArray[np.uint16]:
    rows = _rows(np.asarray(frame.getData()), frame, frame.getHeight(), 2 * frame.getWidth())
    return rows.copy().view(np.uint16)


def read_intrinsics(frame: dai.ImgFrame) -> Intrinsics | None:
    """A frame's own lens, since the stored calibration does not know how it was cropped."""
    lens = frame.getTransformation()
    matrix = tuple(map(tuple, lens.getIntrinsicMatrix()))  # type: ignore[no-untyped-call]
    if matrix[0][0] <= 1:  # The identity, from a camera with no calibration.
        return None
    distortion = tuple(lens.getDistortionCoefficients())
    if lens.getDistortionModel() == dai.CameraModel.Fisheye:
        return Intrinsics(
            model="fisheye", matrix=matrix, distortion=distortion[:FISHEYE_COEFFICIENTS]
        )
    if lens.getDistortionModel() == dai.CameraModel.Perspective:
        return Intrinsics(matrix=matrix, distortion=distortion)
    return None


def _rows(data: NDArray[Any], frame: dai.ImgFrame, count: int, row_bytes: int) -> NDArray[np.uint8]:
    """A view of padded rows. Raises ValueError for a frame that is cut short."""
    return np.ndarray((count, row_bytes), np.uint8, data, strides=(frame.getStride(), 1))


def _ns(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1) * 1000
