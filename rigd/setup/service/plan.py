"""Lists the steps that install and uninstall the service."""

import difflib
import os
import pwd
import re
import shlex
import subprocess
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from rigd.config.console_token import TOKEN_VARIABLE, new_token, with_token
from rigd.config.location import SERVICE_KEYS, store_root
from rigd.config.station import Station
from rigd.episode.durable import write_whole
from rigd.errors import RefusedError, RigdError
from rigd.setup.service.access import USER, share

SOURCE = Path(__file__).with_name("systemd")  # In a clone a link, which a wheel follows.
MARK = "Written by `rigd service install`, and removed by `rigd service uninstall`."
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

UNITS = "etc/systemd/system"
# systemd applies the second to every unit whose name begins so.
DROP_INS = (f"{UNITS}/rigd.service.d", f"{UNITS}/rigd-.service.d")
STATION_FILES = tuple(f"{folder}/station.conf" for folder in DROP_INS)
DESTINATION_FILE = f"{UNITS}/rigd-offload.service.d/destination.conf"
USERS_FILE = "etc/sysusers.d/rigd.conf"
TOKEN_FILE = "etc/rigd/console.env"
KEYS_FILE = SERVICE_KEYS.relative_to("/")
# It has no mark, since the keys that go into it are the owner's, and outlast the service.
NO_KEYS = "# The bucket's keys, with no `export`.\n#AWS_ACCESS_KEY_ID=\n#AWS_SECRET_ACCESS_KEY=\n"
CONSOLE_PORT = 8470
COPIES = {
    **{f"{UNITS}/{unit.name}": unit for unit in sorted(SOURCE.glob("rigd*")) if unit.is_file()},
    **{f"{folder}/sandbox.conf": SOURCE / "rigd.service.d/sandbox.conf" for folder in DROP_INS},
    USERS_FILE: SOURCE / "sysusers.conf",
    "etc/udev/rules.d/80-rigd.rules": SOURCE / "udev.rules",
    "etc/polkit-1/rules.d/50-rigd.rules": SOURCE / "polkit.rules",
}
ALWAYS = ("rigd.service", "rigd-console.service")


class Step(NamedTuple):
    """A change to the machine, which can be shown before it is made."""

    description: str
    carry_out: Callable[[], None]


def install(station: Station, root: Path) -> list[Step]:
    files = {name: source.read_text() for name, source in COPIES.items()}
    files |= dict.fromkeys(STATION_FILES, _station_drop_in(station))
    files[DESTINATION_FILE] = _destination_drop_in(station)
    steps = [w for name, text in files.items() for w in _marked_file(root / name, text)]
    steps.append(_run("systemd-sysusers", root / USERS_FILE))
    steps += _secret(root / TOKEN_FILE, f"# {MARK}\n{TOKEN_VARIABLE}={new_token()}\n", umask=0o027)
    steps += _secret(root / KEYS_FILE, NO_KEYS, umask=0o077)
    steps += [_run("chgrp", USER, root / TOKEN_FILE), _give_store(station)]
    steps += _reload(root)
    others = list(_optional_units(station))
    if stale := [unit for unit in _enabled(root) if unit not in (*ALWAYS, *others)]:
        steps.append(_run("systemctl", "disable", "--now", *stale))
    steps.append(_run("systemctl", "enable", *ALWAYS, *others))
    steps.append(_run("systemctl", "restart", *ALWAYS))
    # Started and not restarted: an arm may be holding something.
    return [*steps, _run("systemctl", "start", *others)] if others else steps


def uninstall(root: Path) -> list[Step]:
    files = [root / name for name in (*COPIES, *STATION_FILES, DESTINATION_FILE, TOKEN_FILE)]
    if not (ours := [_remove(file) for file in files if _is_ours(file)]):
        return []
    if os.access(keys := root / KEYS_FILE, os.R_OK) and keys.read_bytes() == NO_KEYS.encode():
        ours.append(_remove(keys))
    units = [file.name.replace("@.", "@*.") for file in files if file.parent == root / UNITS]
    # Patterns, so that a unit which is not loaded is no error.
    steps = [_run("systemctl", "stop", *(f"{unit}*" for unit in units))]
    if enabled := _enabled(root):
        steps.append(_run("systemctl", "disable", *enabled))
    caches = _run("rm", "-rf", root / "var/cache/rigd", root / "run/rigd")
    return [*steps, *ours, caches, *_reload(root)]


def console_address(root: Path) -> str:
    """The address of the service's console, with its port and its token."""
    text = (root / TOKEN_FILE).read_text(errors="replace")
    settings = dict(re.findall(r"""(?m)^\s*(\w+)\s*=\s*["']?(.*?)["']?\s*$""", text))
    port = re.search(r"--port[= ]+(\d+)", settings.get("RIGD_CONSOLE_OPTIONS", ""))
    address = f"http://127.0.0.1:{port[1] if port else CONSOLE_PORT}/"
    return with_token(address, settings.get(TOKEN_VARIABLE, ""))


