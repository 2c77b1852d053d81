"""Luxonis OAK cameras, through depthai 3."""

import os

VENDOR_ID = "03e7"  # On USB.

# Before any module here imports the SDK. Left alone, it uploads telemetry on import, uploads
# crash dumps, fetches news, scans the network, and may rewrite the camera's stored calibration.
os.environ.update(
    DEPTHAI_TELEMETRY="0",
    DEPTHAI_DISABLE_CRASHDUMP_COLLECTION="1",
    DEPTHAI_DISABLE_FEEDBACK="1",
    DEPTHAI_DISABLE_STARTUP_NOTIFICATIONS="1",
    DEPTHAI_AUTOCALIBRATION="OFF",
    # Else closing a lost camera waits 10 s for it, and boots it only to ask for a crash dump.
    DEPTHAI_CRASHDUMP_TIMEOUT="0",
)
os.environ.setdefault("DEPTHAI_PROTOCOL", "usb")
