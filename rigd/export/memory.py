"""Keeps a long export's memory from growing with its length."""

import ctypes

import pyarrow as pa


def give_back_memory() -> None:
    """Codecs' buffers leave holes in glibc's heap, and Arrow's pool holds on to what was freed."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
