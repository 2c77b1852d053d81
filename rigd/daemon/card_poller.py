"""Reads the task cards and their counts, away from the supervisor's loop."""

from dataclasses import replace

from rigd.config.station import Station
from rigd.daemon.threads import Threads
from rigd.errors import RigdError
from rigd.shift.cards.deck import Deck, DeckReader, cards_folder
from rigd.shift.cards.tally import Tally, TallyReader
from rigd.store.store import Store

PERIOD_S = 0.5


class CardPoller:
    def __init__(self, station: Station, threads: Threads) -> None:
        self.latest: tuple[Deck, Tally] | None = None
        if station.cards is not None:
            self._decks = DeckReader(cards_folder(station), station.plugin_set)
            self._tallies = TallyReader(Store(station.store_root))
            # A folder that stations share is on a network, where a read can hang.
            threads.repeat("Reading the task cards", self._read, PERIOD_S)

    def _read(self) -> None:
        deck, tally = self._decks.read(), self.latest[1] if self.latest else Tally()
        try:
            tally = self._tallies.read()
        except (OSError, RigdError) as error:
            deck = replace(deck, problems=(*deck.problems, f"Cannot count takes: {error}"))
        finally:
            self.latest = (deck, tally)
