"""Keeps operators' names and consent references out of an export."""

import hmac
import os
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from rigd.episode.durable import make_folder
from rigd.episode.recalls import stand_in

HIDDEN = "[name]"
KEY_BYTES = 32
PSEUDONYM_DIGITS = 16
SHORTEST_NAME = 3  # A shorter one, found in a text, is more likely something else.
LETTER = r"[^\W_\u2e80-\U0010ffff]"  # East Asian scripts put no space around a name.
NOTHING = "(?!)"


@dataclass(frozen=True)
class People:
    """The names to hide, and the secret key from which their pseudonyms are made."""

    key: bytes = field(repr=False)
    names: frozenset[str] = frozenset()

    @property
    def key_id(self) -> str:
        """Tells one key from another, and gives nothing away."""
        return self.pseudonym("")

    def including(self, names: Iterable[str | None]) -> Self:
        return replace(self, names=self.names.union(filter(None, names)))

    def pseudonym(self, name: str) -> str:
        """The same for the stand-in that a recall has in the name's place."""
        return hmac.digest(self.key, stand_in(name).encode(), "sha256").hex()[:PSEUDONYM_DIGITS]

    def hidden(self, text: str) -> str:
        return _pattern(self.names, spares_words=False).sub(HIDDEN, text)

    def hidden_in_instruction(self, text: str) -> str:
        """An operator called Rose or Mark must not change what a policy is told to do."""
        return _pattern(self.names, spares_words=True).sub(HIDDEN, text)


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


@lru_cache(maxsize=8)
def _pattern(names: frozenset[str], *, spares_words: bool) -> re.Pattern[str]:
    """With `spares_words`, a plain word is a name only with a capital, and not as the first."""
    whole, words = set(), set()
    for name in names:
        parts = re.findall(r"[^\W_]+", name)
        if len(parts) > 1 or not "".join(parts).isalpha():
            is_number = "".join(parts).isdigit()
            if parts and len(name) >= SHORTEST_NAME and not (is_number and spares_words):
                whole.add(r"[\W_]+".join(map(re.escape, parts)))
            words |= {part for part in name.split() if part.isalpha() and part.istitle()}
        else:
            words |= {*parts}
    words = {word for word in words if len(word) >= SHORTEST_NAME or not word.isascii()}
    plain = rf"(?<!^)(?![a-zß-ÿ])(?i:{_any(words)})" if spares_words else f"(?i:{_any(words)})"
    return re.compile(rf"(?<!{LETTER})(?:(?i:{_any(whole)})|{plain})(?!{LETTER})")


def _any(patterns: set[str]) -> str:
    return "|".join(sorted(patterns, key=lambda each: (-len(each), each))) or NOTHING
