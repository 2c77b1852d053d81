import os
import subprocess
import sys
from pathlib import Path

import pytest

from rigd_drivers.holders import holders
from tests.cameras.offline import UNSHARE, can_unshare

UNLOCK_PTY = 0x40045431

pytestmark = pytest.mark.skipif(not can_unshare(), reason="needs `unshare` and user namespaces")


def in_a_container(script):
    """A process that has run the script, and lasts until its input is closed."""
    command = [*UNSHARE, "bash", "-ec", f"{script}; echo; exec cat"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline()
    return process


def test_a_device_that_is_open_under_another_name_is_found(tmp_path):
    alias = tmp_path / "dev/arm"
    alias.parent.mkdir()
    alias.touch()
    with in_a_container(f"mount --bind /dev/full {alias}; exec 3<{alias}") as holder:
        assert holder.pid in holders(Path("/dev/full"))
        assert holder.pid not in holders(Path("/dev/zero"))


def test_another_device_that_is_open_under_the_same_name_is_not():
    master, slave = os.openpty()
    path = Path(os.ttyname(slave))
    script = (
        "mount -t devpts -o newinstance none /dev/pts; "
        f"until [ -e {path} ]; do exec {{fd}}<>/dev/pts/ptmx; done; "
        f'{sys.executable} -c "import fcntl; fcntl.ioctl($fd, {UNLOCK_PTY}, bytes(4))"; '
        f"exec 3<{path}"
    )
    with in_a_container(script):
        assert list(holders(path)) == [os.getpid()]
    os.close(master)
    os.close(slave)
