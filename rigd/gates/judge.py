"""Run the gates."""

from collections.abc import Callable, Iterable

import numpy as np

from rigd.gates.checks import (
    belonging,
    cadence,
    each_joint,
    following,
    image,
    joints,
    repeats,
    rows,
    session,
    skew,
    style,
)
from rigd.gates.gate_input import GateInput
from rigd.gates.recording import Recording
from rigd.gates.rules import GATE_NAMES, Rules
from rigd.gates.verdict import Finding, Verdict

GateFunction = Callable[[GateInput], Iterable[Finding]]

# What these find in a part of a take also holds for the whole of it.
FINAL_AT_ONCE: tuple[GateFunction, ...] = (
    session.complete,
    session.shift_check,
    session.seam,
    session.camera_bumps,
    rows.missing_stream,
    rows.clock,
    rows.time_order,
    rows.non_finite,
    cadence.frame_gap,
    cadence.joint_gap,
    image.covered_lens,
    image.clipped_exposure,
    image.blur,
    image.empty_depth,
    repeats.repeated_frames,
    repeats.frozen_picture,
    belonging.footage,
    following.frozen_joints,
    each_joint.each_joint,
    joints.joint_jump,
    joints.joint_limits,
    skew.skew,
)
NEED_THE_WHOLE_TAKE: tuple[GateFunction, ...] = (
    session.outcome,
    session.task,
    session.duration,
    rows.video_frames,
    cadence.dropped_frames,
    cadence.dropped_samples,
    cadence.frame_rate,
    cadence.joint_rate,
    cadence.phase,
    image.hunting_exposure,
    belonging.swapped_cameras,
    joints.saturation,
    following.lag,
    following.offset,
    following.copied_command,
    each_joint.padded_arm,
    style.jitter,
    style.jerk,
    style.gripper_chatter,
    style.gripper_idle,
    style.stall,
    style.idle,
    skew.camera_skew,
    skew.sync_drift,
)


def judge(recording: Recording, rules: Rules) -> Verdict:
    take = GateInput(recording, rules)
    findings = _run(take, FINAL_AT_ONCE + NEED_THE_WHOLE_TAKE)
    if all(finding.effect != "refuse" for finding in findings):
        findings = session.called_lost(take, findings)
    return Verdict(saved=all(f.effect != "refuse" for f in findings), gates=tuple(findings))


def lost(recording: Recording, rules: Rules) -> list[Finding]:
    """The refusals, in the last seconds of a take in progress, that nothing later can undo."""
    findings = _run(GateInput(recording, rules, live=True), FINAL_AT_ONCE)
    return [f for f in findings if f.verdict == "fail" and f.effect == "refuse"]


def _run(take: GateInput, gates: Iterable[GateFunction]) -> list[Finding]:
    with np.errstate(all="ignore"):  # Broken numbers are a finding, not a warning.
        return sorted((finding for gate in gates for finding in _ask(gate, take)), key=_rank)


def _ask(gate: GateFunction, take: GateInput) -> list[Finding]:
    """A gate that raises vouches for nothing, and must not keep the take from being filed."""
    try:
        return list(gate(take))
    except Exception as error:
        message = (
            f"The {gate.__name__} gate could not judge the take ({type(error).__name__}: {error}). "
            "Report this. Once it is mended, `rigd rejudge` can admit the take."
        )
        return [take.check("gate_error").unknown(message, "error", default="refuse")]


def _rank(finding: Finding) -> tuple[int, int, int]:
    return (
        ("refuse", "flag", "none").index(finding.effect),
        ("fail", "unknown", "pass").index(finding.verdict),
        GATE_NAMES.index(finding.name),
    )
