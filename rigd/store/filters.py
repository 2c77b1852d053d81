"""The filters that choose episodes. The values of one are alternatives, and all filters must hold.

Each is declared once, as a field of `Filters`. The commands' options, Review's parameters and
Python's keywords are made from that. Every command imports this module, so it loads no pyarrow.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, get_type_hints

from rigd.episode.ids import day_of
from rigd.errors import RigdError, did_you_mean
from rigd.store.id_lists import ids_in_file, ids_in_texts

if TYPE_CHECKING:
    import pyarrow as pa

    from rigd.store.masks import Columns

Texts = Sequence[str] | None

OUTCOMES = ("success", "failure", "none")
FAILURE_CLASS = "failure_class"  # The one key of --where that is in no variation or tags.
KEYED_COLUMNS = ("variation", "tags")
FITNESS_COLUMNS = ("saved", "recalled", "excluded", "person_in_view", "outcome", "sha256")
TASK_COLUMNS = ("task", "card", "family")
TEXT_COLUMNS = (
    *("id", "task", "notes", "reason", "excluded", "failure_class", "station", "shift", "flags"),
)


def check_text(*texts: str | None) -> None:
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


def _of_days(ids: "Columns", days: Sequence[str]) -> Any:
    return ids.like([f"{day.replace('-', '')}*" for day in days])


@dataclass(frozen=True)
class Filter:
    """How a user gives a filter, and how it is applied to the index."""

    metavar: str  # Or, for a yes or no, the name of the opposite option.
    help: str
    columns: Sequence[str] = ()  # Those that `mask` is given, with the filter's value.
    mask: Callable[["Columns", Any], Any] = lambda columns, texts: columns.like(texts)
    parse: Callable[[Any], Any] = _texts
    kind: Any = list[str]  # Its type on the command line.
    name: str | None = None  # If it is not the field's.
    for_training: bool = True  # Whether `export` and `snapshot` have it.


def _state(opposite: str, text: str, *columns: str) -> Filter:
    """A yes or no on an episode's state. Training takes only one of the two, and so lacks it."""
    return Filter(
        opposite, text, columns, lambda c, v: c.are_set(v), _yes_or_no, bool, for_training=False
    )


@dataclass(frozen=True, eq=False)
class Filters:
    """A choice of episodes. A filter that is None takes all, and an empty one takes none."""

    id: Annotated[
        Collection[str] | None,
        Filter("ID", "This one. A unique part will do.", ["id"], lambda c, v: c.among(v), _ids),
        Filter(
            "FILE",
            "Those that it lists; - is a pipe.",
            parse=ids_in_file,
            kind=Path,
            name="ids_from",
        ),
    ] = None
    task: Annotated[
        Texts,
        Filter("TEXT", "An instruction, card or family. * stands for any text.", TASK_COLUMNS),
    ] = None
    operator: Annotated[Texts, Filter("NAME", "Repeat a filter for several.", ["operator"])] = None
    station: Annotated[Texts, Filter("NAME", "Recorded there.", ["station"])] = None
    shift: Annotated[Texts, Filter("ID", "Recorded in it.", ["shift"])] = None
    day: Annotated[Texts, Filter("DAY", "Begun on this UTC day.", ["id"], _of_days, _days)] = None
    since: Annotated[
        datetime | None,
        Filter(
            "TIME",
            "A UTC day, a time, or 12h or 7d ago.",
            ["started_s"],
            lambda columns, at: columns.at_least(at.timestamp()),
            lambda given: moment(given, "--since"),
            kind=str,
        ),
    ] = None
    before: Annotated[
        datetime | None,
        Filter(
            "TIME",
            "A day counts to its end.",
            ["started_s"],
            lambda columns, at: columns.below(at.timestamp()),
            lambda given: moment(given, "--until", end=True),
            kind=str,
            name="until",
        ),
    ] = None
    outcome: Annotated[
        Texts,
        Filter(
            "LABEL",
            "success, failure or none.",
            ["outcome"],
            lambda c, v: c.like(v, "none"),
            _outcomes,
        ),
    ] = None
    where: Annotated[
        Mapping[str, Sequence[str]] | None,
        Filter(
            "KEY=VALUE",
            "With this variation, tag or failure_class.",
            [*KEYED_COLUMNS, FAILURE_CLASS],
            lambda columns, pairs: columns.have_pairs(pairs),
            _pairs,
        ),
    ] = None
    flag: Annotated[
        Texts, Filter("GATE", "Flagged by it, or by 'any'.", ["flags"], lambda c, v: c.lists(v))
    ] = None
    without_flag: Annotated[
        Texts, Filter("GATE", "Not flagged by it.", ["flags"], lambda c, v: c.lists(v, False))
    ] = None
    text: Annotated[
        Texts,
        Filter("WORDS", "With all these in its texts.", TEXT_COLUMNS, lambda c, v: c.have_words(v)),
    ] = None
    saved: Annotated[bool | None, _state("refused", "By its latest verdict.", "saved")] = None
    excluded: Annotated[bool | None, _state("not_excluded", "By a label.", "excluded")] = None
    recalled: Annotated[bool | None, _state("not_recalled", "By a recall.", "recalled")] = None
    usable: Annotated[
        bool | None,
        replace(
            _state("not_usable", "A success that an export would take.", *FITNESS_COLUMNS),
            mask=lambda columns, wanted: columns.are_usable(wanted),
        ),
    ] = None
    # It has no test of one row. `Catalog.resolved` turns it into IDs.
    last: Annotated[
        int | None, Filter("N", "Only the newest that fit.", parse=_count, kind=int)
    ] = None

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
    def _tests(self) -> list[tuple[Filter, Any]]:
        """Each filter that is set and tests rows, with its value."""
        values = ((each, getattr(self, field)) for field, each in OPTIONS.values())
        return [(each, value) for each, value in values if each.columns and value is not None]

    @property
    def columns(self) -> list[str]:
        """The columns of the index that the tests need."""
        return list(dict.fromkeys(name for test, _ in self._tests for name in test.columns))

    @property
    def without_facts(self) -> "Filters":
        """Only the filters that can be answered for an episode whose file is gone."""
        answerable = ("id", "day", "since", "before", "saved", "excluded")
        return Filters(**{name: getattr(self, name) for name in answerable})

    def apply(self, rows: "pa.Table") -> "pa.Table":
        """The rows that pass every test. They need the `columns`."""
        from rigd.store.masks import Columns

        for test, value in self._tests:
            rows = rows.filter(test.mask(Columns(rows.select(test.columns)), value))
        return rows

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
OPTIONS: dict[str, tuple[str, Filter]] = {
    declared.name or field: (field, declared)
    for field, hint in get_type_hints(Filters, include_extras=True).items()
    for declared in hint.__metadata__
}
OPPOSITES = {each.metavar: name for name, (_, each) in OPTIONS.items() if each.kind is bool}
