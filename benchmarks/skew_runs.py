"""Judging by the run, on simulated tracks: lasting slips, false corrections and dropped takes.

Each rig has a shift check, whose error stays in, and then a bank of takes. Shifts are drawn from
that bank in many orders, since timing a take costs far more than pooling it.
"""

import time
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from rigd.episode.evidence import remaining
from rigd.timing.estimate import estimate
from rigd.timing.learning.learn import learn_camera
from rigd.timing.results import half_width_ms
from rigd.timing.runs.takes import own_skew
from rigd.timing.window import SKEWS_MS, within
from tests.timing.rigs import CHECK_S, GEARS, Rig, checked_rig, rig_settings
from tests.timing.shifts import LIMIT_MS, SECONDS, play, takes_of
from tests.timing.world import Case, simulate

FIRST_SEEDS, RIGS = {True: 1000, False: 1010}, 10  # With a model, and with none.
BANK_TAKES, STEPPED_TAKES = 24, 4
SLIP_MS, BEFORE, AFTER = 13, 6, 8
SLIP_ORDERS, CLEAN_ORDERS = 20, 75
LEAD_IN_S = 2  # A live take's first windows look back to before it.
WORN = {"stick_rad": np.radians(0.1), "hang_rad": np.radians(0.5)}


@dataclass(frozen=True)
class Bank:
    error_ms: float  # Of the check.
    half_width_ms: float
    has_model: bool
    clean: list  # Of windows.
    stepped: list  # Each with its windows, the step's size, and the share of it before the step.


def bank_of(seed, with_model):
    settings = rig_settings(seed, seed % 2 == 1, GEARS["loose"] | WORN)
    check = simulate(Case(seed=seed, seconds=CHECK_S, **settings | {"arms": ("checks",)}))
    rig = (
        checked_rig(settings)
        if with_model
        else Rig(settings, learn_camera([check.footage], {}, check.wrist_of))
    )
    found = estimate(rig.windows(check))
    rig = replace(rig, latency_error_ms=found.skew_ms - check.skew_ms)

    def windows(number, **case):
        take = rig.take(1000 * seed + number, seconds=LEAD_IN_S + SECONDS, **case)
        return within(rig.windows(take), LEAD_IN_S * 10**9, 1 << 62)

    stepped = []
    for number in range(STEPPED_TAKES):
        step_ms, share = SLIP_MS * (-1) ** number, np.random.default_rng([seed, number]).random()
        step = {"step_ms": step_ms, "step_at_s": LEAD_IN_S + share * SECONDS}
        stepped.append((windows(BANK_TAKES + number, **step), step_ms, share))
    clean = [windows(number) for number in range(BANK_TAKES)]
    return Bank(rig.latency_error_ms, half_width_ms(found), bool(rig.learned.model), clean, stepped)


def later(timed, slip_ms):
    """A take's skew and windows, had its stamps been so much later."""
    skew, windows = timed

    def moved(evidence):
        def shift(curve):
            return np.interp(SKEWS_MS - slip_ms, SKEWS_MS, curve)

        return replace(evidence, support=np.apply_along_axis(shift, -1, evidence.support))

    windows = [replace(w, evidence=w.evidence and moved(w.evidence)) for w in windows]
    return remaining(skew, -slip_ms), windows


def shift_of(bank, timed, **options):
    takes = takes_of([skew for skew, _ in timed], bank.half_width_ms)
    takes = [replace(take, start_ns=LEAD_IN_S * 10**9) for take in takes]
    return play(takes, lambda take: timed[int(take.id)][1], **options)


def slips(bank, rng, counts):
    clean = [(own_skew(windows)[0], windows) for windows in bank.clean]
    slipped = {ms: [later(each, ms) for each in clean] for ms in (SLIP_MS, -SLIP_MS)}
    for order in range(SLIP_ORDERS):
        windows, slip_ms, share = bank.stepped[order // 2 % STEPPED_TAKES]
        drawn, is_inside = rng.permutation(BANK_TAKES), order % 2 == 1
        timed = [clean[n] for n in drawn[:BEFORE]]
        timed += [(own_skew(windows)[0], windows)] * is_inside
        timed += [slipped[slip_ms][n] for n in drawn[len(timed) : BEFORE + AFTER]]
        shift = shift_of(bank, timed, first=BEFORE)
        at = [n for c, n in shift.made.items() if c.skew_ms * slip_ms > 0]
        counts["runs"] += 1
        counts["corrected within 4 takes"] += min(at, default=np.inf) < BEFORE + 4
        counts["corrected within 8"] += bool(at)
        for number, take in enumerate(shift.takes):
            left_ms = slip_ms * (number >= BEFORE) - bank.error_ms - shift.correction_ms(take)
            if is_inside and number == BEFORE:
                wrong = share if shift.correction_ms(take) else 1 - share
                counts["takes with the step"] += 1
                counts["of those exported"] += shift.is_exported(take)
                counts["with over a quarter on the wrong side"] += (
                    shift.is_exported(take) and wrong > 0.25
                )
            else:
                counts["other takes"] += 1
                counts["of those lost"] += not shift.is_exported(take)
                counts["exported beyond the limit"] += (
                    shift.is_exported(take) and abs(left_ms) > LIMIT_MS
                )


def clean_shifts(bank, rng, counts):
    clean = [(own_skew(windows)[0], windows) for windows in bank.clean]
    for _ in range(CLEAN_ORDERS):
        shift = shift_of(bank, [clean[n] for n in rng.permutation(BANK_TAKES)], is_over=True)
        counts["takes"] += BANK_TAKES
        counts["corrections"] += len(shift.made)
        counts["false ones"] += sum(
            abs(c.skew_ms + bank.error_ms) > abs(bank.error_ms) for c in shift.made
        )
        counts["refused"] += sum(map(shift.is_refused, shift.takes))
        counts["dropped by the export"] += sum(
            shift.is_dropped(take) and not shift.is_refused(take) for take in shift.takes
        )


def report(title, banks):
    rng, with_slip, without = np.random.default_rng(0), Counter(), Counter()
    for bank in banks:
        slips(bank, rng, with_slip)
        clean_shifts(bank, rng, without)
    errors_ms = " ".join(f"{bank.error_ms:+.1f}" for bank in banks)
    print(f"{title}: {sum(bank.has_model for bank in banks)} of {len(banks)} rigs earned one.")
    print(f"  The checks' errors in ms: {errors_ms}")
    print(f"  A slip of {SLIP_MS} ms:", ", ".join(f"{n} {name}" for name, n in with_slip.items()))
    hours = without["takes"] * SECONDS / 3600
    print(
        f"  No slip, {hours:.0f} hours drawn from {hours / CLEAN_ORDERS:.2f}:",
        ", ".join(f"{n} {name}" for name, n in without.items()),
        flush=True,
    )


if __name__ == "__main__":
    for title, with_model in (("With a model", True), ("With none", False)):
        report(title, [bank_of(FIRST_SEEDS[with_model] + n, with_model) for n in range(RIGS)])
    print(f"{time.process_time():.0f} s of CPU")
