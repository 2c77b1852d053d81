"""One task card. docs/task-cards.md gives its format."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rigd.config.station import digest
from rigd.errors import did_you_mean
from rigd.gates.rules import GateTables
from rigd_drivers.device import Settings
from rigd_drivers.streams import Name

PLACEHOLDER = re.compile(r"\{\s*(\w[\w -]*?)\s*\}")


def _trimmed(text: str) -> str:
    if not text.strip():
        raise ValueError("This may not be empty")
    # Pasted text looks the same as typed text, and must count as the same.
    return unicodedata.normalize("NFC", text.strip()).replace("\N{NO-BREAK SPACE}", " ")


def _word(value: object) -> str:
    """A text or a whole number, as text. A fraction is refused, since 1.10 would become 1.1."""
    if type(value) not in (str, int):
        raise ValueError("Put this in quotes")
    return _trimmed(str(value))


def _distinct(texts: tuple[str, ...]) -> tuple[str, ...]:
    if twice := [text for text in texts if texts.count(text) > 1]:
        raise ValueError(f"'{twice[0]}' is listed twice. Remove one")
    return texts


def _listed(value: object) -> object:
    if isinstance(value, dict):
        raise ValueError('This should be a list, such as ["left", "right"]')
    return value if isinstance(value, list | tuple) else [value]


def _polygon(points: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
    if len(points) < 3 or any(len(point) != 2 for point in points):
        raise ValueError("Give three corners or more, each as [x, y]")
    if not all(0 <= share <= 1 for point in points for share in point):
        raise ValueError("Give shares of the picture, from 0 to 1, and not pixels")
    return points


def _filled(levels: tuple[str, ...]) -> tuple[str, ...]:
    if not levels:
        raise ValueError("The list is empty. Fill it, or remove it")
    return levels


Text = Annotated[str, AfterValidator(_trimmed)]
Word = Annotated[str, BeforeValidator(_word)]
Words = Annotated[tuple[Word, ...], BeforeValidator(_listed), AfterValidator(_distinct)]
Levels = Annotated[Words, AfterValidator(_filled)]
Polygon = Annotated[tuple[tuple[float, ...], ...], AfterValidator(_polygon)]


def _tables(value: object) -> object:
    if isinstance(value, dict):
        raise ValueError("Head each step with two brackets: [[reset]]")
    return value


class ResetStep(Settings):
    text: Text
    photo: str | None = Field(None, pattern=r"^[^\x00]+$")
    camera: Name | None = None
    zones: dict[str, Polygon] = {}
    when: dict[Name, Levels] = {}

    @model_validator(mode="after")
    def _zones_have_a_camera(self) -> Self:
        if self.zones and not self.camera:
            raise ValueError("Zones are drawn on one camera's picture. Add `camera`")
        return self


class Blocks(Settings):
    factors: Levels  # Those that are costly to change.
    takes: int = Field(ge=1)


class TaskCard(Settings):
    format_version: Literal[1] = 1
    id: Word
    version: Word
    family: Word | None = None
    instruction: Text
    paraphrases: Words = ()
    success: Text | None = None
    scene: Text | None = None
    time_limit_s: float | None = Field(None, gt=0, le=86_400)
    quota: int | None = Field(None, ge=1)
    variation: dict[Name, Levels] = {}
    blocks: Blocks | None = None
    reset: Annotated[tuple[ResetStep, ...], BeforeValidator(_tables)] = ()
    gates: GateTables = {}

    @cached_property
    def sha256(self) -> str:
        """A hash of what the card says, which comments, spacing and line ends do not change."""
        return digest(self.model_dump(mode="json", exclude_defaults=True))

    @property
    def wordings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.instruction, *self.paraphrases]))

    def steps_for(self, variation: Mapping[str, str]) -> list[ResetStep]:
        return [
            step
            for step in self.reset
            if all(variation[factor] in levels for factor, levels in step.when.items())
        ]

    @model_validator(mode="before")
    @classmethod
    def _no_key_is_a_factor(cls, card: object) -> object:
        """Refuse a key of the card below [variation], where TOML would make it a factor."""
        variation = card.get("variation") if isinstance(card, dict) else None
        for key, value in variation.items() if isinstance(variation, dict) else ():
            # A list of scenes cannot be the card's own scene, so it is meant as a factor.
            is_factor = key in ("scene", "family") and isinstance(value, list | tuple)
            if key in cls.model_fields and not is_factor:
                raise ValueError(
                    f"variation.{key}: Move this line above [variation], or rename the factor"
                )
        return card

    @model_validator(mode="after")
    def _leaves_the_check_alone(self) -> Self:
        if "reprojection" in self.gates:
            raise ValueError("gates.reprojection: Move this limit of the check to the station file")
        return self

    @model_validator(mode="after")
    def _factors_exist(self) -> Self:
        texts = [*self.wordings, self.success, self.scene, *(step.text for step in self.reset)]
        for text in filter(None, texts):
            self._require_factors(PLACEHOLDER.findall(text), f'"{text}"')
        self._require_factors(self.blocks.factors if self.blocks else (), "blocks.factors")
        for step in self.reset:
            self._require_factors(step.when, "reset.when")
            for factor, levels in step.when.items():
                for level in set(levels) - set(self.variation[factor]):
                    hint = did_you_mean(level, self.variation[factor])
                    raise ValueError(f"reset.when: {factor} is never '{level}'. {hint}")
        return self

    def _require_factors(self, factors: Iterable[str], where: str) -> None:
        for factor in factors:
            if factor not in self.variation:
                hint = did_you_mean(factor, self.variation) if self.variation else "Add it."
                raise ValueError(f"{where}: [variation] has no '{factor}'. {hint}")


def fill(text: str, variation: Mapping[str, str]) -> str:
    """Replace each `{factor}` in a text with its level."""
    return PLACEHOLDER.sub(lambda match: variation[match[1]], text)
