"""Gates on whether a camera's video shows these rows, and is of the camera that it names."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from rigd.gates.breaks import FEW_ROWS_S, Breaks
from rigd.gates.checks.image import unmeasured
from rigd.gates.checks.order import frame_order, stray_frames, torn_frames
from rigd.gates.checks.repeats import frozen_picture, repeated_frames
from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput, is_wrist
from rigd.gates.motion import Floats, runs, seconds
from rigd.gates.verdict import Finding
from rigd.timing.results import PictureMatch
from rigd_drivers.series import Series

SIDES = ("left", "right")
LIVELY_QUANTILE = 0.9
RIDING_SHARE, FIXED_SHARE = 0.85, 0.5  # Of a picture, that moves if its camera rides or is fixed.
GLIMPSED_SHARE, CARRYING_SHARE = 0.5, 0.75  # Of an arm's motion, that a wrist camera follows.
MOSTLY = 0.5  # Of the seconds in which an arm moved.
MIN_UNFOLLOWED = 3  # Seconds in a row. A wrist that turns quickly can lose its corners for two.
MIN_FOLLOWED = 2
OUTNUMBER = 2
IN_STEP = 0.6  # A correlation. Another take of the same task reaches about 0.55.
IN_STEP_S = 0.25
ASTRAY_S = 4  # With no cut, more only flags: the arm may be out of view, or on a base that drives.
UNTESTED_S = 3.0  # A shorter part may be too short for a window.
SETTLE_S = 0.5  # After a cut, new corners must be found.
FALSE_STATES = ("swapped", "dead")
BREAK_GATES = ("torn_frames", "frame_order", "foreign_video", "stray_frames")


def swapped_cameras(inputs: GateInput) -> Iterator[Finding]:
    """Fails another recorder's misnamed wrist cameras. rigd's own are known by serial number."""
    if not inputs.is_foreign or _has_false_joints(inputs):
        return
    cameras = dict(inputs.streams("camera"))
    shares = {name: _moving_share(inputs, series) for name, series in cameras.items()}
    riders = [name for name in cameras if not is_wrist(name) and shares[name] >= RIDING_SHARE]
    for name in filter(is_wrist, cameras):
        builder = inputs.builder("swapped_cameras", name)
        own, other = sorted(SIDES, key=lambda side: side not in name.lower())
        follows = inputs.match(name).followed_shares
        if riders and shares[name] <= FIXED_SHARE and _its_arm_moved(inputs, name):
            yield builder.failed(
                f"The {name} camera stands still, and the {riders[0]} camera moves as a wrist "
                "does. Their videos seem to be swapped. Check which device each name reads."
            )
        elif (
            other not in name.lower()
            and own in name.lower()
            and shares[name] >= RIDING_SHARE
            and follows.get(own, 1) < GLIMPSED_SHARE
            and follows.get(other, 0) > CARRYING_SHARE
        ):
            yield builder.failed(
                f"The {name} camera moves with the {other} arm, so the two wrists' "
                "videos seem to be swapped. Check which device each name reads."
            )


def picture_breaks(inputs: GateInput) -> Iterator[Finding]:
    """Runs the gates that share a camera's breaks. Once one refuses, the rest are left out."""
    for name, series in inputs.streams("camera"):
        if (breaks := Breaks.of(inputs, series)) is None:
            builders = (inputs.builder(gate, name) for gate in BREAK_GATES)
            yield from (builder.unknown(unmeasured(series)) for builder in builders)
            continue
        for gate in (torn_frames, frame_order, _video_offset, _foreign_video, stray_frames):
            if finding := gate(inputs, name, breaks):
                yield finding
                if finding.effect == "refuse":
                    break


def _video_offset(inputs: GateInput, camera: str, breaks: Breaks) -> Finding | None:
    """Fails a video that follows the joints far out of time. `skew` judges the others."""
    offset_ms = inputs.match(camera).offset_ms
    if offset_ms is None:
        return None
    size = f"{abs(offset_ms) / 1e3:.2f} s {'behind' if offset_ms > 0 else 'ahead of'} the rows"
    advice = "Check where its video starts, and shift its frames by that before training."
    if breaks.cuts.any():
        size += f" in part, and jump{inputs.at(breaks.time_s[breaks.cuts][0])}"
        advice = "No one shift repairs that."
    message = f"The {camera} camera's pictures are {size}. {advice}"
    return inputs.builder("video_offset", camera).failed(message)


