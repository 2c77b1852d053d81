"""The filters that choose episodes. The values of one are alternatives, and all filters must hold.

Each is a field of `Filters`, from which the commands' options, Review's parameters and Python's
keywords are made. masks.py applies them: every command imports this, so it loads no pyarrow.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial
from typing import Annotated, Any, Self, get_type_hints

from rigd.episode.ids import day_of
from rigd.errors import RigdError, did_you_mean
from rigd.store.id_lists import ids_in_file, ids_in_texts

Texts = Sequence[str] | None

OUTCOMES = ("success", "failure", "none")
FAILURE_CLASS = "failure_class"  # The one key of --where that is in no variation or tags.
KEYED_COLUMNS = ("variation", "tags")


def check_text(*texts: str | None) -> None:
    """Raises if the terminal gave bytes that are not UTF-8."""
    try:
        "".join(filter(None, texts)).encode()
    except UnicodeEncodeError:
        raise RigdError("That text is not UTF-8. Set the terminal to UTF-8.") from None


def moment(given: str | date | None, option: str, *, end: bool = False) -> datetime | None:
    """The UTC time that a user means. With `end`, a day stands for its end."""
    if given is None:
        return None
    text = str(given).strip()
    try:
        if ago := re.fullmatch(r"(\d+) ?([hd])", text):
            return datetime.now(UTC) - timedelta(hours=int(ago[1]) * {"h": 1, "d": 24}[ago[2]])
        at = datetime.fromisoformat(text)
        if _day_in(text):
            return at.replace(tzinfo=UTC) + timedelta(days=end)
        if at.tzinfo is None:
            raise RigdError(
                f"{option}: '{text}' has no time zone. Write {at.isoformat()}Z for UTC, or give "
                f"the offset, as in {at.astimezone().isoformat()} for this machine's zone."
            )
        return at.astimezone(UTC)
    except (ValueError, OverflowError):
        raise RigdError(
            f"{option}: '{text}' is not a time. Write 2026-03-02, 2026-03-02T14:30Z, 12h or 7d."
        ) from None


def _day_in(text: str) -> date | None:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        return None


def _texts(given: object) -> list[str]:
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = [str(each) for each in several]
    check_text(*texts)
    return texts


def _days(given: object) -> list[str]:
    days = {text: _day_in(text) for text in _texts(given)}
    for text in (text for text, day in days.items() if day is None):
        raise RigdError(f"--day: '{text}' is not a day. Write it like 2026-03-02.")
    return [str(day) for day in days.values()]


def _outcomes(given: object) -> list[str]:
    outcomes = _texts(given)
    for outcome in {*outcomes} - {*OUTCOMES}:
        raise RigdError(f"There is no outcome '{outcome}'. {did_you_mean(outcome, OUTCOMES)}")
    return outcomes


def _pairs(given: object) -> dict[str, list[str]]:
    """The wanted values by key, from texts like KEY=VALUE or from a mapping."""
    if isinstance(given, Mapping):
        given = [f"{k}={text}" for k, v in given.items() for text in _texts("" if v is None else v)]
    pairs: dict[str, list[str]] = {}
    for text in _texts(given):
        key, equals, value = text.partition("=")
        if not (key.strip() and equals):
            raise RigdError(f"--where: '{text}' is not KEY=VALUE. Write it like side=left.")
        pairs.setdefault(key.strip(), []).append(value)
    return pairs


def _yes_or_no(given: object) -> bool:
    if (text := str(given).lower()) not in ("true", "false"):
        raise RigdError(f"'{given}' is neither true nor false. Give one of those.")
    return text == "true"


def _count(given: object) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,17}", str(given)):
        raise RigdError(f"--last: '{given}' is not a number of episodes. Give one, such as 20.")
    return int(str(given))


def _ids(given: object) -> frozenset[str]:
    return ids_in_texts(_texts(given))


def _listed_ids(given: object) -> frozenset[str]:
    files = given if isinstance(given, list | tuple) else [given]
    return frozenset().union(*(ids_in_file(str(file)) for file in files))


_since, _until = partial(moment, option="--since"), partial(moment, option="--until", end=True)


@dataclass(frozen=True)
class Option:
    """How a user gives a filter."""

    metavar: str  # Or, for a yes or no, the name of the opposite option.
    help: str
    parse: Callable[[Any], Any] = _texts
    kind: Any = list[str]  # Its type on the command line.
    name: str | None = None  # If it is not the field's.


_switch = partial(Option, parse=_yes_or_no, kind=bool)


@dataclass(frozen=True, eq=False)
class Filters:
    """A choice of episodes. A filter that is None takes all, and an empty one takes none."""

    id: Annotated[
        Collection[str] | None,
        Option("ID", "This one. A unique part will do.", _ids),
        Option("FILE", "Those that it lists; - is a pipe.", _listed_ids, name="ids_from"),
    ] = None
    task: Annotated[Texts, Option("TEXT", "An instruction, card or family. * is any text.")] = None
    operator: Annotated[Texts, Option("NAME", "Repeat a filter for several.")] = None
    station: Annotated[Texts, Option("NAME", "Recorded there.")] = None
    shift: Annotated[Texts, Option("ID", "Recorded in it.")] = None
    day: Annotated[Texts, Option("DAY", "Begun on this UTC day.", _days)] = None
    since: Annotated[
        datetime | None, Option("TIME", "A UTC day, a time, or 12h or 7d ago.", _since, str)
    ] = None
    before: Annotated[
        datetime | None, Option("TIME", "A day counts to its end.", _until, str, name="until")
    ] = None
    outcome: Annotated[Texts, Option("LABEL", "success, failure or none.", _outcomes)] = None
    where: Annotated[
        Mapping[str, Sequence[str]] | None,
        Option("KEY=VALUE", "With this variation, tag or failure_class.", _pairs),
    ] = None
    flag: Annotated[Texts, Option("GATE", "Flagged by it, or by 'any'.")] = None
    without_flag: Annotated[Texts, Option("GATE", "Not flagged by it.")] = None
    text: Annotated[Texts, Option("WORDS", "With all these in its texts.")] = None
    saved: Annotated[bool | None, _switch("refused", "By its latest verdict.")] = None
    excluded: Annotated[bool | None, _switch("not_excluded", "By a label.")] = None
    recalled: Annotated[bool | None, _switch("not_recalled", "By a recall.")] = None
    usable: Annotated[bool | None, _switch("not_usable", "A success that exports take.")] = None
    last: Annotated[int | None, Option("N", "Only the newest that fit.", _count, int)] = None

    def __post_init__(self) -> None:
        if self.since and self.before and self.since >= self.before:
            raise RigdError("--since is later than --until. Swap them.")

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Self:
        """Parses and checks filters as a user gave them, by the names of their options."""
        values: dict[str, Any] = {}
        for name, raw in given.items():
            if name not in OPTIONS and name not in OPPOSITES:
                known = [*OPTIONS, *OPPOSITES]
                raise RigdError(f"There is no filter '{name}'. {did_you_mean(name, known)}")
            if raw is None:
                continue
            field, option = OPTIONS[OPPOSITES.get(name, name)]
            value = option.parse(raw)
            if name in OPPOSITES:
                value = not value
            if field == "id":
                value |= values.get(field, frozenset())
            elif values.get(field, value) != value:
                raise RigdError(f"'{field}' and '{option.metavar}' contradict. Give one of them.")
            values[field] = value
        return cls(**values)

    @cached_property
    def row_tests(self) -> dict[str, Any]:
        """The filters that are set, but for `last`, which `Catalog.resolved` turns into IDs."""
        values = {field: getattr(self, field) for field, _ in OPTIONS.values() if field != "last"}
        return {field: value for field, value in values.items() if value is not None}

    def reaches(self, day: str) -> bool:
        """Whether an episode of this day could fit."""
        return (
            (self.since is None or day >= self.since.date().isoformat())
            and (self.before is None or day <= self.before.date().isoformat())
            and (self.day is None or day in self.day)
            and (self.id is None or day in self._days_of_ids)
        )

    @cached_property
    def _days_of_ids(self) -> set[str]:
        return set(map(day_of, self.id or ()))


# By the name that a user gives: the field that it sets, and its declaration.
OPTIONS: dict[str, tuple[str, Option]] = {
    declared.name or field: (field, declared)
    for field, hint in get_type_hints(Filters, include_extras=True).items()
    for declared in hint.__metadata__
}
OPPOSITES = {each.metavar: name for name, (_, each) in OPTIONS.items() if each.kind is bool}
