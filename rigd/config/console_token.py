"""The console's token, and where an address that holds it may be printed."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path
from typing import TextIO
from urllib.parse import urlencode

TOKEN_VARIABLE = "RIGD_CONSOLE_TOKEN"
OWN_FILE = "rigd/console-token"  # In the user's folder for state.
TOKEN_BYTES = 16
OF_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def new_token() -> str:
    return secrets.token_hex(TOKEN_BYTES)


def shared_token() -> str:
    """The one that the owner set, to give to other people and machines. Empty if there is none."""
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def own_token() -> str:
    """This user's. It is kept in private where that can be done, so pages outlive a restart."""
    token = new_token()
    with suppress(OSError, RuntimeError):  # With no home to write to, it lasts for this run.
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / OWN_FILE
        if kept := _kept(path):
            return kept
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(token, file=file)
    return token


def with_token(address: str, token: str) -> str:
    return f"{address}?{urlencode({'token': token})}"


def printable(address: str, stream: TextIO) -> str:
    """With its token, unless other users could read it there. A shared one only on a terminal."""
    bare = address.partition("?")[0]
    if token := shared_token():
        return with_token(bare, token) if stream.isatty() else bare
    return address if make_private(stream) else bare


def make_private(stream: TextIO) -> bool:
    """Take other users' access to a log file away. False where that fails, or for the journal."""
    try:
        found = os.fstat(stream.fileno())
        if stat.S_ISREG(found.st_mode) and found.st_mode & OF_OTHERS:
            os.fchmod(stream.fileno(), stat.S_IMODE(found.st_mode) & ~OF_OTHERS)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") != f"{found.st_dev}:{found.st_ino}"


def _kept(path: Path) -> str | None:
    """None if anyone else may have seen it or chosen it."""
    with suppress(FileNotFoundError):
        found = path.lstat()
        is_private = found.st_uid == os.getuid() and not found.st_mode & OF_OTHERS
        if is_private and stat.S_ISREG(found.st_mode) and found.st_size == 2 * TOKEN_BYTES + 1:
            return path.read_text(errors="replace").strip()
    return None