def _foreign_video(inputs: GateInput, camera: str, breaks: Breaks) -> Finding:
    builder, series = inputs.builder("foreign_video", camera), inputs.recording.streams[camera]
    match = inputs.match(camera)
    problem = _foreign_part(inputs, breaks, match) or _foreign_whole(inputs, series, breaks, match)
    if problem and not (_is_stale(inputs, camera) or _has_false_joints(inputs)):
        advice = "Check how it was written." if inputs.is_foreign else "Replug the camera."
        return builder.failed(f"The {camera} camera's video {problem}. {advice}")
    if not problem and _longest_astray_s(match) > ASTRAY_S:
        message = (
            f"The {camera} camera does not follow the joints for {_longest_astray_s(match):.0f} s. "
            "Check that all of its video is of this take."
        )
        return builder.unknown(message, "unexplained", default="flag")
    if match.followed_ns and not problem:
        return builder.passed()
    return builder.unknown(f"Nothing ties the {camera} camera's video to this take.")


def _foreign_part(inputs: GateInput, breaks: Breaks, match: PictureMatch) -> str | None:
    """A part that a cut divides from the rest, and that does not follow the joints."""
    followed_s = seconds(np.array(match.followed_ns), inputs.recording.start_ns)
    unfollowed_s = seconds(np.array(match.unfollowed_ns), inputs.recording.start_ns)
    for from_s, to_s, least in _parts(inputs, breaks, followed_s):
        good, bad = (_count(each, from_s + SETTLE_S, to_s) for each in (followed_s, unfollowed_s))
        # The rest must show that this camera sees an arm, and follows it well.
        is_vouched = len(followed_s) - good >= max(MIN_FOLLOWED, len(unfollowed_s) - bad)
        if is_vouched and bad >= (max(MIN_UNFOLLOWED, OUTNUMBER * good) if good else least):
            span = "" if inputs.live else f" from {from_s:.1f} to {to_s:.1f} s"
            return (
                f"is of another take or another moment{span}: the scene jumps, and that part "
                "does not show what the joints did"
            )
    return None


def _parts(
    inputs: GateInput, breaks: Breaks, followed_s: Floats
) -> Iterator[tuple[float, float, int]]:
    """The spans between cuts, each with the unfollowed seconds that fail it if none follows."""
    sure_s = breaks.time_s[breaks.cuts].tolist()
    lasting = breaks.possible_cuts & ~breaks.strays & ~np.roll(breaks.strays, 1)
    if lasting.any() and not inputs.live:
        for from_s, to_s in pairwise([0.0, *breaks.time_s[lasting], inputs.duration_s]):
            is_untested = FEW_ROWS_S < to_s - from_s < UNTESTED_S
            is_sure = from_s in sure_s or to_s in sure_s
            yield from_s, to_s, 0 if is_sure and is_untested else MIN_UNFOLLOWED
    # Amid quick motion only one of a part's two cuts may show.
    for cut_s in sure_s if inputs.live else breaks.time_s[lasting & breaks.sure_leaps]:
        least = MIN_UNFOLLOWED - (cut_s in sure_s and not inputs.live)
        yield cut_s, followed_s[followed_s > cut_s + SETTLE_S].min(initial=inputs.duration_s), least
        if not inputs.live:
            yield followed_s[followed_s < cut_s].max(initial=0), cut_s, least


