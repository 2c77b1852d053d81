"""An offload's part in recalls: passing them on, and carrying out those that erase."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rigd.episode.ids import ID_PATTERN
from rigd.errors import RigdError
from rigd.store.backends import Folder, StoreBackend, documents_in, tombstones_in
from rigd.store.erasure import quarantine
from rigd.store.erasure.erase import erase_everywhere
from rigd.store.erasure.holdings import Inventory, names_in
from rigd.store.erasure.near_misses import near_misses
from rigd.store.erasure.traces import Traces
from rigd.store.erasure.unfinished import unfinished_under
from rigd.store.offload_log import OffloadLog
from rigd.store.recalls import QUARANTINE, Recall, parse_recall
from rigd.store.records import recalls_in
from rigd.store.store import Store


@dataclass
class Withdrawals:
    store: Folder
    destination: StoreBackend
    ledger: OffloadLog
    erased: int = 0  # Episodes, here.
    waiting: set[str] = field(default_factory=set)  # Erasures that would take something here.
    finished: set[str] = field(default_factory=set)  # Those of which nothing is left here.
    _arriving: list[Recall] = field(default_factory=list)

    def exchange(self) -> Iterator[str]:
        """Yields problems. One that cannot be read is not passed on: it would stop every store."""
        store, destination = self.store, self.destination
        for source, sink in ((store, destination), (destination, store)):
            new = {*documents_in(source, "recalls")} - {*documents_in(sink, "recalls")}
            found = {}
            for key in sorted(new):
                content = source.read(key)
                try:
                    found[content] = _checked(content, key, source)
                except RigdError as error:
                    yield str(error)
            self._arriving = list(found.values())
            for content, recall in found.items():
                if sink is store and recall.erase:
                    quarantine.hold(store, recall.id)
                sink.write(recall.key, content)
            self._arriving = []
        in_force = {recall.id for recall in recalls_in(store)}
        for lifted in {*store.names(QUARANTINE)} - in_force - {*destination.names(QUARANTINE)}:
            quarantine.hold(destination, lifted)  # So that the lift counts there too.

    def carry_out(self) -> Iterator[str]:
        """Yields problems. A destination that forbids deleting must still get the new episodes."""
        store, inventory = self.store, Inventory(self.store)
        # One that covers nothing here has warned nobody, and so is never carried out from here.
        for recall in quarantine.waiting_in(store):
            is_due = quarantine.due_at(store, recall) <= datetime.now(UTC)
            if is_due and self._remaining(inventory, recall) is not None:
                quarantine.release(store, recall.id)
        waiting = quarantine.waiting_in(store)
        for recall in (each for each in self.erasures() if each not in waiting):
            remains = self._remaining(inventory, recall, spare_later=True) is not None
            if remains or not self.ledger.has("cleared", recall.key):
                yield from self._erase(recall)
                inventory = Inventory(store)
        # Last, since one recall may have erased what another spares, or waits to erase.
        for recall in self.erasures():
            yield from _spared(store, recall, inventory.under(recall, spare_later=True).spared)
            if (count := self._remaining(inventory, recall)) is None:
                self.finished.add(recall.id)
            elif recall in waiting:
                self.waiting.add(recall.id)
                yield self._waits(recall, count)

    def erasures(self) -> list[Recall]:
        """Also those that wait, and those that this disk had no room for."""
        return [recall for recall in (*recalls_in(self.store), *self._arriving) if recall.erase]

    def traces(self) -> Traces:
        """What must not be sent, though it may not be erased here yet."""
        recalls, inventory = self.erasures(), Inventory(self.store)
        held = [inventory.under(recall) for recall in recalls]
        episodes = {key for each in held for key in each.episodes} | tombstones_in(self.store)
        if recalls:
            here = {path.stem for path in Store(self.store.root).episodes()}
            episodes |= tombstones_in(self.destination) - here
        return Traces(recalls, episodes, names_in(held))

    def _erase(self, recall: Recall) -> Iterator[str]:
        """Whoever issued it may have been cut off, or have missed what was being sent from here."""
        yield from near_misses([self.store], recall)
        erasure = erase_everywhere([self.store, self.destination], recall, spare_later=True)
        if here := erasure.holdings.get(self.store):
            self.erased += len(here.files)
        if there := erasure.holdings.get(self.destination):
            yield from _spared(self.destination, recall, there.spared)
        yield from (*erasure.doubts, *erasure.problems)
        self.ledger.add("uncleared" if erasure.problems else "cleared", recall.key)

    def _remaining(
        self, inventory: Inventory, recall: Recall, *, spare_later: bool = False
    ) -> int | None:
        """How many takes it covers, or None if the store has nothing at all of that consent."""
        held = inventory.under(recall, spare_later=spare_later)
        takes = list(unfinished_under(Store(self.store.root), recall, spare_later=spare_later))
        return len(held.files) + len(takes) if held.episodes or held.is_in_shifts or takes else None

    def _waits(self, recall: Recall, count: int) -> str:
        return (
            f"Recall {recall.id}, by {recall.by}, came from {self.destination.address()} and "
            f"erases the consent '{recall.consent}'. Its episodes here, {count}, are no longer "
            f"exported, and will be erased after {quarantine.due_at(self.store, recall):%Y-%m-%d}. "
            f"Erase them now: rigd recall --confirm {recall.id}. "
            f"If it is false: rigd recall --lift {recall.id}."
        )


def _checked(content: bytes, key: str, place: StoreBackend) -> Recall:
    recall = parse_recall(content, place.address(key))
    if recall.key != key or not ID_PATTERN.fullmatch(recall.id):
        raise RigdError(f"{place.address(key)} is not named after its recall. Move it away.")
    return recall


def _spared(place: StoreBackend, recall: Recall, episodes: set[str]) -> Iterator[str]:
    if episodes:
        yield (
            f"Episodes in {place.address()} that began after the consent '{recall.consent}' was "
            f"withdrawn: {len(episodes)}, such as {min(episodes)}. They are neither copied "
            "nor exported. Move them away, or erase them: repeat `rigd recall --erase` there."
        )
