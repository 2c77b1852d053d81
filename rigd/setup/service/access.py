"""Checks what the service's user can read, and gives it the store."""

import errno
import os
import pwd
import stat
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import rigd
from rigd.config.station import Station, load_station
from rigd.shift.cards.deck import cards_folder

USER = "rigd"
PRIVATE_FOLDERS = (Path("/tmp"), Path("/var/tmp"))
MOVE_STATION = "Move the station's folder to /var/lib/rigd."
MOVE_PROGRAM = "Install rigd in /opt/rigd with the system's Python, as docs/service.md shows."
# A default ACL of owner rwx, group rwx and others nothing, as linux/posix_acl_xattr.h lays it out.
# It takes the place of the umask, so the service can append to a log that a member began.
GROUP_WRITES = struct.pack("<I" + "HHi" * 3, 2, 0x01, 7, -1, 0x04, 7, -1, 0x20, 0, -1)


def share(store: Path, uid: int, gid: int, keys: Path | None = None) -> None:
    """Gives a store to a user and group. A bucket's keys in it go to the user alone."""
    store.mkdir(parents=True, exist_ok=True)
    private = [path.stat() for path in (keys, store / ".aws/credentials") if path and path.exists()]
    for _, _, names, folder in os.fwalk(store):
        os.fchown(folder, uid, gid)
        os.fchmod(folder, 0o2770)
        try:
            os.setxattr(folder, "system.posix_acl_default", GROUP_WRITES)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
        for name in names:
            _share_file(name, folder, uid, gid, private)


def _share_file(name: str, folder: int, uid: int, gid: int, private: list[os.stat_result]) -> None:
    """Gives one file away, by descriptor, since root must not follow a link out of the store."""
    try:
        fd = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    except FileNotFoundError:
        return  # A running daemon has just filed it.
    try:
        found = os.fstat(fd)
        if stat.S_ISREG(found.st_mode):
            file, owners = Path(f"/proc/self/fd/{fd}"), found.st_mode & stat.S_IRWXU
            is_private = any(os.path.samestat(found, each) for each in private)
            os.chown(file, uid, gid)
            file.chmod(owners if is_private else owners | owners >> 3)
    finally:
        os.close(fd)


def station_to_install(config: Path | None) -> Station:
    """Reads the station without running its plugin files, which others than root may write."""
    station = load_station(config, runs_plugins=False)
    if not station.plugins:
        station = load_station(config)
        station.require_drivers()
    return station


def obstacles(station: Station) -> Iterator[str]:
    """Why the service could not run this station, each with its fix."""
    store = station.store_root
    if _holds_other_things(store):
        yield f"The service would own all of {store}. Give the store a folder of its own."
    named = (station.store, station.cards, station.offload.to, station.offload.credentials_file)
    if any((path or "").startswith("~") for path in (*named, *station.plugins)):
        yield f"`~` is another folder for the service. Write the path out in {station.file}."
    needed = {
        Path(sys.executable): MOVE_PROGRAM,
        Path(sys.prefix): MOVE_PROGRAM,
        Path(rigd.__file__): MOVE_PROGRAM,
        station.file: MOVE_STATION,
        store: MOVE_STATION,
    }
    for file in station.plugin_set.files:
        if not file.is_relative_to(store):
            needed[file] = f"Put the plugin {file.name} in the store, or let everyone read it."
        if not file.is_file():
            yield f"There is no plugin file at {file}. Mend `plugins` in {station.file}."
    if station.cards:
        needed[cards_folder(station)] = "Move the task cards, or let everyone read them."
    for path, fix in needed.items():
        if barrier := barrier_to(path.resolve(), store):
            yield f"The service cannot see into {barrier}. {fix}"


def barrier_to(path: Path, store: Path) -> Path | None:
    """The first folder or file on the way to a path that the service's user cannot read."""
    for step in (*reversed(path.parents), path):
        if step == store or not step.exists():
            break
        needed = stat.S_IXOTH if step.is_dir() else stat.S_IROTH
        if step in PRIVATE_FOLDERS or not (step.stat().st_mode & needed or _is_ours(step, needed)):
            return step
    return None


def _is_ours(path: Path, needed: int) -> bool:
    try:
        return path.group() == USER and bool(path.stat().st_mode & needed << 3)
    except KeyError:
        return False


def _holds_other_things(store: Path) -> bool:
    homes = [Path(account.pw_dir) for account in pwd.getpwall() if account.pw_name != USER]
    others = [*homes, Path(sys.prefix), Path(rigd.__file__)]
    return len(store.parents) < 2 or any(path.is_relative_to(store) for path in others)
