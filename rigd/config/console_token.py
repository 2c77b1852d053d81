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
OTHERS_ACCESS = stat.S_IRWXG | stat.S_IRWXO


def new_token() -> str:
    return secrets.token_hex(TOKEN_BYTES)


def shared_token() -> str:
    """The token that the owner set for other people and machines, or else an empty string."""
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def own_token() -> str:
    """This user's token. It is kept in private if it can be, so that pages outlive a restart."""
    token = new_token()
    with suppress(OSError, RuntimeError):  # With no home to write to, it lasts for this run.
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / OWN_FILE
        if kept := _private_token_in(path):
            return kept
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(token, file=file)
    return token


def with_token(address: str, token: str) -> str:
    return f"{address}?{urlencode({'token': token})}"


def printable(address: str, stream: TextIO) -> str:
    """The address with its token, unless other users could read it on that stream.

    A shared token is shown only on a terminal.
    """
    bare = address.partition("?")[0]
    if token := shared_token():
        return with_token(bare, token) if stream.isatty() else bare
    return address if make_private(stream) else bare


def make_private(stream: TextIO) -> bool:
    """Takes other users' access to a log file away. False if that fails, or for the journal."""
    try:
        found = os.fstat(stream.fileno())
        if stat.S_ISREG(found.st_mode) and found.st_mode & OTHERS_ACCESS:
            os.fchmod(stream.fileno(), stat.S_IMODE(found.st_mode) & ~OTHERS_ACCESS)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") != f"{found.st_dev}:{found.st_ino}"


def _private_token_in(path: Path) -> str | None:
    """The token in the file, unless anyone else may have seen it or chosen it."""
    with suppress(FileNotFoundError):
        found = path.lstat()
        is_private = found.st_uid == os.getuid() and not found.st_mode & OTHERS_ACCESS
        if is_private and stat.S_ISREG(found.st_mode) and found.st_size == 2 * TOKEN_BYTES + 1:
            return path.read_text(errors="replace").strip()
    return None
