"""Gates on how a take began and ended, and on its incidents."""

import math
from collections.abc import Iterator

from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput, sentence
from rigd.gates.verdict import Finding


def complete(inputs: GateInput) -> Iterator[Finding]:
    builder, session = inputs.builder("complete"), inputs.recording.session
    termination = session.termination if session else None
    cuts = [incident for incident in inputs.recording.incidents if incident.kind == "cut_short"]
    if termination == "discarded":
        yield builder.failed("The operator discarded the take. Record it again.")
    elif cuts:
        what = f"The {cuts[0].stream} stream" if cuts[0].stream else "The take"
        yield builder.failed(f"{what} was cut short: {sentence(cuts[0].message)}")
    else:
        message = "The take was interrupted before it was stopped. Record it again."
        yield builder.fail_if(termination == "interrupted", message)


def called_lost(inputs: GateInput, findings: list[Finding]) -> list[Finding]:
    """Fail `complete` if the operator was told to give up, though no other gate now objects."""
    session = inputs.recording.session
    if not (session and session.lost):
        return findings
    message = f"The take was called lost, so it may be unfinished: {sentence(session.lost)}"
    others = (finding for finding in findings if finding.name != "complete")
    return [inputs.builder("complete").failed(message), *others]


def shift_check(inputs: GateInput) -> Iterator[Finding]:
    if session := inputs.recording.session:
        problem = sentence(session.check_problem or "")
        message = f"The shift check does not hold: {problem} Run `rigd shift check`."
        yield inputs.builder("shift_check").fail_if(session.check_problem is not None, message)


def labels(inputs: GateInput) -> Iterator[Finding]:
    if session := inputs.recording.session:
        message = "The take has no outcome, so no export includes it. Give one with `rigd label`."
        unlabelled = session.outcome is None and session.termination != "discarded"
        yield inputs.builder("outcome").fail_if(unlabelled, message)
        message = "The take has no instruction. Give one with `rigd label --task`."
        yield inputs.builder("task").fail_if(not session.has_task, message)


def seam(inputs: GateInput) -> Iterator[Finding]:
    if seams := inputs.incidents(None, "seam"):
        yield inputs.builder("seam").failed(
            f"The replay jumped to other footage{inputs.at(inputs.moment_s(seams[0].time_ns))}. "
            "Keep a take within one replayed episode."
        )


def camera_bumps(inputs: GateInput) -> Iterator[Finding]:
    """Fails the cameras that the bump watch reported. Not all are watched, so none passes."""
    for name, _ in inputs.streams("camera"):
        for kind in ("moved", "shaken"):
            if bumps := inputs.incidents(name, kind, from_s=-math.inf):
                yield inputs.builder(f"camera_{kind}", name).failed(sentence(bumps[0].message))


def duration(inputs: GateInput) -> Iterator[Finding]:
    shortest, longest = inputs.builder("min_duration"), inputs.builder("max_duration")
    length_s = inputs.duration_s
    lasts = f"The take lasts {length_s:.1f} s"
    yield shortest.at_least(
        length_s,
        f"{lasts}, under the {shortest.limit:g} s expected. Check that it holds the whole task.",
    )
    yield longest.at_most(
        length_s, f"{lasts}, over the {longest.limit:g} s expected. Check that it holds one task."
    )


COMPLETE = Gate("complete", complete, live=True, rank=10)
GATE_ERROR = Gate("gate_error", None, rank=20)  # What `judge` finds of a gate that raises.
SHIFT_CHECK = Gate("shift_check", shift_check, live=True, rank=30)
SEAM = Gate("seam", seam, live=True, rank=40)
CAMERA_MOVED = Gate("camera_moved", camera_bumps, live=True, rank=290)
CAMERA_SHAKEN = Gate("camera_shaken", camera_bumps, effect="flag", live=True, rank=430)
MIN_DURATION = Gate("min_duration", duration, 2, "s", is_minimum=True, effect="flag", rank=570)
MAX_DURATION = Gate("max_duration", duration, 600, "s", effect="flag", rank=580)
OUTCOME = Gate("outcome", labels, effect="flag", rank=590)
TASK = Gate("task", labels, effect="flag", rank=600)
# The shift check judges this one, and no episode has it.
REPROJECTION = Gate("reprojection", None, 0.5, "px", webcam_limit=1, rank=610)