def _secret(path: Path, text: str, umask: int) -> Iterator[Step]:
    if not os.path.lexists(path):
        yield _write(path, text, umask)
    elif path.exists() and path.stat().st_mode & umask:
        why = "to other users, who could read it until now: change its secrets"
        yield Step(f"close  {path} {why}", lambda: path.chmod(path.stat().st_mode & 0o777 & ~umask))


def _optional_units(station: Station) -> Iterator[str]:
    for arm, pair in station.teleop.items():
        if pair.allow_motion:
            yield f"rigd-teleop@{arm}.service"
    if station.offload.to:
        yield "rigd-offload.timer"
    if find_spec("duckdb"):
        yield "rigd-report.timer"


def _enabled(root: Path) -> list[str]:
    links = (root / UNITS).glob("*.wants/rigd*")
    return sorted(
        link.name
        for link in links
        if link.is_symlink() and f"{UNITS}/{link.readlink().name}" in COPIES
    )


def _reload(root: Path) -> list[Step]:
    steps = [_run("systemctl", "daemon-reload")]
    if (root / "run/udev/control").exists():
        matches = (f"--subsystem-match={name}" for name in ("usb", "usb-serial", "tty"))
        steps += [_run("udevadm", "control", "--reload"), _run("udevadm", "trigger", *matches)]
    return steps


def _station_drop_in(station: Station) -> str:
    store, search = _quoted(station.store_root), f"{sysconfig.get_path('scripts')}:{SYSTEM_PATH}"
    return (
        f"[Unit]\nRequiresMountsFor={store}\n\n[Service]\n"
        f"Environment={_quoted(f'PATH={search}')}\n"
        f"Environment={_quoted(f'RIGD_CONFIG={station.file}')}\n"
        f"ReadWritePaths={store}\n"
    )


def _destination_drop_in(station: Station) -> str:
    to = station.offload.to
    if to is None or "://" in to:
        return "[Service]\n"
    # With the dash, a disk that is not mounted is for the offload to report.
    return f"[Service]\nReadWritePaths={_quoted(f'-{store_root(station.file, to)}')}\n"


def _quoted(value: object) -> str:
    text = str(value)
    if not text.isprintable() or '"' in text or "\\" in text:
        raise RigdError(f"A unit cannot hold {text!r}. Rename it, with no quote or backslash.")
    return f'"{text.replace("%", "%%")}"'


def _marked_file(path: Path, text: str) -> Iterator[Step]:
    text = f"{'//' if text.startswith('//') else '#'} {MARK}\n{text}"
    if not os.path.lexists(path):
        yield _write(path, text)
    elif not _is_ours(path):
        raise RigdError(f"{path} exists, and rigd did not write it. Move it away first.")
    elif (old := path.read_text(errors="replace")) != text:
        lines = list(difflib.unified_diff(old.splitlines(), text.splitlines(), n=0))[2:]
        changes = (f"    {line}" for line in lines if not line.startswith("@@"))
        yield _write(path, text)._replace(description="\n".join([f"change {path}", *changes]))


def _is_ours(path: Path) -> bool:
    return os.access(path, os.R_OK) and MARK.encode() in path.read_bytes()


def _write(path: Path, text: str, umask: int = 0o022) -> Step:
    def write() -> None:
        earlier = os.umask(0o022)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            os.umask(umask)
            write_whole(path, text.encode())
        finally:
            os.umask(earlier)

    return Step(f"create {path}", write)


def _remove(path: Path) -> Step:
    def remove() -> None:
        path.unlink(missing_ok=True)
        if path.parent.name.startswith("rigd"):
            with suppress(OSError):  # The owner has files of their own in it.
                path.parent.rmdir()

    return Step(f"remove {path}", remove)


def _give_store(station: Station) -> Step:
    store, keys = station.store_root, station.offload.credentials_file

    def give() -> None:
        user = pwd.getpwnam(USER)
        share(store, user.pw_uid, user.pw_gid, store_root(station.file, keys) if keys else None)

    whom = f"the user and group {USER}, and to nobody else"
    return Step(f"give   {store} and all in it to {whom}", give)


def _run(*command: str | Path) -> Step:
    shown = shlex.join(map(str, command))

    def run() -> None:
        if subprocess.run(command, check=False).returncode:
            raise RefusedError(
                f"`{shown}` failed. See `journalctl -e -u 'rigd*'`, mend the cause, "
                "and run this again."
            )

    return Step(f"run    {shown}", run)
