"""Looks up in a store the names that filters give, so that a typing mistake is an error."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from rigd.episode.ids import ID_PATTERN, day_of
from rigd.errors import RigdError, did_you_mean
from rigd.store.filters import FAILURE_CLASS, KEYED_COLUMNS
from rigd.store.store import Store

# Gives these columns of every episode, a day at a time, with the newest day first.
Scan = Callable[[Sequence[str]], Iterator[pa.Table]]
MOST_NAMED = 3


def whole_ids(
    typed: Collection[str], days: Iterable[str], ids_of: Callable[[str], Iterable[str]], where: str
) -> frozenset[str]:
    """The IDs that are meant by these, each of which is whole or is a unique part of one."""
    whole = set(filter(ID_PATTERN.fullmatch, typed))
    parts = {*typed} - whole
    days = {*days} if parts else {*days} & {*map(day_of, whole)}
    known = {key for day in days for key in ids_of(day)}
    unknown, listed = whole - known, pa.array(known if parts else (), pa.string())
    for part in sorted(parts):
        found = listed.filter(pc.match_substring(listed, part, ignore_case=True)) if part else ()
        if len(found) > 1:
            raise RigdError(f"'{part}' fits {len(found)} episodes. Give more of the ID.")
        if not found:
            unknown.add(part)
            break  # Each search reads every ID, and a wrong file may have thousands of words.
        whole.add(found[0].as_py())
    if unknown:
        named = " or ".join(f"'{key[:80]}'" for key in sorted(unknown)[:MOST_NAMED])
        more = f", nor {len(unknown) - MOST_NAMED} more of those" * (len(unknown) > MOST_NAMED)
        raise RigdError(f"No episode in {where} is called {named}{more}. See `rigd ls`.")
    return frozenset(whole)


def check_keys(pairs: Mapping[str, Sequence[str]], scan: Scan) -> None:
    """Raises unless some episode has each key of --where, and each failure class exists."""
    if FAILURE_CLASS in pairs:
        from rigd.episode.meta import FailureClass  # pydantic is slow to import.

        typed = {text.strip().lower() for text in pairs[FAILURE_CLASS] if "*" not in text}
        _check(typed - {""}, [get_args(FailureClass)], "There is no failure class")
    _check(pairs, _keys(scan), "No episode has a variation or a tag called")


def check_gates(names: Collection[str], scan: Scan, store: Store) -> None:
    """Raises unless each gate is rigd's own, or has judged episodes of this store."""
    _check(names, _gates(scan, store), "There is no gate")


def _check(typed: Collection[str], sources: Iterable[Iterable[str]], complaint: str) -> None:
    """Raises unless each name is in some source. It reads no further once all are found."""
    known: set[str] = set()
    for names in sources:
        known.update(names)
        if known.issuperset(typed):
            return
    unknown = min({*typed} - known)
    raise RigdError(f"{complaint} '{unknown}'. {did_you_mean(unknown, known)}")


def _keys(scan: Scan) -> Iterator[list[str]]:
    yield [FAILURE_CLASS]
    for rows in scan(KEYED_COLUMNS):
        for column in rows.columns:
            yield column.combine_chunks().keys.unique().to_pylist()


def _gates(scan: Scan, store: Store) -> Iterator[list[str]]:
    from rigd.gates.gate import built_in_gates

    yield ["any", *built_in_gates()]
    newest: dict[str, str] = {}  # The key of each station's newest episode.
    for rows in scan(["flags", "refused_by", "station", "key"]):
        yield pc.list_flatten(rows["flags"]).unique().to_pylist()
        yield rows["refused_by"].drop_null().unique().to_pylist()
        newest = (
            dict(zip(rows["station"].to_pylist(), rows["key"].to_pylist(), strict=True)) | newest
        )
    # A plugin's gate that every take has passed is named only in the files.
    from rigd.episode.reader import Episode

    for key in newest.values():
        with suppress(RigdError, FileNotFoundError), Episode(store.backend.open(key)) as episode:
            yield [gate["name"] for gate in episode.verdict["gates"]]
