"""The checksum in an episode's HDF5 user block."""

import hashlib
from pathlib import Path
from typing import BinaryIO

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
