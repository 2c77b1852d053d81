"""Gates on pictures that do not change when they should.

A live camera's repeat is identical. After a codec it is only nearly so, like a quiet scene. What
tells them apart is that real motion fades in and out, and a repeat cuts it off.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rigd.gates.breaks import QUIET_CHANGE, Breaks
from rigd.gates.checks.image import light_changed, unmeasured
from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput, title
from rigd.gates.motion import Floats, Mask, Runs, most_within, runs
from rigd.gates.verdict import Finding
from rigd_drivers.series import Series

CLEAR_CHANGE = 6.0  # Grey levels, as is the next.
STILL_CHANGE = 1.0  # Most repeats change less than this after a codec, and slow motion more.
REPEAT_SHARE = 0.25  # Of the change in the frames around a repeat.
AROUND_FRAMES = 3
EDGE_FRAMES = 5
TWITCH_FRAMES = 2  # A still picture twitches at a key frame.
LEAP_RATIO = 2.0
FULL_SHARE = 0.9
MIN_MOVING_FRAMES = 15
MIN_REPEATS = 5
SUDDEN_SHARE = 0.6
SPELL_S = 5.0  # What spoils this much of a take spoils it, however long it is.
SPELL_LIMITS = 10  # The share of repeats in a spell that fails, in limits for the whole take.
MIN_HOLDS = 3  # In a row. Fewer are freezes, and not a rate.
HELD_CHANGE = 10.0  # Between held pictures. A key frame's twitch stays under this,
HELD_MOVED = 0.06  # and a blinking lamp or a clock's digits under this share of the picture.
FROZEN_SHARE = 0.97  # A codec leaves up to about 0.9 of a still scene's pictures identical.
SAME_DIFFERENCE = 0.0015  # A codec may go on touching up a few pixels.
SETTLING_FRAMES = 45  # At a video's ends, a codec's quality changes.


def frozen_picture(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("camera"):
        builder = inputs.builder("frozen_picture", name)
        measured = inputs.measures(series, "identical", "change", "difference", "brightness")
        if measured is None or not inputs.robot:
            no_joints = f"There are no joints to say when the {name} camera should change."
            yield builder.unknown(no_joints if measured else unmeasured(series))
            continue
        time_s, identical, change, difference, brightness = measured
        arms = inputs.followed_arms(name) or inputs.skew(name).followed_arms
        followed = [motion for motion in inputs.robot if motion.stream.arm in arms]
        moving = np.array([motion.moving(time_s) for motion in followed or inputs.robot])
        any_moves, all_move = np.asarray(moving.any(axis=0)), np.asarray(moving.all(axis=0))
        same = _frozen_to_the_end(identical, change) if inputs.is_foreign else runs(identical == 1)
        # A live window may end anywhere, so it cannot show how a run ends.
        pauses = [] if inputs.live else _abrupt_pauses(change, difference, brightness)
        length_s, from_s = max(
            # Where it is not known which arm is in view, all must move to prove a freeze.
            _longest(same, time_s, any_moves if followed else all_move),
            _longest(_without_strays(inputs, series, pauses), time_s, any_moves),
        )
        problem = f"froze{inputs.at(from_s)}"
        if inputs.is_foreign and moving.any() and _never_changes(change, difference):
            length_s, _ = _longest([(0, len(time_s))], time_s, any_moves)
            problem = "is frozen throughout"
        yield builder.at_most(
            length_s,
            f"{title(series)}'s picture {problem}, for {length_s:.1f} s of arm motion. Replug the "
            "camera, and check its cable.",
        )


def repeated_frames(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("camera"):
        builder = inputs.builder("repeated_frames", name)
        measured = inputs.measures(series, "change", "identical")
        if measured is None:
            yield builder.unknown(unmeasured(series))
            continue
        time_s, change, identical = measured
        telling, dips = _dips(change)
        repeated = _sudden(change, dips) if inputs.is_foreign else telling & (identical == 1)
        held, holding = _holds(inputs, series, change, identical)
        repeated, telling = repeated | held, telling | holding
        if telling.sum() < MIN_MOVING_FRAMES:
            yield builder.unknown(f"{title(series)} sees too little motion to tell.", "still")
            continue
        share, when = float(repeated.sum() / telling.sum()), ""
        is_over = 100 * share > builder.limit and not inputs.live
        _, percent, from_s = densest_spell(inputs, time_s, repeated)
        if not is_over and percent > SPELL_LIMITS * builder.limit:
            is_over, share, when = True, percent / 100, f" for {SPELL_S:g} s{inputs.at(from_s)}"
        rate_hz = series.stream.rate_hz
        real = f", so its real rate is about {rate_hz * (1 - share):.2g} fps" if rate_hz else ""
        yield builder.fail_if(
            is_over and repeated.sum() >= MIN_REPEATS,
            f"{title(series)} repeats {share:.0%} of its frames{when}{real}. "
            "Give it more light, or record at the rate that it delivers.",
            100 * share,
        )


def densest_spell(inputs: GateInput, time_s: Floats, spoilt: Mask) -> tuple[int, float, float]:
    """The most spoilt pictures in a spell, their percentage of its pictures, and its start.

    Live, a spell that has only begun counts as a whole one, so the answer can only grow.
    """
    count, from_s = most_within(time_s[spoilt], SPELL_S)
    if not count or len(time_s) < 2:
        return 0, 0.0, 0.0
    pictures = SPELL_S / max(float(np.median(np.diff(time_s))), 1e-3)
    pictures = pictures if inputs.live else min(pictures, len(time_s))
    return count, min(100.0, 100 * count / pictures), from_s


def _holds(
    inputs: GateInput, series: Series, change: Floats, identical: Floats
) -> tuple[Mask, Mask]:
    """The repeats of a camera so slow that motion is a row of jumps, and those rows in all."""
    held, holding = np.zeros(len(change), bool), np.zeros(len(change), bool)
    jumps = np.flatnonzero(change > 2 * QUIET_CHANGE if inputs.is_foreign else identical == 0)
    spread = inputs.measures(series, "moved") if inputs.is_foreign else None
    for first, after in runs(np.diff(jumps) > 2):
        row = jumps[first : after + 1]
        span = slice(row[0] + 1, row[-1] + 1)
        between = np.ones(len(change), bool)
        between[row] = False
        size = np.median(change[row])
        is_still = np.median(change[span][between[span]]) < STILL_CHANGE
        is_wide = spread is None or np.median(spread[1][row]) > HELD_MOVED
        if after - first >= MIN_HOLDS and size > HELD_CHANGE and is_still and is_wide:
            held[span], holding[span] = between[span], True
    return held, holding


def _never_changes(change: Floats, difference: Floats) -> bool:
    """Whether the pictures lack even a sensor's noise, which a still scene has."""
    edge = min(SETTLING_FRAMES, len(change) // 4) + 1
    is_same = difference[edge:-edge] < SAME_DIFFERENCE
    return bool(len(is_same) and is_same.mean() >= FROZEN_SHARE and max(change[1:]) < CLEAR_CHANGE)


def _longest(frozen: Runs, time_s: Floats, moving: Mask) -> tuple[float, float]:
    """The most seconds of motion in any one of these runs, and when that run began."""
    moved_s = np.concatenate([[0], np.cumsum(np.diff(time_s, prepend=time_s[0]) * moving)])
    spells = ((moved_s[after] - moved_s[first], time_s[first]) for first, after in frozen)
    return max(spells, default=(0.0, 0.0))


def _without_strays(inputs: GateInput, series: Series, quiet: Runs) -> Runs:
    """The quiet runs with no stray or torn picture beside them, which would mimic a freeze."""
    breaks = Breaks.of(inputs, series) if quiet else None
    if breaks is None:
        return quiet
    spoilt = breaks.strays | breaks.torn
    return [
        (first, after) for first, after in quiet if not spoilt[max(0, first - 2) : after + 1].any()
    ]


def _frozen_to_the_end(identical: Floats, change: Floats) -> Runs:
    """A last run of identical pictures, straight after motion. A codec would have settled first."""
    return [
        (first, after)
        for first, after in runs(identical == 1)
        if after == len(identical) and first > 0 and change[first - 1] > QUIET_CHANGE
    ]


def _dips(change: Floats) -> tuple[Mask, Mask]:
    """Which frames lie amid clear motion, and which of those show none of it."""
    padded = np.pad(np.nan_to_num(change), AROUND_FRAMES)
    peaks = sliding_window_view(padded, AROUND_FRAMES).max(axis=1)
    around = np.minimum(peaks[: len(change)], peaks[AROUND_FRAMES + 1 :])
    telling = (around > CLEAR_CHANGE) & ~np.isnan(change)
    return telling, telling & (change < np.minimum(REPEAT_SHARE * around, 2 * QUIET_CHANGE))


def _sudden(change: Floats, dips: Mask) -> Mask:
    """The dips with no slope on either side. An arm that turns round slows down first."""
    sudden = np.zeros_like(dips)
    for first, after in runs(dips):
        sides = change[:first][::-1][:AROUND_FRAMES], change[after:][:AROUND_FRAMES]
        sudden[first:after] = all(side[0] >= SUDDEN_SHARE * np.nanmax(side) for side in sides)
    return sudden


def _abrupt_pauses(change: Floats, difference: Floats, brightness: Floats) -> Runs:
    """The quiet runs that end in a leap or, at the take's end, begin in full motion."""
    quiet = change < QUIET_CHANGE
    for _ in range(TWITCH_FRAMES):
        quiet[1:] |= quiet[:-1] & (change[1:] < CLEAR_CHANGE)
    of_light = light_changed(brightness, difference)
    found = []
    for first, after in runs(quiet):
        if after + 1 < len(change):
            edge, beyond, ratio = after, slice(after + 1, after + 1 + EDGE_FRAMES), LEAP_RATIO
        elif (
            first > EDGE_FRAMES
            and change[first - 1 - EDGE_FRAMES : first - 1].mean() > CLEAR_CHANGE
        ):
            edge, beyond, ratio = first - 1, slice(first - 1 - EDGE_FRAMES, first - 1), FULL_SHARE
        else:
            continue
        abrupt = any(by[edge] >= ratio * by[beyond].max() for by in (change, difference))
        only_light = of_light[edge] and quiet[beyond].all()
        clear = change[edge] > max(CLEAR_CHANGE, LEAP_RATIO * change[first:after].max())
        if clear and abrupt and not only_light and np.median(change[first:after]) < STILL_CHANGE:
            found.append((first, after))
    return found


REPEATED_FRAMES = Gate(
    "repeated_frames",
    repeated_frames,
    3,
    "%",
    webcam_limit=10,
    webcam_effect="flag",
    live=True,
    rank=200,
)
FROZEN_PICTURE = Gate("frozen_picture", frozen_picture, 0.5, "s", live=True, rank=210)
