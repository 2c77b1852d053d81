"""Binds the tap's socket, without replacing another program's socket or file."""

import errno
import fcntl
import os
import shutil
import socket
from pathlib import Path

import zmq

from rigd_drivers.device import DeviceError
from rigd_drivers.tap.settings import IPC, USER_SOCKET

SOCKET_MODE = 0o660
FOLDER_MODE = 0o755
MAX_PATH_BYTES = 107
PROBE_TIMEOUT_S = 1.0
CHOOSE_ANOTHER = "choose another with `endpoint` in [tap], or with RIGD_TAP"


def listen(router: zmq.Socket[bytes], address: str, group: str | None) -> None:
    try:
        if address.startswith(IPC):
            _listen_at_path(router, Path(address.removeprefix(IPC)), group)
        else:
            router.bind(address)
    except (OSError, zmq.ZMQError) as error:
        if error.errno == errno.EADDRINUSE:
            raise DeviceError(
                f"The tap's address {address} is in use, probably by another rigd. "
                f"Stop that one, or {CHOOSE_ANOTHER}."
            ) from None
        reason = os.strerror(error.errno or errno.EINVAL)
        raise DeviceError(
            f"The tap cannot listen at {address}: {reason}. Correct it, or {CHOOSE_ANOTHER}."
        ) from None


def _listen_at_path(router: zmq.Socket[bytes], path: Path, group: str | None) -> None:
    if len(bytes(path)) > MAX_PATH_BYTES:
        raise OSError(errno.ENAMETOOLONG, "")
    path.parent.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    # Anyone can make this folder in /tmp first, and could then swap the socket in it.
    is_default = path == Path(USER_SOCKET.format(uid=os.getuid()))
    if is_default and path.parent.lstat().st_uid != os.getuid():
        raise DeviceError(f"{path.parent} belongs to another user. Remove it, or {CHOOSE_ANOTHER}.")
    # Two daemons may start at the same instant. The folder may be a store, which its daemon locks.
    lock = os.open(
        path.with_name(f".{path.name}.lock"), os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644
    )
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _check_vacant(path)
        router.bind(f"{IPC}{path}")
        path.chmod(SOCKET_MODE)
    finally:
        os.close(lock)
    if group is not None:
        _give_to_group(path, group)


def _check_vacant(path: Path) -> None:
    """Raises if a file or a live socket is at the path, since ZeroMQ would delete it."""
    if path.exists() and not path.is_socket():
        raise DeviceError(f"{path} exists and is not a socket. Move it, or {CHOOSE_ANOTHER}.")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(PROBE_TIMEOUT_S)
        if probe.connect_ex(str(path)) not in (errno.ENOENT, errno.ECONNREFUSED):
            raise OSError(errno.EADDRINUSE, "")


def _give_to_group(path: Path, group: str) -> None:
    try:
        shutil.chown(path, group=group)
    except (LookupError, ValueError, PermissionError):
        raise DeviceError(
            f"The tap cannot give its socket to the group '{group}'. "
            "Set `group` in [tap] to one that rigd's user is in, as `id` shows."
        ) from None
