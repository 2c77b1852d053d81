"""Finding the episodes that a withdrawal narrowly misses, since an erasure must not guess."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import pyarrow.compute as pc

from rigd.store.erasure.traces import rests_on, stints_of
from rigd.store.index.days import Index
from rigd.store.index.manifest import among
from rigd.store.index.rows import CRITERIA, covered, ever
from rigd.store.recalls import Recall, look_alike, plain_reference, stand_in
from rigd.store.store import Store


def is_near(typed: str, other: str) -> bool:
    """Whether two names differ only in punctuation, spacing or leading zeros."""

    def squeezed(name: str) -> str:
        return re.sub(r"[\W_]", "", plain_reference(name))

    return look_alike(typed, other) or squeezed(typed) == squeezed(other) != ""


def near_misses(stores: Sequence[Store], recall: Recall) -> list[str]:
    """A sentence on each set of episodes that may be the same person's, and that it leaves."""
    if not recall.consent:
        return []
    references: set[str | None] = set()
    operators: set[str] = set()
    reached: set[str] = set()  # One store may have a label that the other has not yet.
    not_covered = []
    since = recall.since or datetime.min.replace(tzinfo=UTC)
    of_anyone = recall.model_copy(update={"consent": None, "since": since})
    for store in stores:
        index = Index(store)
        for day in index.days:
            rows = index.rows(day, ["id", "recalled", *CRITERIA])
            is_covered = covered(recall, rows)
            operators |= ever(rows.filter(is_covered), "operator")
            reached.update(rows["id"].filter(is_covered).to_pylist())
            left = rows.filter(pc.and_not(covered(of_anyone, rows), is_covered))
            not_covered.append(left if recall.erase else left.filter(pc.is_null(left["recalled"])))
        for stint in stints_of(store):
            if rests_on(stint, recall):
                operators.add(stint.operator)
            elif recall.erase:
                references.add(stint.consent)
    unreferenced: dict[str, set[str]] = defaultdict(set)
    for rows in not_covered:
        left = among(rows, {*rows["id"].to_pylist()} - reached)
        references.update(ever(left, "consent"))
        bare = left.filter(pc.equal(pc.fill_null(left["consent"], ""), ""))
        for row in bare.select(["id", "operator"]).to_pylist():
            unreferenced[row["operator"]].add(row["id"])
    theirs = set(map(stand_in, operators))
    return [
        *(
            f"The consent '{other}' is much like it, and is not covered. "
            f"If it is the same, repeat this with --consent {shlex.quote(other)}."
            for other in sorted(filter(None, references))
            if is_near(recall.consent, other) and not recall.fits("consent", other)
        ),
        *(
            f"The operator {name} also recorded episodes that name no consent: {len(ids)}, such "
            f"as {min(ids)}. If it is the same person, add --also-operator {shlex.quote(name)}."
            for name, ids in sorted(unreferenced.items())
            if stand_in(name) in theirs
        ),
    ]
