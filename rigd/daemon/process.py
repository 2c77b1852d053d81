"""Leaving no orphans."""

import ctypes
import signal

PR_SET_PDEATHSIG = 1


def ends_with_parent(by: signal.Signals = signal.SIGTERM) -> None:
    """Have the kernel signal this process when its parent dies, however that dies."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, by)
