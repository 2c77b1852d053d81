"""Review's reading and labelling of a store, which may be a folder or a bucket."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ConfigDict, StringConstraints
from starlette.exceptions import HTTPException

from rigd.config.validation import validate
from rigd.console.messages import Json
from rigd.episode.reader import EpisodeFile
from rigd.errors import RigdError, did_you_mean
from rigd.store.catalog import EVERYTHING, Catalog
from rigd.store.filters import FAILURE_CLASS, KEYED_COLUMNS, OPTIONS, Filters
from rigd.store.listing import JSON_COLUMNS
from rigd.store.log import LabelChange
from rigd.store.masks import columns_for, fitting
from rigd.store.relabel import MOST_NAME_LETTERS, check_length, relabel
from rigd.store.second_review import Reviewed, has_a_view
from rigd.store.state import EpisodeState
from rigd.store.store import Store

COLUMNS = [*(name for name in JSON_COLUMNS if name != "key"), "notes", "person_in_view"]
# The parameter `verdict` is short for these filters.
VERDICTS: dict[str, dict[str, object]] = {
    "flagged": {"saved": True, "flag": "any"},
    **{name: {name: True} for name in ("saved", "refused", "excluded", "recalled", "usable")},
}
MOST_OFFERED_PAIRS = 500


class LabelRequest(LabelChange):
    """The body of a request that sets labels. It has no key for the verdict."""

    model_config = ConfigDict(extra="forbid")

    by: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    second_review: bool = False


class ReviewStore:
    """A store, of which Review lists the episodes that fit the command's filters."""

    def __init__(self, store: Store, filters: Filters = EVERYTHING) -> None:
        self._store, self._filters = store, filters
        self._indexing = threading.Lock()

    def listing(self, query: Mapping[str, Sequence[str]], limit: int) -> Json:
        """The newest episodes that fit a request's parameters, and the values to choose among."""
        catalog, filters = Catalog(self._store), _filters_of(query)
        with self._indexing:
            rows = catalog.rows([*{*COLUMNS, *columns_for(filters)}], self._filters)
            # `last` counts among the command's episodes, and not among all of the store's.
            found = fitting(rows, catalog.resolved(replace(filters, last=None))).select(COLUMNS)
        found = found.slice(max(0, len(found) - (filters.last or len(found))))
        newest = found.slice(max(0, len(found) - limit)).to_pylist()[::-1]
        return {
            "episodes": list(map(_listed, newest)),
            "found": len(found),
            "choices": _choices(rows),
            "unreadable": catalog.index.problems,
        }

    def with_histories(self) -> Iterator[Reviewed]:
        """Each episode with its log entries. It reads a day at a time."""
        catalog = Catalog(self._store)
        with self._indexing:
            days = catalog.days(self._filters)
        for day in days:
            histories, recorded = self._store.histories(day), {}
            with self._indexing:
                if any(entry.second_review for entries in histories.values() for entry in entries):
                    facts = catalog.index.facts(day)[0].select(["id", "outcome", "failure_class"])
                    recorded = {row["id"]: row for row in facts.to_pylist()}
                rows = catalog.rows_of(day, COLUMNS, self._filters).to_pylist()
            for row in rows:
                yield Reviewed(row, recorded.get(row["id"], row), histories.get(row["id"], []))

    @contextmanager
    def open(self, episode_id: str) -> Iterator[EpisodeFile]:
        source = self._store.backend.open(self._key(episode_id))
        with EpisodeFile(source, f"Episode {episode_id}") as episode, episode.damage_reported():
            yield episode

    def state(self, episode_id: str) -> EpisodeState:
        with self.open(episode_id) as episode:
            recorded = episode.meta, episode.verdict, episode.calibration
        return self._store.state_of(*recorded)

    def details(self, episode_id: str) -> Json:
        with self.open(episode_id) as episode:
            recorded = episode.meta, episode.verdict, episode.calibration
        state = self._store.state_of(*recorded)
        return {
            "meta": state.meta,
            "verdict": state.verdict.model_dump(mode="json"),
            "was_saved": recorded[1]["saved"],
            "recalled": state.recalled,
            "history": [each.model_dump(mode="json", exclude_unset=True) for each in state.history],
        }

    def label(self, episode_id: str, body: Json) -> None:
        request = validate(LabelRequest, body, "The labels")
        check_length("The reviewer's name", request.by, MOST_NAME_LETTERS)
        try:
            request.model_dump_json()
        except ValueError:
            raise RigdError("That text is not valid Unicode. Type it again.") from None
        changes = request.model_dump(exclude_unset=True, exclude={"by", "second_review"})
        if not changes:
            raise RigdError('Say what to set, as in {"by": "ann", "outcome": "success"}.')
        if request.second_review:
            _check_second_review(request, self.state(episode_id))
        keys = {self._store: [self._key(episode_id)]}
        relabel(keys, changes, by=request.by, second_review=request.second_review)

    def _key(self, episode_id: str) -> str:
        if key := self._store.key_of(episode_id):
            return key
        raise HTTPException(404, f"This store has no episode '{episode_id}'.")


def _listed(row: Json) -> Json:
    keyed = {name: dict(row[name] or ()) for name in KEYED_COLUMNS}
    return row | keyed | {"corrections": json.loads(row["corrections"] or "{}")}


def _filters_of(query: Mapping[str, Sequence[str]]) -> Filters:
    given: dict[str, Any] = {}
    for name, texts in query.items():
        if name == "ids_from":  # Or a request could name any file of this machine.
            raise RigdError("Review reads no file of IDs. Give them as `id`.")
        if texts := [text for text in texts if text]:  # A form also sends its empty fields.
            is_list = name in OPTIONS and OPTIONS[name][1].kind == list[str]
            given[name] = texts if is_list else texts[-1]
    verdict = given.pop("verdict", None)
    if verdict and verdict not in VERDICTS:
        raise RigdError(f"There is no verdict '{verdict}'. {did_you_mean(verdict, VERDICTS)}")
    return Filters.of(VERDICTS.get(verdict, {}) | given)


def _choices(rows: pa.Table) -> dict[str, list[str]]:
    """The values that there are, for each filter that the page offers as a menu."""
    maps = [rows[name].combine_chunks() for name in KEYED_COLUMNS]
    pairs = [pc.binary_join_element_wise(each.keys, each.items, "=") for each in maps]
    classes = pc.binary_join_element_wise(FAILURE_CLASS, rows[FAILURE_CLASS].combine_chunks(), "=")
    columns = {
        "operator": rows["operator"],
        "task": pc.coalesce(rows["card"], rows["task"]),
        "day": pc.utf8_slice_codeunits(rows["started_at"], 0, 10),
        "flag": pc.list_flatten(rows["flags"]),
        "where": pa.chunked_array([*pairs, classes]),
    }
    found = {k: sorted(filter(None, column.unique().to_pylist())) for k, column in columns.items()}
    return found | {"where": found["where"][:MOST_OFFERED_PAIRS]}


def _check_second_review(request: LabelRequest, state: EpisodeState) -> None:
    if request.outcome is None:
        raise RigdError("A second review needs an outcome. Choose success or failure.")
    if has_a_view(state.meta["operator"], state.history, request.by):
        raise RigdError(f"{request.by} recorded or labelled this episode. Ask somebody else.")
