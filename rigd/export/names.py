"""Finds people's names and consent references in text, however they are spelt."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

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
    people: frozenset[str] = frozenset()
    references: frozenset[str] = frozenset()

    def including(self, people: Iterable[str | None], references: Iterable[str | None]) -> Self:
        return type(self)(
            self.people.union(filter(None, people)), self.references.union(filter(None, references))
        )

    def hidden(self, text: str) -> str:
        return self._hidden(text, lambda *_: False)

    def hidden_in_instruction(self, text: str) -> str:
        """An operator called Rose or Tom Glass must not change what a policy is told to do."""
        surnames = _sought(self)[1]

        def is_ordinary(word: str, at: int) -> bool:
            if word in ORDINARY:
                return at == 0 or text[at].islower()
            return word.isdigit() or (word in surnames and text[at].islower())

        return self._hidden(text, is_ordinary)

    def _hidden(self, text: str, is_spared: Callable[[str, int], bool]) -> str:
        places = [at for at, letter in enumerate(text) for _ in _plain(letter)] + [len(text)]
        kept, done = [], 0
        for found in _sought(self)[0].finditer("".join(map(_plain, text))):
            if not is_spared(found[0], start := places[found.start()]):
                kept += [text[done:start], HIDDEN]
                done = places[found.end()]
        return "".join([*kept, text[done:]])


@lru_cache(maxsize=8)
def _sought(names: Names) -> tuple[re.Pattern[str], set[str]]:
    """The pattern for plain text, and those of its words that begin nobody's name."""
    wholes = [_words(name) for name in names.people | names.references]
    parts = [_words(name.partition("@")[0]) for name in names.people]
    parts = [[word for word in words if word.isalpha()] for words in parts]
    singles = [[word] for words in parts for word in words]
    spellings = {_spelling(words) for words in wholes + singles if _is_telling(words)}
    longest_first = "|".join([ACCOUNT, *sorted(spellings, key=lambda each: (-len(each), each))])
    surnames = {word for words in parts for word in words[1:]} - {w[0] for w in parts if w}
    return re.compile(rf"(?<!{LETTER})(?:{longest_first})(?!{LETTER})"), surnames


def _is_telling(words: list[str]) -> bool:
    name = " ".join(words)
    return (len(name) >= SHORTEST_NAME or not name.isascii()) and not {*words} <= NOBODY


def _spelling(words: list[str]) -> str:
    may_run_together = sum(map(len, words)) >= SHORTEST_RUN_TOGETHER or not words[0].isascii()
    return (r"[\W_]*" if may_run_together else r"[\W_]+").join(words)


def _words(name: str) -> list[str]:
    return WORD.findall("".join(map(_plain, name)))


@cache
def _plain(letter: str) -> str:
    """Without its case, width and accents."""
    bare = ACCENTS.sub("", unicodedata.normalize("NFKD", letter.casefold()))
    return unicodedata.normalize("NFC", bare)
