"""Builds the report on the episodes that fit the filters."""

from datetime import UTC, datetime

from rigd.fleet.heartbeat import heartbeats_in
from rigd.report.corpus import open_corpus
from rigd.report.model import Report
from rigd.report.sections import balance, rigs, skews, stations, wording, work, yields
from rigd.shift.cards.deck import Deck
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters


def build(catalog: Catalog, filters: Filters, deck: Deck) -> Report:
    now, filters = datetime.now(UTC), catalog.resolved(filters)
    is_past = bool(filters.before and filters.before < now)
    with open_corpus(catalog, filters, min(now, filters.before or now)) as corpus:
        # Heartbeats tell of today, and of whole stations.
        beats = {} if is_past or catalog.snapshot else heartbeats_in(catalog.store)
        if filters.row_tests:
            names = {row["station"] for row in corpus.rows("SELECT DISTINCT station FROM episodes")}
            beats = {name: beat for name, beat in beats.items() if name in names}
        sections = {
            "fleet": stations.section(
                corpus, beats, catalog.index.problems, catalog.deletions(filters)
            ),
            "yield": yields.section(corpus),
            "rigs": rigs.section(corpus, catalog.store.backend),
            "skew": skews.section(corpus, catalog),
            "work": work.section(corpus),
            "corpus": balance.section(corpus, deck),
            "wording": wording.section(corpus),
        }
        return Report(catalog.store.address(), corpus.now, yields.totals(corpus), sections)
