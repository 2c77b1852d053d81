"""Reads the task cards and their counts, away from the supervisor's loop."""

import threading
import time
from dataclasses import replace

from rigd.cards.deck import Deck, DeckReader, cards_folder
from rigd.cards.tally import Tally, TallyReader
from rigd.config.station import Station
from rigd.episode.store import Store

PERIOD_S = 0.5


class Clerk:
    def __init__(self, station: Station) -> None:
        self.latest: tuple[Deck, Tally] | None = None
        if station.cards is not None:
            # A folder that stations share is on a network, where a read can hang.
            threading.Thread(target=self._read, args=[station], name="clerk", daemon=True).start()

    def _read(self, station: Station) -> None:
        decks, tallies = DeckReader(cards_folder(station)), TallyReader(Store(station.store_root))
        tally = Tally()
        while True:
            deck = decks.read()
            try:
                tally = tallies.read()
            except OSError as error:
                problem = f"Cannot count takes from {error.filename}: {error.strerror}."
                deck = replace(deck, problems=(*deck.problems, problem))
            self.latest = (deck, tally)
            time.sleep(PERIOD_S)
