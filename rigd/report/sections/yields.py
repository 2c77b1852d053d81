"""How much usable data the work gives, and what the rest is lost to."""

from rigd.report.corpus import Corpus
from rigd.report.model import Action, Row, Section

MOST_REFUSED_SHARE = 0.1
FEWEST_REFUSED = 3

FIGURES = """
    count(*) AS episodes,
    count(*) FILTER (usable) AS usable,
    coalesce(sum(duration_s) FILTER (usable), 0) / 3600 AS usable_hours,
    count(*) FILTER (usable) / (sum(worked_s) / 3600) AS usable_per_hour,
    count(*) FILTER (saved AND outcome = 'failure') AS failures,
    count(*) FILTER (refused) AS refused,
    avg(refused::INTEGER) FILTER (NOT discarded) AS refused_share,
    count(*) FILTER (discarded) AS discarded,
    count(*) FILTER (recalled) AS recalled,
    count(*) FILTER (excluded) AS excluded
"""
GROUPS = {
    "operator": "operator",
    "station": "station",
    "task": "job",
    "card_version": "card || ' ' || card_version",
}
LAST_DAY = """
    WITH gates AS (
        SELECT station, refused_by AS gate, count(*) AS by_gate, max_by(reason, id) AS reason
        FROM details WHERE age_days < 1 AND refused GROUP BY station, refused_by
        QUALIFY row_number() OVER (PARTITION BY station ORDER BY by_gate DESC, gate) = 1
    )
    SELECT station, gate, by_gate, reason, count(*) AS takes, count(*) FILTER (refused) AS refused
    FROM episodes JOIN gates USING (station) WHERE age_days < 1 AND NOT discarded GROUP BY ALL
"""


def totals(corpus: Corpus) -> Row:
    span = "min(day) AS first_day, max(day) AS last_day, count(DISTINCT station) AS stations"
    (whole,) = corpus.rows(f"SELECT {FIGURES}, {span} FROM episodes")
    (latest,) = corpus.rows(f"SELECT {FIGURES} FROM episodes WHERE age_days < 1")
    return whole | {"last_24_hours": latest}


def section(corpus: Corpus) -> Section:
    daily = f"SELECT day, {FIGURES} FROM episodes GROUP BY day ORDER BY day"
    tables = {"days": corpus.rows(daily), "refusals": []}
    for name, key in GROUPS.items():
        tables[f"yield_by_{name}"] = corpus.rows(
            f"SELECT {key} AS name, {FIGURES} FROM episodes WHERE {key} IS NOT NULL "
            f"GROUP BY 1 ORDER BY {'episodes DESC, name' if name == 'task' else 'name'}"
        )
        tables["refusals"] += corpus.rows(
            f"SELECT '{name}' AS by, {key} AS name, refused_by AS gate, count(*) AS refused "
            f"FROM episodes WHERE refused AND {key} IS NOT NULL GROUP BY ALL ORDER BY 2, 4 DESC, 3"
        )
    actions = [
        Action(
            "refusals",
            f"{row['station']} refused {row['refused']} of its last {row['takes']} takes, "
            f"{row['by_gate']} of them for `{row['gate']}`.",
            f"The latest: {row['reason']}",
            row["refused"],
        )
        for row in corpus.rows(LAST_DAY)
        if row["refused"] >= FEWEST_REFUSED and row["refused"] > MOST_REFUSED_SHARE * row["takes"]
    ]
    return Section(tables, actions)
