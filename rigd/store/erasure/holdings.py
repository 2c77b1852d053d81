"""What a store has of a withdrawn consent."""

from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from rigd.store.backends import StoreBackend
from rigd.store.erasure.traces import rests_on, stints_of
from rigd.store.index import manifest
from rigd.store.index.days import Index
from rigd.store.index.rows import CRITERIA, covered
from rigd.store.recalls import Recall, stand_in
from rigd.store.stints import Stint


@dataclass
class Holdings:
    files: set[str] = field(default_factory=set)  # The episodes that it holds.
    episodes: set[str] = field(default_factory=set)  # Those, and any that it once held.
    spared: set[str] = field(default_factory=set)
    operators: set[str] = field(default_factory=set)  # Their stand-ins.
    namesakes: set[str] = field(default_factory=set)  # Those of them that other episodes name too.
    stations: set[str | None] = field(default_factory=set)  # Where they recorded.
    is_in_shifts: bool = False  # Whether a shift's log still has the reference.


class Inventory:
    """It reads a store once, when first asked, however many recalls it is asked about."""

    def __init__(self, place: StoreBackend) -> None:
        self.place = place
        self.doubts: list[str] = []  # On the files that it could not read, which may be covered.
        self._files: set[str] = set()

    @property
    def episodes(self) -> set[str]:
        """Those that the store holds, or once held."""
        return set(self._rows["id"].to_pylist())

    def under(self, recall: Recall, *, spare_later: bool = False) -> Holdings:
        """`spare_later` leaves takes that began after the recall: nobody was asked about those."""
        held, is_covered = Holdings(), covered(recall, self._rows)
        for row in self._rows.filter(is_covered).to_pylist():
            held.operators.add(stand_in(row["operator"]))
            held.stations.add(row["station"])
            is_later = row["id"] in self._files and row["started_s"] > recall.at.timestamp()
            (held.spared if spare_later and is_later else held.episodes).add(row["id"])
        held.files = held.episodes & self._files
        for stint in self._stints:
            if stint.consent and rests_on(stint, recall):
                held.operators.add(stand_in(stint.operator))
                held.stations.add(stint.station)
                held.is_in_shifts |= stint.consent != stand_in(stint.consent)
        others = pc.unique(self._rows["operator"].filter(pc.invert(is_covered)))
        held.namesakes = held.operators & set(map(stand_in, others.to_pylist()))
        return held

    @cached_property
    def _rows(self) -> pa.Table:
        index, columns = Index(self.place), ["id", *CRITERIA]
        tables = [manifest.ROWS.empty_table().select(columns)]
        for day in sorted({*index.days, *self.place.names("manifests")}):
            facts, unreadable = index.facts(day)
            self.doubts += [f"{problem} It may be covered." for problem in unreadable]
            self._files.update(facts["id"].to_pylist())
            rows, unreadable = index.current(
                day, manifest.once_each([facts, *index.described(day)])
            )
            tables.append(rows.select(columns))
        return pa.concat_tables(tables).combine_chunks()

    @cached_property
    def _stints(self) -> list[Stint]:
        return stints_of(self.place)


def names_in(holdings: list[Holdings]) -> set[str]:
    """The stand-ins of the operators whose name, wherever it stands, can only mean them."""
    operators = {name for held in holdings for name in held.operators}
    return operators.difference(*(held.namesakes for held in holdings))
