"""Luxonis OAK cameras, through depthai 3."""

import os

# Before any module here imports the SDK. Left alone, it uploads telemetry on import, uploads
# crash dumps, scans the network, and may rewrite the calibration stored in the camera.
os.environ.update(
    DEPTHAI_TELEMETRY="0",
    DEPTHAI_DISABLE_CRASHDUMP_COLLECTION="1",
    DEPTHAI_DISABLE_FEEDBACK="1",
    DEPTHAI_AUTOCALIBRATION="OFF",
)
os.environ.setdefault("DEPTHAI_PROTOCOL", "usb")
