"""Chooses the variation and the wording of a card's next take.

A deal depends only on the card and on the successes so far. So a take that did not count is dealt
again, and a restart changes nothing.
"""

import itertools
import math
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rigd.shift.cards.card import TaskCard

MAX_CANDIDATES = 256  # A larger plan is sampled, so that dealing stays quick.

Variation = Mapping[str, str]
Plan = Mapping[str, Sequence[str]]  # Each factor's levels.
Cell = tuple[str | None, ...]  # A level of each factor; None where an older card lacked the factor.


@dataclass(frozen=True)
class Deal:
    wording: str  # As on the card, with its placeholders.
    variation: dict[str, str]


def deal(card: TaskCard, successes: Sequence[Deal]) -> Deal:
    """The next take of a card, given its successes so far, oldest first."""
    past = [success.variation for success in successes]
    plan = dict(card.variation)
    if card.blocks:
        costly = {factor: plan[factor] for factor in card.blocks.factors}
        setting = _setting(costly, past, card.blocks.takes, card.quota)
        plan |= {factor: (level,) for factor, level in setting.items()}
    variation = _rarest(plan, past)
    return Deal(_wording(card, variation, successes), variation)


def _setting(costly: Plan, past: Sequence[Variation], takes: int, quota: int | None) -> Variation:
    """The costly factors' levels. They stay until the block is full, or has its share of quota."""
    cells = [_cell(costly, variation) for variation in past]
    if cells and all(past[-1].get(factor) in levels for factor, levels in costly.items()):
        run = sum(1 for _ in itertools.takewhile(cells[-1].__eq__, reversed(cells)))
        part = quota / _size(costly) if quota and len(past) < quota else math.inf
        if run % takes and cells.count(cells[-1]) < part:
            return {factor: past[-1][factor] for factor in costly}
    return _rarest(costly, past)


def _rarest(plan: Plan, past: Sequence[Variation]) -> dict[str, str]:
    """The rarest combination; among equals, the one with the rarest levels and pairs of levels."""
    cells = Counter(_cell(plan, variation) for variation in past)
    columns = range(len(plan))
    pairs = list(itertools.combinations(columns, 2))
    singles, doubles = Counter[object](), Counter[object]()
    for cell, count in cells.items():
        for i in columns:
            singles[i, cell[i]] += count
        for i, j in pairs:
            doubles[i, j, cell[i], cell[j]] += count
    last = _cell(plan, past[-1]) if past else None

    def past_uses(cell: Cell) -> tuple[int, ...]:
        return (
            cells[cell],
            cell == last,
            sum(singles[i, cell[i]] for i in columns),
            sum(doubles[i, j, cell[i], cell[j]] for i, j in pairs),
        )

    rarest = min(_candidates(plan, seed=len(past)), key=past_uses)
    return dict(zip(plan, rarest, strict=True))


def _candidates(plan: Plan, seed: int) -> list[tuple[str, ...]]:
    """The combinations to choose from, shuffled so that no level always follows another."""
    chance = random.Random(seed)
    if _size(plan) > MAX_CANDIDATES:
        return [tuple(map(chance.choice, plan.values())) for _ in range(MAX_CANDIDATES)]
    return chance.sample(list(itertools.product(*plan.values())), _size(plan))


def _wording(card: TaskCard, variation: Variation, successes: Sequence[Deal]) -> str:
    """The rarest wording; among equals, the one least tied to these levels."""
    uses, ties = Counter[str](), Counter[str]()
    for success in successes:
        uses[success.wording] += 1
        ties[success.wording] += len(success.variation.items() & variation.items())
    return min(card.wordings, key=lambda wording: (uses[wording], ties[wording]))


def _cell(plan: Plan, variation: Variation) -> Cell:
    return tuple(map(variation.get, plan))


def _size(plan: Plan) -> int:
    return math.prod(map(len, plan.values()))
