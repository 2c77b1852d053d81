"""Keeps people out of an export: hides their names in text, and gives them pseudonyms."""

import hmac
import os
import re
import secrets
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Self

from rigd.episode.durable import make_folder
from rigd.store.recalls import stand_in

KEY_BYTES = 32
PSEUDONYM_DIGITS = 16
HIDDEN = "[name]"
SHORTEST_NAME = 3  # A shorter one, found in a text, is more likely something else.
SHORTEST_RUN_TOGETHER = 6  # "form7731" is FORM-7731, but "c1" is not C-1.
LETTER = r"[^\W_\u2e80-\U0010ffff]"  # East Asian scripts put no space around a name.
WORD = re.compile(r"[^\W_]+")
ACCENTS = re.compile("[\u0300-\u036f]")
ACCOUNT = r"(?:(?<=/home/)|(?<=/users/))[^/\s]+"
# What accounts and shifts are called when they are not called after a person.
NOBODY = frozenset(
    """admin arm bench crew day default demo guest lab left night none operator review reviewer rigd
    right robot root shift sim station team teleop test the user""".split()  # noqa: SIM905
)
# Names that an instruction may well have as ordinary words.
ORDINARY = frozenset(
    """amber art ash basil bill black blue brown can candy cherry chip chuck clay crystal daisy
    don drew ginger gold gray green grey iris jack jade lily mark mat max may min olive pan pat peg
    pen penny pepper pin ray red rob rod rose ruby sage silver skip tin violet white
    will""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Names:
    """People's names and consent references, to be hidden in text however they are spelt."""

    people: frozenset[str] = frozenset()
    references: frozenset[str] = frozenset()

    def including(self, people: Iterable[str | None], references: Iterable[str | None]) -> Self:
        return type(self)(
            self.people.union(filter(None, people)), self.references.union(filter(None, references))
        )

    def hidden(self, text: str) -> str:
        return self._hidden(text, lambda *_: False)

    def hidden_in_instruction(self, text: str) -> str:
        """Hides names, but spares those that read as ordinary words.

        An operator called Rose or Tom Glass must not change what a policy is told to do.
        """
        surnames = _pattern_of(self)[1]

        def is_ordinary(word: str, at: int) -> bool:
            if word in ORDINARY:
                return at == 0 or text[at].islower()
            return word.isdigit() or (word in surnames and text[at].islower())

        return self._hidden(text, is_ordinary)

    def _hidden(self, text: str, is_spared: Callable[[str, int], bool]) -> str:
        places = [at for at, letter in enumerate(text) for _ in _plain(letter)] + [len(text)]
        kept, done = [], 0
        for found in _pattern_of(self)[0].finditer("".join(map(_plain, text))):
            if not is_spared(found[0], start := places[found.start()]):
                kept += [text[done:start], HIDDEN]
                done = places[found.end()]
        return "".join([*kept, text[done:]])


@lru_cache(maxsize=8)
def _pattern_of(names: Names) -> tuple[re.Pattern[str], set[str]]:
    """The pattern that finds the names in plain text, and the words that are only surnames."""
    wholes = [_words(name) for name in names.people | names.references]
    parts = [_words(name.partition("@")[0]) for name in names.people]
    parts = [[word for word in words if word.isalpha()] for words in parts]
    singles = [[word] for words in parts for word in words]
    spellings = {_spelling(words) for words in wholes + singles if _identifies_somebody(words)}
    longest_first = "|".join([ACCOUNT, *sorted(spellings, key=lambda each: (-len(each), each))])
    surnames = {word for words in parts for word in words[1:]} - {w[0] for w in parts if w}
    return re.compile(rf"(?<!{LETTER})(?:{longest_first})(?!{LETTER})"), surnames


def _identifies_somebody(words: list[str]) -> bool:
    name = " ".join(words)
    return (len(name) >= SHORTEST_NAME or not name.isascii()) and not {*words} <= NOBODY


def _spelling(words: list[str]) -> str:
    may_run_together = sum(map(len, words)) >= SHORTEST_RUN_TOGETHER or not words[0].isascii()
    return (r"[\W_]*" if may_run_together else r"[\W_]+").join(words)


def _words(name: str) -> list[str]:
    return WORD.findall("".join(map(_plain, name)))


@cache
def _plain(letter: str) -> str:
    """The letter without its case, width and accents."""
    bare = ACCENTS.sub("", unicodedata.normalize("NFKD", letter.casefold()))
    return unicodedata.normalize("NFC", bare)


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
    """Keyed hashes that stand for operators and consent references."""

    key: bytes = field(default_factory=users_key, repr=False)

    @property
    def key_id(self) -> str:
        """An ID that tells one key from another, and does not reveal it."""
        return self.of("")

    def of(self, name: str) -> str:
        """A name's pseudonym. The hash that a recall stores for the name has the same one."""
        return hmac.digest(self.key, stand_in(name).encode(), "sha256").hex()[:PSEUDONYM_DIGITS]


@dataclass(frozen=True)
class Privacy:
    """The names that an export hides in text, and its pseudonyms."""

    names: Names = Names()
    pseudonyms: Pseudonyms = field(default_factory=Pseudonyms)
