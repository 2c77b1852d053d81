"""Runs tests where they can reach nothing: no network, an empty /run, and no power over the clock.

Such tests are in files named check_*.py, which pytest does not collect by itself.
"""

import functools
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UNSHARE = ("unshare", "--map-root-user", "--net", "--mount")
INSIDE = "RIGD_TESTS_OFFLINE"


@functools.cache
def can_unshare():
    try:
        return subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def run_offline(path, home):
    if not can_unshare():
        pytest.skip("needs `unshare` and user namespaces, to run with no network")
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(path)]
    result = subprocess.run(
        [*UNSHARE, "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh", *tests],
        cwd=ROOT,
        env=os.environ | {INSIDE: "1", "HOME": str(home)},  # The SDKs write to their home.
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def require_offline():
    addressed = Path("/proc/net/route").read_text().splitlines()[1:]
    assert os.environ.get(INSIDE) and not addressed, (
        f"This must run through run_offline, and not beside {socket.if_nameindex()}."
    )
