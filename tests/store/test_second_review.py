from collections import Counter
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigd.store.log import Entry, LabelChange
from rigd.store.second_review import Reviewed, report

AT = datetime(2026, 3, 2, tzinfo=UTC)


def episode(name, operator="ann", task="pick", **recorded):
    row = {"id": str(name), "operator": operator, "task": task, "card": None, "saved": True}
    row |= {
        "outcome": "success",
        "failure_class": None,
        "recalled": None,
        "excluded": None,
    } | recorded
    return Reviewed(row, row, [])


def labelled(listed, by, second_review=False, **labels):
    entry = Entry(
        episode=listed.recorded["id"],
        at=AT,
        by=by,
        labels=LabelChange(**labels),
        second_review=second_review,
    )
    listed.history.append(entry)
    return listed


@settings(max_examples=15)
@given(
    st.dictionaries(st.tuples(st.sampled_from("ab"), st.sampled_from("xyz")), st.integers(1, 70))
)
def test_working_off_the_queue_covers_five_percent_of_every_operator_and_task(sizes):
    episodes = {
        f"{key}{index}": episode(f"{key}{index}", *key)
        for key, size in sizes.items()
        for index in range(size)
    }
    reviewed = Counter()
    while queue := report(episodes.values(), "cy")["queue"]:
        chosen = labelled(episodes[queue[0]], "cy", True, outcome="success")
        reviewed[chosen.recorded["operator"], chosen.recorded["task"]] += 1
    for key, size in sizes.items():
        assert (reviewed[key] - 1) / size < 0.05 <= reviewed[key] / size
    assert report(episodes.values(), "di")["due"] == 0


def test_the_sample_is_spread_over_time_and_ignores_the_order():
    episodes = [episode(f"{index:04}") for index in range(1000)]
    queue = report(episodes, "cy")["queue"]
    assert queue == report(episodes[::-1], "cy")["queue"]
    assert {int(name) // 200 for name in queue} == set(range(5))


def test_a_cards_paraphrases_are_one_task():
    episodes = [episode(index, task=f"wording {index}", card="pick") for index in range(20)]
    assert len(report(episodes, "cy")["queue"]) == 1


def test_nobody_is_offered_what_they_recorded_or_labelled_nor_what_has_no_first_opinion():
    episodes = [
        episode("own", operator="Cy"),
        labelled(episode("seen", task="a"), "cy", notes="hm"),
        episode("refused", task="b", saved=False),
        episode("recalled", task="d", recalled="a recall"),
        episode("excluded", task="e", excluded="blurred"),
        episode("unlabelled", task="c", outcome=None),
    ]
    assert report(episodes, "cy ")["queue"] == []
    assert sorted(report(episodes, "di")["queue"]) == ["own", "seen"]


def test_kappa_is_cohens():
    # 70% agree, and 50% would by chance: (0.7 - 0.5) / (1 - 0.5).
    table = {("success", "success"): 20, ("success", "failure"): 5}
    table |= {("failure", "success"): 10, ("failure", "failure"): 15}
    episodes = [
        labelled(episode(f"{first}{second}{index}", outcome=first), "cy", True, outcome=second)
        for (first, second), count in table.items()
        for index in range(count)
    ]
    result = report(episodes, "")
    assert result["outcome"] == {"reviewed": 50, "agreed": 35, "kappa": pytest.approx(0.4)}
    assert len(result["disagreements"]) == 15


def test_settling_a_dispute_does_not_raise_the_agreement():
    disputed = labelled(episode(1), "bo", outcome="failure", failure_class="collision")
    labelled(disputed, "cy", True, outcome="failure", failure_class="perception")
    labelled(disputed, "bo", failure_class="perception")
    result = report([disputed], "")
    assert result["outcome"] == {"reviewed": 1, "agreed": 1, "kappa": None}
    assert result["disagreements"] == [{"id": "1", "first": "collision", "second": "perception"}]
