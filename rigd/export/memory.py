"""Keeps a long export's memory from growing with its length."""

import ctypes


def give_back_memory() -> None:
    """Codecs' buffers leave holes in glibc's heap, which it would keep."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
