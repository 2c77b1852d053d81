"""How varied the instructions are. Verbs and spatial phrases are found only in English."""

import re
from collections import Counter
from collections.abc import Iterable

import pyarrow as pa

from rigd.report.corpus import Corpus
from rigd.report.model import Action, Row, Section

BLOCK = 1000
MOST_OF_A_BLOCK = 0.08
CLAUSE = re.compile(
    r"(?:^|[.;]|\band\b|\bthen\b)[ ,]*(?:(?:and|then|please|first|now|\w+ly),? )*([a-z]+)"
)
NOT_VERBS = {
    *("the", "a", "an", "its", "it", "both", "all"),
    *("with", "using", "from", "on", "in", "to"),
}
SPATIAL = re.compile(
    r"\b(in front of|on top of|next to|away from|out of|left|right|behind|beside|between|above|"
    r"below|under|over|near|inside|outside|into|onto|towards?|across|middle|centre|center|edge|"
    r"corner|front|back|top|bottom|nearest|farthest|in|on|off)\b"
)

WORDINGS = """
    SELECT hash(task, variation) AS wording, any_value(task) AS task,
        any_value(variation) AS variation, count(*) AS episodes
    FROM details WHERE usable GROUP BY ALL
"""
# Counted back from the newest, so that only the oldest block is short. It is left out.
BLOCKS = f"""
    WITH numbered AS (
        SELECT hash(task, variation) AS wording, hash(job) AS job, day,
            (row_number() OVER (ORDER BY started_s DESC) - 1) // {BLOCK} AS block
        FROM details WHERE usable
    ),
    blocks AS (
        SELECT block, min(day) AS first_day, max(day) AS last_day, count(*) AS episodes,
            count(DISTINCT job) AS tasks
        FROM numbered GROUP BY ALL
    ),
    commonest AS (
        SELECT block, template, count(*) AS uses FROM numbered JOIN templates USING (wording)
        GROUP BY block, template
        QUALIFY row_number() OVER (PARTITION BY block ORDER BY uses DESC, template) = 1
    )
    SELECT first_day, last_day, episodes, tasks, template, uses / episodes AS share,
        tasks > 1 AND uses > {MOST_OF_A_BLOCK * BLOCK} AS over_limit
    FROM blocks JOIN commonest USING (block) WHERE episodes = {BLOCK} OR block = 0 ORDER BY block
"""


def section(corpus: Corpus) -> Section:
    wordings = corpus.rows(WORDINGS)
    templates = [template_of(row["task"], dict(row["variation"])) for row in wordings]
    keys = pa.array([row["wording"] for row in wordings], pa.uint64())
    by_wording = pa.table({"wording": keys, "template": pa.array(templates, "string")})
    corpus.connection.register("templates", by_wording)
    texts, weights = [row["task"].lower() for row in wordings], [r["episodes"] for r in wordings]
    tables = {
        "wording_blocks": corpus.rows(BLOCKS),
        "templates": _shares("template", ([template] for template in templates), weights),
        "verbs": _shares("verb", ({*CLAUSE.findall(text)} - NOT_VERBS for text in texts), weights),
        "spatial_phrases": _shares("phrase", ({*SPATIAL.findall(t)} for t in texts), weights),
    }
    actions = [
        Action(
            "wording",
            f"'{row['template']}' is {row['share']:.0%} of the last {row['episodes']:,} "
            f"instructions, and the limit is {MOST_OF_A_BLOCK:.0%}.",
            "Give its task card more paraphrases.",
        )
        for row in tables["wording_blocks"][:1]
        if row["over_limit"]
    ]
    return Section(tables, actions)


def template_of(instruction: str, variation: dict[str, str]) -> str:
    """The instruction with its variation's values and its numbers taken out."""
    text = " ".join(instruction.lower().split()).rstrip(".!")
    factors = {level.lower(): factor for factor, level in variation.items() if level}
    levels = "".join(f"{re.escape(level)}|" for level in sorted(factors, key=len, reverse=True))
    return re.sub(
        rf"(?<![a-z0-9])({levels}\d+)(?![a-z0-9])",
        lambda found: f"{{{factors.get(found[0], 'number')}}}",
        text,
    )


def _shares(name: str, found: Iterable[Iterable[str]], weights: list[int]) -> list[Row]:
    counts, total = Counter[str](), sum(weights)
    for texts, weight in zip(found, weights, strict=True):
        counts.update(dict.fromkeys(texts, weight))
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return [{name: text, "episodes": n, "share": round(n / total, 4)} for text, n in ranked]