def _foreign_whole(
    inputs: GateInput, series: Series, breaks: Breaks, match: PictureMatch
) -> str | None:
    """Why a whole video is not of this take. Only an arm that moves otherwise is proof."""
    name = series.stream.name
    skew, share = inputs.skew(name), _moving_share(inputs, series)
    if skew.reason != "unexplained" or inputs.live:
        return None
    is_loosely_right = match.is_near or (inputs.is_foreign and _in_step(inputs, series))
    is_fixed = inputs.is_foreign and share <= FIXED_SHARE and not is_loosely_right
    if is_fixed and is_wrist(name) and _its_arm_moved(inputs, name):
        return "is not of this take: the camera stands still while its arm moves"
    shows_arm = match.shows_links or share >= RIDING_SHARE
    if not inputs.is_foreign:
        shows_arm = not inputs.followed_arms(name).isdisjoint(skew.moving_arms)
    astray = len(match.unfollowed_ns)
    if not shows_arm or astray < MIN_UNFOLLOWED:
        return None
    if len(cuts_s := breaks.time_s[breaks.cuts]):
        return f"is not all of this take: it jumps{inputs.at(cuts_s[0])}, and leaves the joints"
    is_mostly = share >= RIDING_SHARE or astray >= MOSTLY * len(match.moved_ns)
    if is_mostly and astray >= OUTNUMBER * len(match.followed_ns) and not is_loosely_right:
        return "is not of this take: it shows other motion than the joints made"
    return None


def _longest_astray_s(match: PictureMatch) -> int:
    """The most seconds in a row in which other motion fills a picture that follows elsewhere."""
    astray = np.isin(match.moved_ns, match.unfollowed_ns)
    longest = max((after - first for first, after in runs(astray)), default=0)
    return longest if len(match.followed_ns) >= MIN_FOLLOWED else 0


def _in_step(inputs: GateInput, series: Series) -> bool:
    """Whether the picture quickens and slows with the arms, as it does even if stamps are rough."""
    measured = inputs.measures(series, "change")
    if measured is None or not inputs.robot:
        return False
    time_s, change = measured
    joints = np.hstack([motion.at(time_s)[:, ~motion.is_gripper] for motion in inputs.robot])
    speed = np.abs(np.gradient(joints, axis=0)).sum(axis=1)
    window = np.ones(max(1, round(IN_STEP_S * len(time_s) / inputs.duration_s)))
    smooth = (np.convolve(each, window, "valid") for each in (speed, np.nan_to_num(change)))
    ranks = [each.argsort().argsort() for each in smooth]
    return bool(np.asarray(np.corrcoef(ranks))[0, 1] > IN_STEP)


def _is_stale(inputs: GateInput, camera: str) -> bool:
    """Whether its pictures are refused as repeated or frozen, and so cannot follow the joints."""
    findings = (*repeated_frames(inputs), *frozen_picture(inputs))
    return any(each.stream == camera and each.effect == "refuse" for each in findings)


def _has_false_joints(inputs: GateInput) -> bool:
    """Whether a state is not the arm's, so that no picture can follow it."""
    return any(fault.kind in FALSE_STATES for fault in inputs.joint_faults)


def _its_arm_moved(inputs: GateInput, camera: str) -> bool:
    """Whether the arm that a wrist camera is named for clearly moved, whichever it may be."""
    arms = {motion.stream.arm for motion in inputs.robot}
    named = {side for side in SIDES if side in camera.lower()}
    return bool(arms) and (named or arms) <= set(inputs.skew(camera).moving_arms)


def _moving_share(inputs: GateInput, series: Series) -> float:
    """How much of the picture moves in its livelier moments while an arm does, or NaN."""
    measured = inputs.measures(series, "moved")
    if measured is None or not inputs.robot:
        return np.nan
    time_s, moved = measured
    moving = np.any([motion.moving(time_s, grippers=False) for motion in inputs.robot], axis=0)
    shares = moved[moving & ~np.isnan(moved)]
    return float(np.quantile(shares, LIVELY_QUANTILE)) if len(shares) else np.nan


def _count(times_s: Floats, from_s: float, to_s: float) -> int:
    return int(((times_s >= from_s) & (times_s < to_s)).sum())


TORN_FRAMES = Gate("torn_frames", picture_breaks, 4, "%", live=True, rank=180)
FRAME_ORDER = Gate("frame_order", picture_breaks, 4, "%", live=True, rank=190)
SWAPPED_CAMERAS = Gate("swapped_cameras", swapped_cameras, rank=310)
VIDEO_OFFSET = Gate("video_offset", picture_breaks, live=True, rank=320)
FOREIGN_VIDEO = Gate("foreign_video", picture_breaks, live=True, rank=330)
STRAY_FRAMES = Gate("stray_frames", picture_breaks, effect="flag", live=True, rank=420)
