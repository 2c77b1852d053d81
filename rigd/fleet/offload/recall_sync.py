"""An offload's part in recalls: passing them on, and carrying out those that erase."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rigd.episode.ids import ID_PATTERN
from rigd.errors import RigdError
from rigd.store import recalling
from rigd.store.erasure.erase import erase_everywhere
from rigd.store.erasure.holdings import SPARE_NONE, Inventory, Spare, traces_of
from rigd.store.erasure.near_misses import near_misses
from rigd.store.erasure.traces import Traces
from rigd.store.erasure.unfinished import unfinished_under
from rigd.store.offload_log import OffloadLog
from rigd.store.recalls import QUARANTINE, Recall, parse_recall
from rigd.store.store import Store


@dataclass
class RecallSync:
    """The recalls of one offload, and what came of those that erase."""

    store: Store
    destination: Store
    log: OffloadLog
    erased: int = 0  # Episodes, here.
    waiting: set[str] = field(default_factory=set)  # Erasures that would take something here.
    finished: set[str] = field(default_factory=set)  # Those of which nothing is left here.
    _arriving: list[Recall] = field(default_factory=list)

    def exchange(self) -> Iterator[str]:
        """Copy recalls both ways, and yield problems. An unreadable one is not passed on."""
        store, destination = self.store, self.destination
        for source, sink in ((store, destination), (destination, store)):
            new = {*source.documents("recalls")} - {*sink.documents("recalls")}
            found = {}
            for key in sorted(new):
                content = source.backend.read(key)
                try:
                    found[content] = _checked(content, key, source)
                except RigdError as error:
                    yield str(error)
            self._arriving = list(found.values())
            for content, recall in found.items():
                if sink is store and recall.erase:
                    recalling.quarantine(store, recall.id)
                sink.backend.write(recall.key, content)
            self._arriving = []
        in_force = {recall.id for recall in store.recalls()}
        for lifted in (
            {*store.backend.names(QUARANTINE)} - in_force - {*destination.backend.names(QUARANTINE)}
        ):
            recalling.quarantine(destination, lifted)  # So that the lift counts there too.

    def carry_out(self) -> Iterator[str]:
        """Carry out the erasures that are due, and yield problems, which stop no copying."""
        store, inventory = self.store, Inventory(self.store)
        spare = defaultdict[str, Spare](lambda: Spare(later=True, relabelled=True))
        # One that covers nothing here has warned nobody, and so is never carried out from here.
        for recall in recalling.quarantined(store):
            is_due = recalling.quarantine_end(store, recall) <= datetime.now(UTC)
            if is_due and self._remaining(inventory, recall) is not None:
                recalling.release(store, recall.id)
                spare[recall.id] = Spare(later=True)  # Its warnings counted the relabelled too.
        waiting = recalling.quarantined(store)
        for recall in (each for each in self.erasures() if each not in waiting):
            remains = self._remaining(inventory, recall, spare[recall.id]) is not None
            if remains or not self.log.has("cleared", recall.key):
                yield from self._erase(recall, spare[recall.id])
                inventory = Inventory(store)
        # Last, since one recall may have erased what another spares, or waits to erase.
        for recall in self.erasures():
            sparing = Spare(later=True) if recall in waiting else spare[recall.id]
            yield from _spared(store, recall, inventory.under(recall, sparing).spared)
            if (count := self._remaining(inventory, recall)) is None:
                self.finished.add(recall.id)
            elif recall in waiting:
                self.waiting.add(recall.id)
                yield self._waits(recall, count)

    def erasures(self) -> list[Recall]:
        """The recalls that erase, with those in quarantine and those that found no room here."""
        return [recall for recall in (*self.store.recalls(), *self._arriving) if recall.erase]

    def traces(self) -> Traces:
        """What must not be sent, though it may not be erased here yet."""
        recalls, inventory = self.erasures(), Inventory(self.store)
        held = [inventory.under(recall) for recall in recalls]
        episodes = {key for each in held for key in each.episodes} | self.store.erased()
        if recalls:
            here = {path.stem for path in self.store.episodes()}
            episodes |= self.destination.erased() - here
        return traces_of(recalls, episodes, held)

    def _erase(self, recall: Recall, spare: Spare) -> Iterator[str]:
        """Erase here, and again at the destination, where something may have been missed."""
        yield from near_misses([self.store], recall)
        erasure = erase_everywhere([self.store, self.destination], recall, spare)
        if here := erasure.holdings.get(self.store):
            self.erased += len(here.files)
        if there := erasure.holdings.get(self.destination):
            yield from _spared(self.destination, recall, there.spared)
        yield from (*erasure.doubts, *erasure.problems)
        self.log.add("uncleared" if erasure.problems else "cleared", recall.key)

    def _remaining(
        self, inventory: Inventory, recall: Recall, spare: Spare = SPARE_NONE
    ) -> int | None:
        """How many takes it covers, or None if the store has nothing at all of that consent."""
        held = inventory.under(recall, spare)
        takes = list(unfinished_under(self.store, recall, spare_later=spare.later))
        return len(held.files) + len(takes) if held.episodes or held.is_in_shifts or takes else None

    def _waits(self, recall: Recall, count: int) -> str:
        due_at = recalling.quarantine_end(self.store, recall)
        return (
            f"Recall {recall.id}, by {recall.by}, came from {self.destination.address()} and "
            f"erases the consent '{recall.consent}'. Its episodes here, {count}, are no longer "
            f"exported, and will be erased after {due_at:%Y-%m-%d}. "
            f"Erase them now: rigd recall --confirm {recall.id}. "
            f"If it is false: rigd recall --lift {recall.id}."
        )


def _checked(content: bytes, key: str, store: Store) -> Recall:
    recall = parse_recall(content, store.address(key))
    if recall.key != key or not ID_PATTERN.fullmatch(recall.id):
        raise RigdError(f"{store.address(key)} is not named after its recall. Move it away.")
    return recall


def _spared(store: Store, recall: Recall, episodes: set[str]) -> Iterator[str]:
    if episodes:
        yield (
            f"Episodes in {store.address()} that began after the consent '{recall.consent}' was "
            f"withdrawn, or that only a label ties to it: {len(episodes)}, such as "
            f"{min(episodes)}. They are neither copied nor exported. "
            "Move them away, or erase them: repeat `rigd recall --erase` there."
        )
