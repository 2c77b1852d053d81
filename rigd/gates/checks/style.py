"""Gates on how well the arms were driven. By default they only flag."""

import math
from collections.abc import Iterator

import numpy as np

from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput
from rigd.gates.motion import Floats, Motion, most_swings
from rigd.gates.segments import GRIPPER_SWING, stalls, stillness
from rigd.gates.verdict import Finding

JITTER_ABOVE_HZ = 5.0  # Deliberate motion of a hand lies below this.
JITTER_MIN_RATE_HZ = 14.0
JERK_SIGMA_S = 0.05
JERK_QUANTILE = 0.95
SHORTEST_S = 1.0
CHATTER_WINDOW_S = 2.0


def jitter(inputs: GateInput) -> Iterator[Finding]:
    for motion in _arms(inputs):
        name, builder = motion.stream.name, inputs.builder("jitter", motion.stream.name)
        if 1 / motion.grid_step_s < JITTER_MIN_RATE_HZ or _too_short(motion):
            yield builder.unknown(f"The {name} stream is too slow or too short to show jitter.")
            continue
        frequency_hz, spectrum, rows = _velocity_spectrum(motion)
        fast = frequency_hz > JITTER_ABOVE_HZ
        per_step = 2 * np.sin(np.pi * frequency_hz[fast] * motion.grid_step_s)
        power = 2 * np.abs(spectrum[fast] / per_step[:, None] / rows) ** 2
        column = int(power.sum(axis=0).argmax())
        joint, shake_rad = motion.arm_names[column], math.sqrt(power[:, column].sum())
        worst_hz = frequency_hz[fast][power[:, column].argmax()]
        yield builder.in_unit(motion.unit_of(joint)).at_most(
            math.degrees(shake_rad),
            f"Joint {joint} of the {name} stream shakes by {motion.amount(joint, shake_rad)}, most "
            f"at {worst_hz:.0f} Hz. Check its gains and screws.",
        )


def jerk(inputs: GateInput) -> Iterator[Finding]:
    for motion in _arms(inputs):
        name, builder = motion.stream.name, inputs.builder("jerk", motion.stream.name)
        if _too_short(motion):
            yield builder.unknown(f"The {name} stream is too short to show jerk.")
            continue
        frequency_hz, spectrum, rows = _velocity_spectrum(motion)
        angular = math.tau * frequency_hz
        # Smoothing makes the figure the same at every joint rate.
        response = angular**2 * np.exp(-((angular * JERK_SIGMA_S) ** 2) / 2) / motion.grid_step_s
        jerks = np.abs(np.fft.irfft(spectrum * response[:, None], rows, axis=0))
        jerk_deg = np.degrees(np.quantile(jerks, JERK_QUANTILE, axis=0))
        joint = motion.arm_names[jerk_deg.argmax()]
        unit = motion.unit_of(joint)
        yield builder.in_unit(unit and f"{unit}/s^3").at_most(
            float(jerk_deg.max()),
            f"Joint {joint} of the {name} stream moves jerkily. Move more smoothly.",
        )


def gripper_chatter(inputs: GateInput) -> Iterator[Finding]:
    worst: dict[str, tuple[int, float, str]] = {}
    for stream, joint, time_s, opening in inputs.grippers:
        found = *most_swings(time_s, opening, GRIPPER_SWING, CHATTER_WINDOW_S), joint
        worst[stream] = max(found, worst.get(stream, found))
    for name, (swings, from_s, joint) in worst.items():
        yield inputs.builder("gripper_chatter", name).at_most(
            swings,
            f"Joint {joint} of the {name} stream opens or closes {swings} times in "
            f"{CHATTER_WINDOW_S:g} s{inputs.at(from_s)}. Check its trigger and its gains.",
        )


def gripper_idle(inputs: GateInput) -> Iterator[Finding]:
    """Judges the gripper that moves most, since a task may need only one of two arms."""
    used = [(100 * float(np.ptp(each.opening)), each.stream) for each in inputs.grippers]
    if used:
        percent, name = max(used)
        others = ", nor does another" * (len(used) > 1)
        yield inputs.builder("gripper_idle", name).at_least(
            percent,
            f"The gripper of the {name} stream never moves{others}. Check that it is connected, "
            "or switch this gate off for a task that needs none.",
        )


def pauses(inputs: GateInput) -> Iterator[Finding]:
    """Judges how long the arms stand still: amid the work, and before or after it."""
    stall, idle = inputs.builder("stall"), inputs.builder("idle")
    if not inputs.robot:
        yield stall.unknown("There are no joints to show a stall.")
        yield idle.unknown("There are no joints to show idle time.")
        return
    spells = ((to_s - from_s, from_s) for from_s, to_s in stalls(inputs))
    length_s, from_s = max(spells, default=(0.0, 0.0))
    yield stall.at_most(
        length_s,
        f"The arms stand still for {length_s:.1f} s{inputs.at(from_s)}. A policy learns to wait "
        "there, so keep moving or cut the pause.",
    )
    time_s, still = stillness(inputs)
    moving_s = time_s[~still]
    if len(moving_s):
        before_s, after_s = moving_s[0] - time_s[0], time_s[-1] - moving_s[-1]
        length_s, when = max((before_s, "before the work"), (after_s, "after the work"))
    else:
        length_s, when = time_s[-1] - time_s[0], "and never move"
    yield idle.at_most(
        float(length_s),
        f"The arms stand idle for {length_s:.1f} s {when}. A policy learns to stay still there, so "
        "start and stop closer to the work, or export with --trim-idle.",
    )


def _arms(inputs: GateInput) -> list[Motion]:
    return [motion for motion in inputs.robot if motion.arm_names]


def _too_short(motion: Motion) -> bool:
    return bool(motion.grid_s[-1] - motion.grid_s[0] < SHORTEST_S)


def _velocity_spectrum(motion: Motion) -> tuple[Floats, np.ndarray, int]:
    """The spectrum of the steps between grid rows, mirrored so that their two ends meet."""
    steps = np.diff(motion.on_grid[:, motion.is_joint], axis=0)
    mirrored = np.concatenate([steps, steps[::-1]])
    frequency_hz = np.fft.rfftfreq(len(mirrored), motion.grid_step_s).astype(np.float64)
    return frequency_hz, np.fft.rfft(mirrored, axis=0), len(mirrored)


JITTER = Gate("jitter", jitter, 0.6, "deg", webcam_limit=0.8, effect="flag", rank=510)
JERK = Gate("jerk", jerk, 15_000, "deg/s^3", effect="flag", rank=520)
GRIPPER_CHATTER = Gate("gripper_chatter", gripper_chatter, 8, "swings", effect="flag", rank=530)
GRIPPER_IDLE = Gate("gripper_idle", gripper_idle, 5, "%", is_minimum=True, effect="flag", rank=540)
STALL = Gate("stall", pauses, 3, "s", effect="flag", rank=550)
IDLE = Gate("idle", pauses, 3, "s", effect="flag", rank=560)
