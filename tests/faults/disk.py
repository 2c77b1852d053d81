"""A small ext4 disk of the test's own, in an image file."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

SIZE_BYTES = 160 << 20
# Nothing reaches the image unless it is synced: the kernel would commit every five seconds.
OPTIONS = "loop,commit=600"

needs_root = pytest.mark.skipif(
    os.geteuid() != 0
    or not Path("/dev/loop-control").exists()
    or not all(map(shutil.which, ("mkfs.ext4", "fsfreeze", "mount"))),
    reason="needs root, loop devices and e2fsprogs, to mount a disk image",
)


def run(*command):
    subprocess.run(command, check=True)


class Disk:
    def __init__(self, image, folder):
        self.image, self.folder = image, folder

    @classmethod
    def new(cls, parent):
        with (image := parent / "disk.img").open("wb") as file:
            file.truncate(SIZE_BYTES)
        run("mkfs.ext4", "-q", "-m0", "-b4096", "-Elazy_itable_init=0", image)
        return cls(image, parent / "disk")

    @contextmanager
    def mounted(self):
        self.folder.mkdir(exist_ok=True)
        run("mount", "-o", OPTIONS, self.image, self.folder)
        try:
            yield self
        finally:
            run("umount", "--lazy", self.folder)

    @contextmanager
    def full(self):
        with self._own("filler").open("wb", buffering=0) as filler:
            size = 0
            for step in (1 << 24, 1 << 20, 1 << 16, 1 << 12):
                with suppress(OSError):
                    while True:
                        os.posix_fallocate(filler.fileno(), size, step)
                        size += step
        try:
            yield
        finally:
            self._own("filler").unlink()

    @contextmanager
    def read_only(self):
        """Under a second mount, since Linux will not remount a disk that has files open."""
        run("mount", "--bind", "-o", "ro", self._own(), self.folder)
        try:
            yield
        finally:
            run("umount", "--lazy", self.folder)

    @contextmanager
    def stalled(self):
        """The shell thaws the disk when its input closes, so also if this process is killed."""
        script = 'fsfreeze --freeze "$0" && echo frozen; read _; fsfreeze --unfreeze "$0"'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = ["sh", "-c", script, self._own()]
        with subprocess.Popen(command, start_new_session=True, **pipes) as shell:
            assert shell.stdout.readline() == b"frozen\n"
            yield

    def after_power_cut(self):
        """The disk without what only memory held. Its writers have to be stopped."""
        copy = Disk(self.image.with_name("cut.img"), self.folder.with_name("cut"))
        copy.image.unlink(missing_ok=True)
        run("cp", "--sparse=always", self.image, copy.image)
        return copy

    def _own(self, name=""):
        """Never fill or freeze the machine's own disk."""
        assert self.folder.stat().st_dev != self.image.stat().st_dev, "It is not mounted."
        return self.folder / name
