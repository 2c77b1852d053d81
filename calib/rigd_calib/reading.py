"""Reads a file that a user named, unless it is too large or may never end."""

import stat
from pathlib import Path

from rigd_calib.errors import CalibError

MB = 1 << 20
CALIBRATION_BYTES = 2 * MB
URDF_BYTES = 8 * MB
PICTURE_BYTES = 256 * MB


def read_within(path: Path, limit_bytes: int) -> bytes:
    found = path.stat()
    if not stat.S_ISREG(found.st_mode):
        raise CalibError(f"{path} is a folder, a device or a pipe. Give a file.")
    if found.st_size > limit_bytes:
        raise CalibError(
            f"{path} is over {limit_bytes // MB} MiB, which is the limit. Is it the right file?"
        )
    with path.open("rb") as file:
        return file.read(limit_bytes)
