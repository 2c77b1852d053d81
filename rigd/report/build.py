"""From a selection to its report."""

from datetime import UTC, datetime

from rigd.report.corpus import opened
from rigd.report.model import Report, Targets
from rigd.report.sections import balance, rigs, stations, wording, work, yields
from rigd.store.catalog import Catalog
from rigd.store.filters import Filters
from rigd.store.heartbeat import heartbeats_in


def build(catalog: Catalog, filters: Filters, targets: Targets) -> Report:
    now = datetime.now(UTC)
    is_past = bool(filters.before and filters.before < now)
    with opened(catalog, filters, min(now, filters.before or now)) as corpus:
        # Heartbeats tell of today, and of whole stations.
        beats = {} if is_past or catalog.snapshot else heartbeats_in(catalog.place)
        if filters.columns:
            names = {row["station"] for row in corpus.rows("SELECT DISTINCT station FROM episodes")}
            beats = {name: beat for name, beat in beats.items() if name in names}
        sections = {
            "fleet": stations.section(
                corpus, beats, catalog.index.problems, catalog.deletions(filters)
            ),
            "yield": yields.section(corpus),
            "rigs": rigs.section(corpus, catalog.place),
            "work": work.section(corpus),
            "corpus": balance.section(corpus, targets),
            "wording": wording.section(corpus),
        }
        return Report(catalog.place.address(), corpus.now, yields.totals(corpus), sections)
