"""The folder of task cards."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from rigd.config.location import read_toml, store_root
from rigd.config.station import Station
from rigd.config.validation import validate
from rigd.errors import RigdError, did_you_mean
from rigd.gates.plugin_gates import check_gate_tables
from rigd.plugins import Plugins
from rigd.shift.cards.card import TaskCard
from rigd_drivers.device import Settings

POLICY_FILE = "deck.toml"
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif")

ByFamily = dict[str, Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]]


class DeckPolicy(Settings):
    """The settings in deck.toml, which hold for all the cards of a folder."""

    format_version: Literal[1] = 1
    held_out_share: float = Field(0, ge=0, le=1)
    cap_hours: ByFamily = {}
    mixture: ByFamily = {}  # Weights in the corpus's timesteps.

    @field_validator("cap_hours", "mixture", mode="before")
    @classmethod
    def _no_key_is_a_family(cls, families: object) -> object:
        """Refuse a top-level key below a heading, where TOML would make it a family."""
        for key in families.keys() & cls.model_fields.keys() if isinstance(families, dict) else ():
            raise ValueError(f"Move the line with {key} above the first heading in [brackets]")
        return families

    def holds_out(self, shift_id: str) -> bool:
        """Whether a shift is held out, by a draw that anyone can repeat and nobody can steer."""
        return int(hashlib.sha256(shift_id.encode()).hexdigest(), 16) < self.held_out_share * 2**256


@dataclass(frozen=True)
class Deck:
    """One reading of the folder: its cards, its policy, and what is wrong with them."""

    folder: Path
    cards: dict[str, TaskCard] = field(default_factory=dict)  # By ID, in the order of their files.
    policy: DeckPolicy = field(default_factory=DeckPolicy)
    problems: tuple[str, ...] = ()
    policy_problem: str | None = None  # Why `policy` may not be what the folder asks for.

    def photo(self, name: str) -> Path:
        return self.folder / name.strip().replace("\\", "/")

    def find(self, card_id: str) -> TaskCard:
        if card_id not in self.cards:
            hint = did_you_mean(card_id, self.cards) if self.cards else "See `rigd card`."
            raise RigdError(f"There is no task card '{card_id}' in {self.folder}. {hint}")
        return self.cards[card_id]


def cards_folder(station: Station) -> Path:
    if station.cards is None:
        raise RigdError(
            f'This station has no task cards. Add `cards = "FOLDER"` to {station.file}.'
        )
    return store_root(station.file, station.cards)


class DeckReader:
    """Reads a folder of task cards again and again, parsing only what has changed.

    A file that breaks, or a folder that goes away, leaves the last good reading in use.
    """

    def __init__(self, folder: Path, plugins: Plugins | None = None) -> None:
        """Read `folder`. With the station's `plugins`, the cards' gate tables are checked too."""
        self._folder = folder
        self._plugins = plugins
        self._deck: Deck | None = None
        self._good: dict[Path, TaskCard | DeckPolicy] = {}
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._errors: dict[Path, str] = {}

    def read(self) -> Deck:
        folder = self._folder
        try:
            files = sorted(filter(_is_toml, folder.iterdir()))
        except OSError as error:
            problem = f"Cannot read the task cards in {folder}: {error.strerror}. Check `cards`."
            deck = self._deck or Deck(folder, policy_problem=problem)
            return replace(deck, problems=(problem,))
        for file in files:
            self._refresh(file)
        problems = [self._errors[file] for file in files if file in self._errors]
        policy, cards = DeckPolicy(), dict[str, TaskCard]()
        for file in files:
            match self._good.get(file):
                case DeckPolicy() as policy:
                    pass
                case TaskCard() as card if card.id in cards:
                    problems.append(f"{file}: Another card has the ID '{card.id}'. Change one.")
                case TaskCard() as card:
                    cards[card.id] = card
        broken = (self._errors.get(file) for file in files if _is_policy(file))
        deck = Deck(folder, cards, policy, policy_problem=next(filter(None, broken), None))
        self._deck = replace(deck, problems=(*problems, *_cross_check(deck)))
        return self._deck

    def _refresh(self, file: Path) -> None:
        if file.suffix.lower() == ".txt":
            self._errors[file] = f"{file}: An editor has added .txt to its name. Take that off."
            return
        try:
            status = file.stat()
            stamp = (status.st_ctime_ns, status.st_size)
            if self._stamps.get(file) != stamp or file in self._errors:
                self._good[file] = self._parse(file)
                self._stamps[file] = stamp
                self._errors.pop(file, None)
        except OSError as error:
            self._errors[file] = f"Cannot read {file}: {error.strerror}."
        except RigdError as error:
            self._errors[file] = " ".join(str(error).splitlines())

    def _parse(self, file: Path) -> TaskCard | DeckPolicy:
        if _is_policy(file):
            return validate(DeckPolicy, read_toml(file), file)
        card = validate(TaskCard, read_toml(file), file)
        if self._plugins:
            check_gate_tables(card.gates, self._plugins, file)
        return card


def _is_policy(file: Path) -> bool:
    return file.name.lower().removesuffix(".txt") == POLICY_FILE


def _is_toml(file: Path) -> bool:
    # Editors, and copies from a Mac, leave hidden twins.
    return file.name.lower().endswith((".toml", ".toml.txt")) and not file.name.startswith(".")


def _cross_check(deck: Deck) -> Iterator[str]:
    """Problems that no one file shows, such as a missing photo or a family with no card."""
    if not deck.cards:
        yield f"There is no usable task card in {deck.folder}. docs/task-cards.md shows one."
    for card in deck.cards.values():
        for photo in (deck.photo(step.photo) for step in card.reset if step.photo):
            if not os.access(photo, os.R_OK):
                yield f"Task card {card.id}: Cannot read the photo {photo}. Check its name."
            elif photo.suffix.lower() not in PHOTO_SUFFIXES:
                yield f"Task card {card.id}: Browsers cannot show {photo}. Save it as JPEG or PNG."
    families = {card.family for card in deck.cards.values() if card.family}
    for family in sorted({*deck.policy.cap_hours, *deck.policy.mixture} - families):
        hint = did_you_mean(family, families) if families else "Give a card that `family`."
        yield f"{deck.folder / POLICY_FILE}: No card has the family '{family}'. {hint}"
