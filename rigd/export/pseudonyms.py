"""What stands for an operator or a consent reference in an export."""

import hmac
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rigd.episode.durable import make_folder
from rigd.store.recalls import stand_in

KEY_BYTES = 32
PSEUDONYM_DIGITS = 16


def users_key() -> bytes:
    """This user's key, made at first use. It lasts only for this run if it cannot be kept."""
    key = secrets.token_bytes(KEY_BYTES)
    with suppress(OSError, RuntimeError):
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        path = state / "rigd/export.key"
        if not path.exists() or path.stat().st_size < KEY_BYTES:
            make_folder(path.parent)
            path.touch(0o600)
            with path.open("ab") as file:  # Of two first runs at once, both read the same start.
                file.write(key)
                file.flush()
                os.fsync(file.fileno())
        return path.read_bytes()[:KEY_BYTES]
    return key


@dataclass(frozen=True)
class Pseudonyms:
    key: bytes = field(default_factory=users_key, repr=False)

    @property
    def key_id(self) -> str:
        """Tells one key from another, and gives nothing away."""
        return self.of("")

    def of(self, name: str) -> str:
        """The same for the stand-in that a recall has in the name's place."""
        return hmac.digest(self.key, stand_in(name).encode(), "sha256").hex()[:PSEUDONYM_DIGITS]
