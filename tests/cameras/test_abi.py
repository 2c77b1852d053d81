"""The C compiler is the oracle for every number that the V4L2 reader sends to the kernel."""

import shutil
import subprocess
from pathlib import Path

import pytest

from rigd_drivers.cameras.uvc import abi

REQUESTS = """QUERYCAP S_FMT REQBUFS QUERYBUF QBUF DQBUF STREAMON S_PARM G_CTRL S_CTRL QUERYCTRL
ENUM_FRAMESIZES ENUM_FRAMEINTERVALS"""
FIELDS = {
    "capability, bus_info": abi.Capability.bus_info.offset,
    "capability, device_caps": abi.Capability.device_caps.offset,
    "format, fmt.pix.pixelformat": abi.Format.pixelformat.offset,
    "format, fmt.pix.bytesperline": abi.Format.bytesperline.offset,
    "streamparm, parm.capture.timeperframe.numerator": abi.StreamParm.numerator.offset,
    "frmsizeenum, stepwise.max_width": abi.FrameSize.height.offset,
    "frmsizeenum, stepwise.max_height": abi.FrameSize.rest.offset + 2 * 4,
    "frmivalenum, discrete.numerator": abi.FrameInterval.numerator.offset,
    "buffer, timestamp.tv_usec": abi.Buffer.microseconds.offset,
    "buffer, sequence": abi.Buffer.sequence.offset,
    "buffer, m.offset": abi.Buffer.offset.offset,
    "buffer, length": abi.Buffer.length.offset,
    "queryctrl, maximum": abi.QueryControl.maximum.offset,
    "queryctrl, flags": abi.QueryControl.flags.offset,
}
CONSTANTS = {
    "V4L2_BUF_FLAG_ERROR": abi.FLAG_ERROR,
    "V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC": abi.FLAG_TIMESTAMP_MONOTONIC,
    "V4L2_BUF_FLAG_TSTAMP_SRC_SOE": abi.FLAG_START_OF_EXPOSURE,
    "V4L2_CAP_IO_MC": abi.CAP_IO_MC,
    "V4L2_CAP_STREAMING": abi.CAP_STREAMING,
    "V4L2_EXPOSURE_MANUAL": abi.EXPOSURE_MANUAL,
    "V4L2_EXPOSURE_APERTURE_PRIORITY": abi.EXPOSURE_AUTOMATIC[0],
    "V4L2_PIX_FMT_MJPEG": abi.FOURCC["mjpeg"],
    "V4L2_PIX_FMT_YUYV": abi.FOURCC["yuyv"],
}


def test_layouts_match_the_kernel_header():
    if not (shutil.which("cc") and Path("/usr/include/linux/videodev2.h").exists()):
        pytest.skip("needs a C compiler and the kernel's headers")
    expected = (
        CONSTANTS
        | {f"VIDIOC_{name}": getattr(abi, name) for name in REQUESTS.split()}
        | {f"V4L2_CID_{cid.name}": cid.value for cid in abi.Cid}
        | {f"offsetof(struct v4l2_{field})": offset for field, offset in FIELDS.items()}
    )
    source = "#include <stddef.h>\n#include <linux/videodev2.h>\n" + "".join(
        f'_Static_assert({term} == {value}, "{term}");\n' for term, value in expected.items()
    )
    result = subprocess.run(
        ["cc", "-fsyntax-only", "-xc", "-"], input=source, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
