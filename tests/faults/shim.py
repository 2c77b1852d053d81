"""Builds shim.c, and turns its knobs. Only processes that are given `environment` feel them."""

import ctypes
import mmap
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

NUMBERS = ("wall_step_s", "is_armed", "is_stalled", "calls", "kill_at", "fail_from", "error")

needs_compiler = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")


class Knobs(ctypes.Structure):
    _fields_ = [*((name, ctypes.c_int64) for name in NUMBERS), ("kinds", ctypes.c_char * 4096)]

    @classmethod
    def at(cls, path):
        """Python's own `mmap` would keep a descriptor for as long as the knobs are referred to."""
        map_file = ctypes.CDLL(None).mmap
        map_file.restype = ctypes.c_void_p
        size, access = ctypes.c_size_t(ctypes.sizeof(cls)), mmap.PROT_READ | mmap.PROT_WRITE
        with Path(path).open("r+b") as file:
            where = (file.fileno(), ctypes.c_long(0))
            return cls.from_address(map_file(None, size, access, mmap.MAP_SHARED, *where))

    @contextmanager
    def armed(self, **numbers):
        self.calls, self.kinds = 0, bytes(4096)
        for name, number in numbers.items():
            setattr(self, name, number)
        self.is_armed = 1
        try:
            yield
        finally:
            self.is_armed = self.is_stalled = self.kill_at = self.fail_from = self.error = 0


def build(folder, under):
    """The knobs, and the environment of a process whose files below `under` they control."""
    folder.mkdir(parents=True, exist_ok=True)
    library, knobs = folder / "shim.so", folder / "knobs"
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    knobs.write_bytes(bytes(ctypes.sizeof(Knobs)))
    preload = {"LD_PRELOAD": library, "FAULTS_KNOBS": knobs, "FAULTS_UNDER": under.resolve()}
    return Knobs.at(knobs), os.environ | {name: str(path) for name, path in preload.items()}
