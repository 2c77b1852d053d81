"""The names inside an episode file, and its checksum. docs/episode-format.md specifies both."""

import hashlib
from pathlib import Path
from typing import BinaryIO

FORMAT = "rigd.episode"
FORMAT_VERSION = 1

GROUPS = {"camera": "cameras", "depth": "depth", "joints": "joints", "signal": "signals"}
PAYLOADS = ("video", "data", "offsets")  # Datasets of a stream that are not columns.
MEASURES = "evidence/pictures"
WINDOWS = "evidence/windows"
ESTIMATES = "evidence/estimates"

USER_BLOCK_BYTES = 512


def seal(path: Path) -> None:
    """Write the SHA-256 of the rest of the file into its HDF5 user block."""
    with path.open("r+b") as file:
        block = _user_block(file)
        file.seek(0)
        file.write(block)


def is_intact(file: BinaryIO) -> bool:
    """Whether the file matches the checksum in its user block."""
    file.seek(0)
    return file.read(USER_BLOCK_BYTES) == _user_block(file)


def _user_block(file: BinaryIO) -> bytes:
    file.seek(USER_BLOCK_BYTES)
    digest = hashlib.sha256()
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.digest().ljust(USER_BLOCK_BYTES, b"\0")
