"""Fatigue, odd takes, and the state of review."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from rigd.report.corpus import Corpus
from rigd.report.model import Action, Row, Section, Tables, counted
from rigd.report.sections.likeness import near_duplicates, object_starts
from rigd.store.second_review import ONE_IN, agreement

FEWEST_EPISODES = 20
LONGEST_SHIFT_HOURS = 12
TIRED_JERK_RATIO = 1.3  # Jerk, against the shift's first hour.
OUTLIER_DEVIATIONS = 5
LEAST_OUTLIER_FACTOR = 1.5
NARROWED_RATIO = 0.5
LEAST_AGREEMENT = 0.9
FEWEST_REVIEWS = 10

SMOOTHNESS = f"""
    WITH recent AS (FROM episodes WHERE saved AND jerk > 0 AND age_days < 30),
    usual AS (SELECT station, job, median(jerk) AS usual FROM recent GROUP BY ALL)
    SELECT operator, hour, count(*) AS episodes, median(jerk / usual) AS relative_jerk
    FROM recent JOIN usual USING (station, job) WHERE hour <= {LONGEST_SHIFT_HOURS}
    GROUP BY GROUPING SETS ((hour), (operator, hour)) ORDER BY operator NULLS FIRST, hour
"""
OUTLIERS = f"""
    WITH timed AS (SELECT *, ln(duration_s) AS size FROM episodes WHERE usable AND duration_s > 0),
    usual AS (
        SELECT job, median(size) AS middle, 1.4826 * mad(size) AS deviation FROM timed
        GROUP BY ALL HAVING count(*) >= {FEWEST_EPISODES}
    )
    SELECT id, job AS task, operator, duration_s, exp(middle) AS usual_s, age_days < 7 AS this_week
    FROM timed JOIN usual USING (job)
    WHERE abs(size - middle)
        > greatest({OUTLIER_DEVIATIONS} * deviation, ln({LEAST_OUTLIER_FACTOR}))
    ORDER BY id DESC
"""
BACKLOG = f"""
    SELECT operator, sum(unlabelled)::BIGINT AS unlabelled,
        sum(greatest(0, ceil(labelled / {ONE_IN}) - reviewed))::BIGINT AS due
    FROM (
        SELECT operator, job, count(outcome) AS labelled, count(*) - count(outcome) AS unlabelled,
            count(second_opinion) FILTER (outcome IS NOT NULL) AS reviewed
        FROM episodes WHERE reviewable GROUP BY ALL
    )
    GROUP BY ALL ORDER BY operator
"""
OPINIONS = """
    SELECT operator, first_opinion AS first, second_opinion AS second, count(*) AS count
    FROM episodes
    WHERE reviewable AND outcome IS NOT NULL AND second_opinion IS NOT NULL
    GROUP BY ALL
"""


def section(corpus: Corpus) -> Section:
    tables = {
        "smoothness": corpus.rows(SMOOTHNESS),
        "duration_outliers": corpus.rows(OUTLIERS),
        "near_duplicates": near_duplicates(corpus),
        "object_starts": object_starts(corpus),
        "review": _review(corpus),
    }
    actions = [
        *_fatigue(tables["smoothness"]),
        *_odd_takes(tables),
        *_review_actions(tables["review"]),
    ]
    return Section(tables, actions)


def _review(corpus: Corpus) -> list[Row]:
    """The backlog and the agreement of each operator, after a row for all that names none."""
    backlog, opinions = corpus.rows(BACKLOG), corpus.rows(OPINIONS)
    whole = {"operator": None} | {k: sum(row[k] for row in backlog) for k in ("unlabelled", "due")}
    return [
        row | _agreement([o for o in opinions if row["operator"] in (None, o["operator"])])
        for row in (whole, *backlog)
    ]


def _agreement(opinions: list[Row]) -> Row:
    pairs = Counter[tuple[object, object]]()
    for each in opinions:
        pairs[each["first"], each["second"]] += each["count"]
    found = agreement(pairs)
    share = round(found["agreed"] / found["reviewed"], 4) if found["reviewed"] else None
    return {"reviewed": found["reviewed"], "agreement": share, "kappa": found["kappa"]}


def _fatigue(smoothness: list[Row]) -> Iterator[Action]:
    operators = defaultdict(list)
    for row in smoothness:
        if row["operator"] is not None and row["episodes"] >= FEWEST_EPISODES:
            operators[row["operator"]].append(row)
    for name, (first, *_, last) in ((k, v) for k, v in operators.items() if len(v) > 1):
        if (
            first["relative_jerk"]
            and (rise := last["relative_jerk"] / first["relative_jerk"]) > TIRED_JERK_RATIO
        ):
            problem = (
                f"{name}'s motion is {rise - 1:.0%} jerkier in hour {last['hour']} of a shift "
                f"than in hour {first['hour']}."
            )
            yield Action("fatigue", problem, "Plan a break, or a hand-over, before then.", rise)


def _odd_takes(tables: Tables) -> Iterator[Action]:
    if twins := tables["near_duplicates"]:
        problem = f"An earlier motion is all but copied in {counted(len(twins), 'episode')}."
        fix = f"Compare {twins[0]['id']} with {twins[0]['like']}. Was a motion replayed?"
        yield Action("duplicates", problem, fix)
    for row in tables["object_starts"]:
        if row["ratio"] is not None and row["ratio"] < NARROWED_RATIO:
            problem = (
                f"Resets of '{row['task']}' on {row['station']} have narrowed: grasps scatter by "
                f"{row['last_scatter_deg']:.1f}°, and did by {row['first_scatter_deg']:.1f}°."
            )
            fix = "Ask its operators to use the whole start zone."
            yield Action("narrowing", problem, fix, -row["ratio"])
    if odd := [row for row in tables["duration_outliers"] if row["this_week"]]:
        problem = f"This week has {counted(len(odd), 'take')} of an unusual length."
        yield Action("outliers", problem, f"Watch {odd[0]['id']} first.")


def _review_actions(review: list[Row]) -> Iterator[Action]:
    whole, *operators = review
    for row in operators:
        if row["reviewed"] >= FEWEST_REVIEWS and row["agreement"] < LEAST_AGREEMENT:
            problem = (
                f"Second reviews agree with only {row['agreement']:.0%} of "
                f"{row['operator']}'s outcomes."
            )
            fix = "Go through the disagreements together, in `rigd review`."
            yield Action("agreement", problem, fix, -row["agreement"])
    if whole["unlabelled"]:
        problem = f"The outcome is missing from {counted(whole['unlabelled'], 'saved episode')}."
        yield Action("unlabelled", problem, "No export takes those. Label them in `rigd review`.")
    if whole["due"] >= FEWEST_REVIEWS:
        problem = f"{whole['due']:,} second reviews are due."
        yield Action("backlog", problem, "Work through the queue in `rigd review`.")
