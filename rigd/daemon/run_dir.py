"""The running daemon's sockets."""

import functools
import os
from pathlib import Path

CONTROL = "control"


def socket_path(run_dir: Path, name: str) -> str:
    """A socket's path may have 107 bytes, and a store's any number, so go by the open folder."""
    return f"/proc/self/fd/{_open_folder(run_dir, run_dir.stat().st_ino)}/{name}.sock"


@functools.cache
def _open_folder(folder: Path, inode: int) -> int:
    return os.open(folder, os.O_PATH | os.O_DIRECTORY)
