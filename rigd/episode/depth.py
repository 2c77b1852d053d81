"""Lossless depth: each pixel less the one before, zigzagged, split into byte planes, then zstd."""

import numpy as np
import zstandard
from numpy.typing import NDArray

CODEC = "delta-zigzag-shuffle-zstd"


def encode_depth(depth: NDArray[np.uint16]) -> bytes:
    pixels = depth.ravel()
    delta = pixels.copy()
    delta[1:] -= pixels[:-1]
    signed = delta.view(np.int16)
    zigzag = ((signed << 1) ^ (signed >> 15)).view(np.uint16)
    planes = np.empty((2, zigzag.size), np.uint8)
    planes[0], planes[1] = zigzag, zigzag >> 8
    return zstandard.ZstdCompressor(level=1).compress(planes.data)


def decode_depth(data: bytes, height: int, width: int) -> NDArray[np.uint16]:
    low, high = np.frombuffer(zstandard.decompress(data), np.uint8).reshape(2, -1)
    zigzag = low | (high.astype(np.uint16) << 8)
    delta = (zigzag >> 1) ^ -(zigzag & 1)
    return np.cumsum(delta, dtype=np.uint16).reshape(height, width)
