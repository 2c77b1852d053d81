"""Checks the loop through an arm, with limits that follow the arm's own slack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from rigd_calib import Array
from rigd_calib.arms.loop import BASE, MOUNT, Loop, Sightings, board_error, covariance, fit
from rigd_calib.geometry import angle_deg, distance_mm, inverse
from rigd_calib.model import Arm
from rigd_calib.report import Limits

MIN_POSES = 5
# What the cameras' own errors allow, however stiff the arm.
FLOOR_MM, FLOOR_DEG = 2.5, 0.75
FLOOR_ERRORS = 1.5  # Sag and backlash do not average out.
SIGNIFICANT_ERRORS = 2.5
UNDECIDED_LIMITS = 1.25
DECISIVE_LOG_ODDS = 4
OVER_SLACK_ERRORS = 3

Part = Literal["base", "mount"]
_PARAMETERS: dict[Part, tuple[int, ...]] = {"base": BASE, "mount": MOUNT}


@dataclass(frozen=True)
class PartMotion:
    """The motion of one part of the loop that best explains a sweep."""

    mm: float
    deg: float
    excess: float  # What it does to the board, over what slack could do. Above 1 is significant.


@dataclass(frozen=True)
class LoopCheck:
    """Whether an arm's loop still closes, and if not, which part of it moved."""

    motions: dict[Part, PartMotion]
    blamed: list[Part]  # The parts that may have moved; none if the loop closes.
    joint: tuple[str, float] | None  # A joint whose zero moved instead, and by how many degrees.
    error_mm: float  # What remains after the best explanation.
    over_slack: bool  # That is more than the arm's slack.
    undecided: bool  # The poses are too few or too alike.


def check_loop(
    loop: Loop, arm: Arm, seen: Sightings, unknown: Part | None, limits: Limits
) -> LoopCheck:
    """Check an arm's loop. `unknown` is the part that is new each time: where the board is."""
    nuisance = _PARAMETERS[unknown] if unknown else ()
    held = fit(with_guess(loop, seen, unknown), seen, nuisance)
    parts = [part for part in _PARAMETERS if part != unknown]
    fits = {part: fit(held, seen, nuisance + _PARAMETERS[part]) for part in parts}
    zeros = {j: fit(held, seen, (*nuisance, loop.offset_parameter(j))) for j in loop.inner_joints}
    best = min([*fits.values(), *zeros.values()], key=lambda trial: _misfit(trial, seen))

    left = board_error(best.boards(seen), seen.world_from_board, seen.points)
    stored, most = (arm.error_mm or 0, arm.error_deg or 0), (limits.arm_mm, limits.arm_deg)
    slack = np.maximum(stored, np.minimum(left, most))
    least = np.minimum((FLOOR_MM, FLOOR_DEG), most)
    motions, undecided = {}, False
    for part, trial in fits.items():
        error = slack * _error_growth(trial, seen, part, nuisance)
        floor = np.clip(FLOOR_ERRORS * error, least, most)
        allowed = np.maximum(floor, SIGNIFICANT_ERRORS * error / np.sqrt(_independent(seen)))
        motions[part] = _motion(held, trial, seen, part, allowed)
        undecided |= allowed[1] > UNDECIDED_LIMITS * limits.arm_deg

    likely = [part for part in parts if not _decisive(best, fits[part], seen)]
    moved = any(motion.excess > 1 for motion in motions.values())
    joint = next((j for j, trial in zeros.items() if trial is best and not likely), None)
    turn_deg = 0 if joint is None else float(np.degrees(best.offsets - held.offsets)[joint])
    slipped = joint is not None and (moved or abs(turn_deg) > limits.arm_deg)
    if slipped or (moved and len(likely) == 1):
        # The other parts are measured with the culprit put right, or they would echo it.
        for part in set(parts) - set(likely):
            trial = fit(best, seen, nuisance + _PARAMETERS[part])
            motions[part] = _motion(best, trial, seen, part, floor)
    return LoopCheck(
        motions,
        blamed=likely if moved else [],
        joint=(arm.readings[joint].channel, turn_deg) if joint is not None and slipped else None,
        error_mm=left[0],
        over_slack=bool((left > np.maximum(most, OVER_SLACK_ERRORS * np.array(stored))).any()),
        undecided=bool(undecided),
    )


def with_guess(loop: Loop, seen: Sightings, unknown: Part | None) -> Loop:
    """The loop with its unknown part guessed from one pose: the best of a few, as one may err."""
    if unknown is None:
        return loop
    mounts = seen.world_from_board @ inverse(seen.mount_from_board)
    flanges = loop.flanges(seen.state)
    if unknown == "base":
        guesses = [replace(loop, base=base) for base in mounts @ inverse(flanges @ loop.mount)]
    else:
        guesses = [replace(loop, mount=mount) for mount in inverse(loop.base @ flanges) @ mounts]
    return min(guesses[:: 1 + len(guesses) // 8], key=lambda guess: _misfit(guess, seen))


def _misfit(loop: Loop, seen: Sightings) -> float:
    """The mean log miss, which a few wild poses hardly change."""
    misses = loop.misses_m(seen)
    return float(np.log(misses + FLOOR_MM / 1e4).mean())


def _independent(seen: Sightings) -> float:
    """How many independent poses these are worth, since poses along one path err alike."""
    return float(np.sqrt(MIN_POSES * len(seen)))


def _decisive(better: Loop, worse: Loop, seen: Sightings) -> bool:
    evidence = 3 * _independent(seen)
    return bool(evidence * (_misfit(worse, seen) - _misfit(better, seen)) > DECISIVE_LOG_ODDS)


def _error_growth(loop: Loop, seen: Sightings, part: Part, nuisance: Sequence[int]) -> Array:
    """How much less sure a part's shift and turn are for not knowing the other part."""
    own = _PARAMETERS[part]
    known, unknown = (np.diag(covariance(loop, seen, free)) for free in (own, (*own, *nuisance)))
    return np.sqrt([unknown[s].sum() / known[s].sum() for s in (slice(3, 6), slice(0, 3))])


def _motion(held: Loop, trial: Loop, seen: Sightings, part: Part, allowed: Array) -> PartMotion:
    before, after = getattr(held, part), getattr(trial, part)
    at_board = board_error(
        replace(held, **{part: after}).boards(seen), held.boards(seen), seen.points
    )
    step = inverse(before) @ after
    # A base is measured where the board lay: a turn too small to see would swing a far origin.
    mm = at_board[0] if part == "base" else float(distance_mm(step))
    return PartMotion(mm, float(angle_deg(step)), float((at_board / allowed).max()))
