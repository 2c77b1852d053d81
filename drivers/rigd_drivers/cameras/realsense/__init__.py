"""RealSense D400 cameras."""

import os

# Before any module here imports the SDK.
os.environ["RS2_RUM_CLOUD_ENABLED"] = "0"
