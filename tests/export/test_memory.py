"""What a long export would add up, episode by episode."""

import ctypes
from contextlib import closing

import h5py
import pytest

from rigd.episode.video import Decoder
from tests.export.crafted import craft

SEEKS = 500


class Heap(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 7),
        ("used_bytes", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def test_a_seek_leaves_nothing_in_the_c_heap(store):
    """PyAV's own `decode` leaves 160 bytes, which pin whole pages of a codec's freed buffers."""
    if not (heap := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        pytest.skip("It needs glibc 2.33.")
    heap.restype, used_bytes = Heap, []
    path = craft(store, duration_s=0.2)
    with h5py.File(path) as file, closing(Decoder(file["cameras/top/video"], 30)) as decoder:
        for _ in range(2):
            for _ in range(SEEKS):
                decoder.frame(1)
                decoder.frame(0)
            used_bytes.append(heap().used_bytes)
    assert (used_bytes[1] - used_bytes[0]) / SEEKS < 40
