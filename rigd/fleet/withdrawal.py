"""Issuing a recall in a station's store and its destination, and telling what it did not reach."""

from collections.abc import Iterator, Sequence

from rigd.fleet.heartbeat import heartbeats_by_key
from rigd.fleet.offload.metadata_sync import fetch_labels, send_mends
from rigd.store import recalling
from rigd.store.backends.backend import UnreachableError
from rigd.store.erasure.erase import Erasure, erase_everywhere
from rigd.store.erasure.traces import Traces
from rigd.store.offload_log import copies_of
from rigd.store.recalls import Recall
from rigd.store.store import Store


def withdraw(reach: recalling.RecallReach, stores: Sequence[Store]) -> list[str]:
    """Issue a recall in a store and its destination, and erase if it says so. Returns problems."""
    recall, store, problems = reach.recall, stores[0], []
    recalling.issue(store, recall)
    for destination in stores[1:]:
        try:
            recalling.issue(destination, recall)
            # A consent may have been mended on either side since the last offload.
            fetch_labels(store, destination, Traces(episodes=store.erased()))
            send_mends(store, destination, () if recall.erase else reach.episodes)
        except (UnreachableError, OSError) as error:
            problems.append(f"The recall is not finished in {destination.address()}: {error}")
    is_known = bool(reach.episodes)
    if recall.erase:
        if recall in recalling.quarantined(store):
            recalling.release(store, recall.id)
        erasure = erase_everywhere(stores, recall)
        problems += [*erasure.problems, *erasure.doubts]
        problems += _other_copies(stores, recall, erasure.episodes)
        problems += _other_stations(store, recall, erasure)
        is_known = erasure.is_known
    if recall.consent and not is_known:
        problems.append(
            f"Nothing here has the consent '{recall.consent}', so check the reference. "
            "The recall holds for whatever arrives with it."
        )
    return problems


def _other_copies(stores: Sequence[Store], recall: Recall, ids: set[str]) -> list[str]:
    """A sentence on each other destination that these episodes were copied to."""
    store = stores[0]
    same = [each.key for each in store.withdrawals(recall)]
    copies = copies_of(store.root, ids, same) if store.is_folder else set()
    return [
        f"Episodes were also copied to {address}. Erase them there: rigd offload {address}"
        for address in sorted(copies - {each.address() for each in stores})
    ]


def _other_stations(store: Store, recall: Recall, erasure: Erasure) -> Iterator[str]:
    """A sentence on each station that recorded under the consent, and has not said it erased."""
    same = {each.id for each in store.withdrawals(recall) if each.is_like(recall)}
    own = heartbeats_by_key(store) if store.backend.names("offload") else {}
    for holder, held in erasure.holdings.items():
        for key, beat in heartbeats_by_key(holder).items():
            has_part = beat.station in held.stations or same & {*beat.erasures_waiting}
            if has_part and key not in own and not same & {*beat.erasures_finished}:
                yield (
                    f"The station {beat.station} has not said that it erased its own. Its offloads "
                    "do that within a week. To be sooner, run there: rigd offload; "
                    f"rigd recall --confirm {recall.id}; rigd offload"
                )
