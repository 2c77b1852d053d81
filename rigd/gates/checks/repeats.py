"""Gates on pictures that do not change when they should.

A live camera's repeat is identical. After a codec it is only nearly so, like a quiet scene. What
tells them apart is that real motion fades in and out, and a repeat cuts it off.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rigd.gates.checks.image import unmeasured
from rigd.gates.motion import Motion
from rigd.gates.runs import Floats, Mask, runs
from rigd.gates.take import Take, title
from rigd.gates.verdict import Finding

QUIET_CHANGE = 2.5  # Grey levels. A codec's noise stays under this.
CLEAR_CHANGE = 6.0
REPEAT_SHARE = 0.25  # Of the change in the frames around a repeat.
AROUND_FRAMES = 3
EDGE_FRAMES = 5
ABRUPT_SHARE = 0.8
MIN_MOVING_FRAMES = 15


def frozen_picture(take: Take) -> Iterator[Finding]:
    for name, series in take.streams("camera"):
        check = take.check("frozen_picture", name)
        measured = take.measures(series, "identical", "change", "difference")
        followed = _followed(take, name)
        if measured is None:
            yield check.unknown(unmeasured(series))
        elif not take.robot:
            yield check.unknown(f"There are no joints to say when the {name} camera should change.")
        else:
            time_s, identical, change, difference = measured
            frozen = runs(identical == 1) if followed or len(take.robot) == 1 else []
            # A live window may end anywhere, so only identical pictures are proof there.
            if not take.live:
                quiet = runs(change < QUIET_CHANGE)
                frozen += [run for run in quiet if _cut_off(change, difference, *run)]
            moving = np.any([motion.moving(time_s) for motion in followed or take.robot], axis=0)
            moved_s = np.concatenate([[0], np.cumsum(np.diff(time_s, prepend=time_s[0]) * moving)])
            length_s, from_s = max(
                ((moved_s[after] - moved_s[first], time_s[first]) for first, after in frozen),
                default=(0.0, 0.0),
            )
            yield check.at_most(
                length_s,
                f"{title(series)}'s picture froze{take.at(from_s)}, for {length_s:.1f} s of arm "
                "motion. Replug the camera, and check its cable.",
            )


def repeated_frames(take: Take) -> Iterator[Finding]:
    for name, series in take.streams("camera"):
        check, measured = take.check("repeated_frames", name), take.measures(series, "change")
        if measured is None:
            yield check.unknown(unmeasured(series))
            continue
        telling, repeated = _repeats(measured[1])
        if telling.sum() < MIN_MOVING_FRAMES:
            yield check.unknown(f"{title(series)} sees too little motion to tell.", "still")
            continue
        share = float(repeated.sum() / telling.sum())
        rate_hz = series.stream.rate_hz
        real = f", so its real rate is about {rate_hz * (1 - share):.0f} fps" if rate_hz else ""
        yield check.at_most(
            100 * share,
            f"{title(series)} repeats {share:.0%} of its frames{real}. "
            "Give it more light, or record at the rate that it delivers.",
        )


def _followed(take: Take, camera: str) -> list[Motion]:
    session, found = take.recording.session, take.recording.skews.get(camera)
    arms = (session and session.followed_arms.get(camera)) or (found.followed_arms if found else ())
    return [motion for motion in take.robot if motion.stream.arm in arms]


def _repeats(change: Floats) -> tuple[Mask, Mask]:
    """Which frames lie amid clear motion, and which of those show none of it."""
    padded = np.pad(np.nan_to_num(change), AROUND_FRAMES)
    peaks = sliding_window_view(padded, AROUND_FRAMES).max(axis=1)
    around = np.minimum(peaks[: len(change)], peaks[AROUND_FRAMES + 1 :])
    telling = (around > CLEAR_CHANGE) & ~np.isnan(change)
    return telling, telling & (change < np.minimum(REPEAT_SHARE * around, 2 * QUIET_CHANGE))


def _cut_off(change: Floats, difference: Floats, first: int, after: int) -> bool:
    """Whether motion resumes abruptly after a quiet run or, at the take's end, stops so before."""
    if after + EDGE_FRAMES < len(change):
        edge, beyond = after, slice(after + 1, after + 1 + EDGE_FRAMES)
    elif first > EDGE_FRAMES:
        edge, beyond = first - 1, slice(first - 1 - EDGE_FRAMES, first - 1)
    else:
        return False
    if not (change[edge] > CLEAR_CHANGE and change[beyond].mean() > QUIET_CHANGE):
        return False
    noise = difference[first:after].mean()
    return bool(difference[edge] - noise >= ABRUPT_SHARE * (difference[beyond].max() - noise))
