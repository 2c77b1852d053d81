import itertools
import math
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from rigd.shift.cards.card import TaskCard
from rigd.shift.cards.dealing import deal

quick = settings(max_examples=25, derandomize=True, deadline=None)
plans = st.lists(st.integers(1, 4), min_size=1, max_size=3)


def card_of(sizes, wordings=1, **keys):
    variation = {f"f{i}": [f"l{j}" for j in range(size)] for i, size in enumerate(sizes)}
    paraphrases = [f"wording {i}" for i in range(1, wordings)]
    return TaskCard(
        id="c", version="1", instruction="do", paraphrases=paraphrases, variation=variation, **keys
    )


def play(card, takes, successes=()):
    successes = list(successes)
    for _ in range(takes):
        successes.append(deal(card, successes))
    return successes


def cells(deals, *factors):
    return [tuple(d.variation[f] for f in factors or d.variation) for d in deals]


def spread(seen, kinds):
    counts = Counter(seen)
    return max(counts.values()) - (min(counts.values()) if len(counts) == kinds else 0)


@quick
@given(plans, st.integers(1, 4), st.integers(1, 70))
def test_whenever_work_stops_it_is_balanced(sizes, wordings, takes):
    deals = play(card_of(sizes, wordings), takes)
    assert spread(cells(deals), math.prod(sizes)) <= 1
    assert spread([d.wording for d in deals], wordings) <= 1
    for index, size in enumerate(sizes):
        assert spread(cells(deals, f"f{index}"), size) <= 3


@quick
@given(plans.filter(lambda sizes: math.prod(sizes) > 1))
def test_no_variation_comes_twice_running(sizes):
    assert all(a != b for a, b in itertools.pairwise(cells(play(card_of(sizes), 40))))


@quick
@given(plans, st.sets(st.integers(0, 19), max_size=6))
def test_takes_that_lose_their_success_are_made_up_for(sizes, relabelled):
    card, size = card_of(sizes), math.prod(sizes)
    kept = [d for index, d in enumerate(play(card, 20)) if index not in relabelled]
    rounds = math.ceil(20 / size)
    assert set(Counter(cells(play(card, rounds * size - len(kept), kept))).values()) == {rounds}


@quick
@given(st.integers(2, 3), st.integers(1, 4), st.integers(2, 6))
def test_costly_factors_change_only_between_blocks(costly, cheap, takes):
    card = card_of([costly, cheap], blocks={"factors": ["f0"], "takes": takes})
    deals = play(card, 2 * costly * takes)
    assert {len(list(run)) for _, run in itertools.groupby(cells(deals, "f0"))} == {takes}
    assert spread(cells(deals, "f0"), costly) == 0
    assert spread(cells(deals), costly * cheap) <= 1


def test_the_last_blocks_are_cut_short_to_share_the_quota():
    deals = play(card_of([2, 3], quota=30, blocks={"factors": ["f0"], "takes": 10}), 30)
    assert sorted(Counter(cells(deals, "f0")).values()) == [15, 15]


def test_a_wording_does_not_give_the_variation_away():
    deals = play(card_of([3], wordings=3), 36)
    assert spread([(d.wording, d.variation["f0"]) for d in deals], 9) <= 2


def test_a_plan_too_large_to_cover_balances_its_levels_and_mixes_them():
    deals = play(card_of([5] * 6), 100)
    for a, b in itertools.combinations([f"f{i}" for i in range(6)], 2):
        assert spread(cells(deals, a), 5) <= 3
        assert len(set(cells(deals, a, b))) >= 23


def test_a_new_version_deals_only_its_own_levels():
    old = play(card_of([4], blocks={"factors": ["f0"], "takes": 3}), 11)
    new = card_of([1, 2], blocks={"factors": ["f0", "f1"], "takes": 3})
    assert set(cells(play(new, 6, old)[11:])) == {("l0", "l0"), ("l0", "l1")}
