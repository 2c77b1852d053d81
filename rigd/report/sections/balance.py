"""What the usable episodes are made of, against what was planned."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rigd.errors import did_you_mean
from rigd.report.corpus import Corpus
from rigd.report.model import Action, Row, Section, Tables
from rigd.shift.cards.deck import Deck, DeckPolicy

CAP_HOURS = 60
MIXTURE_TOLERANCE = 0.05
LARGEST_SHARE = 0.5
FEWEST_TO_SHARE = 3
ROUNDS_TO_COVER = 3  # A level that is missing after fewer takes than this a level may yet come.

FAMILIES = """
    SELECT family, count(*) AS episodes, sum(duration_s) / 3600 AS hours,
        sum(timesteps)::BIGINT AS timesteps, min(age_days) < 7 AS this_week
    FROM episodes WHERE usable GROUP BY ALL ORDER BY hours DESC, family
"""
CELLS = """
    SELECT card, variation, count(*) AS episodes FROM details
    WHERE usable AND card IS NOT NULL GROUP BY ALL
"""
SHARES = """
    SELECT {0} AS name, count(*) AS episodes, count(*) / sum(count(*)) OVER () AS share
    FROM episodes WHERE usable GROUP BY {0} ORDER BY episodes DESC, name
"""


def section(corpus: Corpus, deck: Deck) -> Section:
    cells, plans = defaultdict(list), {name: card.variation for name, card in deck.cards.items()}
    for row in corpus.rows(CELLS):
        cells[row["card"]].append((dict(row["variation"]), row["episodes"]))
    covered = [
        _coverage(card, cells[card], plans.get(card))
        for card in sorted(cells.keys() | plans.keys())
    ]
    tables = {
        "families": _families(corpus.rows(FAMILIES), deck.policy),
        "coverage": [whole for whole, levels in covered if levels],
        "coverage_levels": [level for _, levels in covered for level in levels],
        "operator_shares": corpus.rows(SHARES.format("operator")),
        "scene_shares": corpus.rows(SHARES.format("scene")),
    }
    # A timer writes the report, and nobody reads what that prints.
    unread = [Action("cards", "A plan or a target may be missing.", p) for p in deck.problems]
    return Section(tables, [*unread, *_off_target(tables["families"]), *_imbalances(tables)])


def _families(rows: list[Row], targets: DeckPolicy) -> list[Row]:
    nothing = {"episodes": 0, "hours": 0, "timesteps": 0, "this_week": False}
    absent = sorted(targets.mixture.keys() - {row["family"] for row in rows})
    total = sum(row["timesteps"] for row in rows) or 1
    shares = {k: round(v / sum(targets.mixture.values()), 4) for k, v in targets.mixture.items()}
    return [
        row
        | {
            "cap_hours": targets.cap_hours.get(row["family"], CAP_HOURS),
            "share": round(row["timesteps"] / total, 4),
            "target_share": shares.get(row["family"], 0) if shares else None,
        }
        for row in (*rows, *({"family": family, **nothing} for family in absent))
    ]


def _coverage(
    card: str, cells: list[tuple[dict[str, str], int]], plan: Mapping[str, Sequence[str]] | None
) -> tuple[Row, list[Row]]:
    """A card's coverage, whole and by level. With no plan, every level that was seen is one."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for variation, episodes in cells:
        for factor, level in variation.items():
            counts[factor][level] += episodes
    factors = {name: sorted(counts[name]) for name in sorted(counts)} if plan is None else plan
    seen = {
        tuple(variation[name] for name in factors)
        for variation, _ in cells
        if all(variation.get(name) in levels for name, levels in factors.items())
    }
    whole = {
        "card": card,
        "episodes": sum(episodes for _, episodes in cells),
        "combinations": math.prod(map(len, factors.values())),
        "covered": len(seen),
        "plan_known": plan is not None,
    }
    return whole, [
        {"card": card, "factor": name, "level": level, "episodes": counts[name][level]}
        for name, levels in factors.items()
        for level in levels
    ]


def _off_target(families: list[Row]) -> Iterator[Action]:
    recorded = [row["family"] for row in families if row["episodes"]]
    for row in families:
        name, target = row["family"], row["target_share"]
        if row["hours"] > row["cap_hours"] and row["this_week"]:
            problem = (
                f"'{name}' has {row['hours']:,.1f} hours, and its cap is {row['cap_hours']:g}."
            )
            fix = "Move its stations to another family."
            yield Action("cap", problem, fix, row["hours"] / row["cap_hours"])
        if (
            recorded
            and target is not None
            and abs(gap := row["share"] - target) > MIXTURE_TOLERANCE
        ):
            problem = (
                f"'{name}' is {row['share']:.0%} of timesteps, and its target is {target:.0%}."
            )
            fix = f"Record {'less' if gap > 0 else 'more'} of it."
            if not row["episodes"]:
                fix = f"Record some, or check the name. {did_you_mean(name, recorded[:20])}"
            yield Action("mixture", problem, fix, abs(gap))


def _imbalances(tables: Tables) -> Iterator[Action]:
    factors = defaultdict(list)
    for row in tables["coverage_levels"]:
        factors[row["card"], row["factor"]].append(row)
    for (card, factor), levels in factors.items():
        episodes = sum(row["episodes"] for row in levels)
        missing = [row["level"] for row in levels if not row["episodes"]]
        if missing and episodes >= ROUNDS_TO_COVER * len(levels):
            problem = f"No episode of '{card}' has {factor} = {' or '.join(missing)}."
            yield Action(
                "coverage", problem, "Check that every station has today's card.", episodes
            )
    for kind in ("operator", "scene"):
        rows = [row for row in tables[f"{kind}_shares"] if row["name"] is not None]
        if len(rows) >= FEWEST_TO_SHARE and (share := rows[0]["share"]) > LARGEST_SHARE:
            problem = f"The {kind} {rows[0]['name']} has {share:.0%} of the usable episodes."
            yield Action("share", problem, f"Give the other {kind}s more of the work.", share)
