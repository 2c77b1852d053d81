"""What a recall covers, and whether a consent was withdrawn. docs/fleet.md gives the format."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Container, Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, Self

from pydantic import AwareDatetime, ValidationError, model_validator

from rigd.episode.meta import Stored
from rigd.errors import RefusedError, RigdError
from rigd_calib.model import Calibration

NAMES = ("calibration", "station", "rig_revision", "consent")
STAND_IN = re.compile(r"erased-[0-9a-f]{16}")
QUARANTINE = "quarantine"  # Has a file for each erasure that came from elsewhere, until confirmed.


class Recall(Stored):
    """A rule that keeps out of training all episodes that fit its criteria, even later ones."""

    format_version: Literal[1] = 1
    id: str
    at: AwareDatetime
    by: str
    why: str
    calibration: str | None = None
    station: str | None = None
    rig_revision: int | None = None
    consent: str | None = None
    also_operator: str | None = None  # A stand-in. Their takes that name no consent rest on it too.
    since: AwareDatetime | None = None
    before: AwareDatetime | None = None
    erase: bool = False
    lifts: str | None = None  # An earlier recall, which was a mistake.

    @model_validator(mode="after")
    def _only_consent_erases(self) -> Self:
        if self.erase and not self.consent:
            raise ValueError("Only a withdrawn consent erases episodes.")
        return self

    @property
    def key(self) -> str:
        return f"recalls/{self.id}.json"

    @property
    def names(self) -> list[str]:
        """The criteria among NAMES that it sets."""
        return [name for name in NAMES if getattr(self, name) is not None]

    @property
    def span_s(self) -> tuple[float, float]:
        """The Unix times at which a covered take may begin. A recall with no criteria has none."""
        if not (self.names or self.since or self.before):
            return math.inf, math.inf
        return (
            self.since.timestamp() if self.since else -math.inf,
            self.before.timestamp() if self.before else math.inf,
        )

    def fits(self, name: str, value: Any) -> bool:
        if name == "consent" and self.consent and value:
            return stand_in(value) == stand_in(self.consent)
        return bool(value == getattr(self, name))

    def is_like(self, other: "Recall") -> bool:
        """Whether both ask for the same, as a command that is repeated does."""
        keys = ("also_operator", "since", "before", "erase")
        return all(self.fits(name, getattr(other, name)) for name in (*NAMES, *keys))

    def is_also(self, operator: str | None) -> bool:
        return bool(self.also_operator and operator and stand_in(operator) == self.also_operator)

    def covers_take(self, facts: Mapping[str, Any]) -> bool:
        """Whether it covers a take, of which `facts` has NAMES, `started_s` and `operator`.

        A take that labels have changed also has `consents`, `operators` and `consent_since_s`.
        """
        since_s, before_s = self.span_s
        return since_s <= facts["started_s"] < before_s and all(
            self._withdraws(facts) if name == "consent" else self.fits(name, facts[name])
            for name in self.names
        )

    def _withdraws(self, facts: Mapping[str, Any]) -> bool:
        """Whether the take ever rested on the consent. No later label gets it out of that."""
        if any(self.fits("consent", each) for each in facts.get("consents") or [facts["consent"]]):
            return True
        since_s = facts.get("consent_since_s")
        had_none = not facts["consent"] if since_s is None else since_s > self.at.timestamp()
        return had_none and any(
            map(self.is_also, facts.get("operators") or [facts.get("operator")])
        )


def plain_reference(typed: str) -> str:
    """A consent's reference, the same in any case, width, spacing and kind of dash."""
    letters = unicodedata.normalize("NFKC", typed).casefold().replace("\N{MINUS SIGN}", "-")
    changed = {"Pd": "-", "Cf": ""}  # Dashes, and marks that cannot be seen.
    text = "".join(changed.get(unicodedata.category(letter), letter) for letter in letters)
    return " ".join(text.split())


@lru_cache(4096)
def stand_in(name: str) -> str:
    """What an erasure writes for an operator or a reference, by which rigd knows them again."""
    if STAND_IN.fullmatch(name):
        return name
    digest = hashlib.sha256(plain_reference(name).encode(errors="replace")).hexdigest()
    return f"erased-{digest[:16]}"


def look_alike(one: str, other: str) -> bool:
    """Whether two names have the same words and numbers, as `C-0192` and `c 192` do."""

    def parts(name: str) -> list[str]:
        return [part.lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", plain_reference(name))]

    return parts(one) == parts(other) != []


def parse_recall(content: bytes, address: str) -> Recall:
    try:
        return Recall.model_validate_json(content.decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        # Passing over it would let recalled episodes into training.
        raise RigdError(
            f"{address} is not a recall that this release can read. "
            "Restore it from another copy, or move it away."
        ) from None


def in_force(recalls: Iterable[Recall], quarantined: Container[str]) -> list[Recall]:
    """The recalls not lifted, oldest first. An erasure can be lifted only while `quarantined`."""
    recalls = sorted(recalls, key=lambda recall: recall.id)
    lifted = {recall.lifts for recall in recalls}
    return [
        recall
        for recall in recalls
        if not recall.lifts
        and (recall.id not in lifted or (recall.erase and recall.id not in quarantined))
    ]


def calibration_hash(calibration: Mapping[str, Any] | None) -> str | None:
    """The hash by which a recall names an episode's /calibration."""
    return Calibration.model_validate(calibration).content_hash if calibration else None


def check_consent(recalls: Iterable[Recall], reference: str | None, now: datetime) -> None:
    """Refuse a reference whose consent was withdrawn, however it is typed."""
    for recall in recalls:
        if not (reference and recall.consent) or now.timestamp() >= recall.span_s[1]:
            continue
        if recall.fits("consent", reference) or look_alike(reference, recall.consent):
            raise RefusedError(
                f"The consent '{recall.consent}' was withdrawn (recall {recall.id}). "
                "A new consent needs a new reference."
            )
