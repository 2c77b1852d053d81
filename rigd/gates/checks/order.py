"""Gates on whether one camera's pictures are whole and in order. A few that are not only flag."""

import numpy as np

from rigd.gates.breaks import Breaks
from rigd.gates.checks.repeats import SPELL_S, densest_spell
from rigd.gates.gate_input import GateInput
from rigd.gates.verdict import Finding

MIN_SPOILT = 5  # Pictures. Fewer only flag, however short the take or slow the camera.
MIN_CUTS = 3  # Two may be the ends of something that was spliced in.
SHUFFLED_PERCENT = 50  # Of a spell's pictures. A quick wrist reaches about 25.


def torn_frames(inputs: GateInput, camera: str, breaks: Breaks) -> Finding:
    builder = inputs.builder("torn_frames", camera)
    count, percent, from_s = densest_spell(inputs, breaks.time_s, breaks.torn | breaks.partly_stale)
    return builder.fail_if(
        count >= MIN_SPOILT and percent > builder.limit,
        f"The {camera} camera's pictures are torn: {count} within {SPELL_S:g} s{inputs.at(from_s)}."
        " Check its cable, and give it a USB port of its own.",
        percent,
    )


def frame_order(inputs: GateInput, camera: str, breaks: Breaks) -> Finding:
    builder = inputs.builder("frame_order", camera)
    # Where no arm is seen to move, a wobble teaches nothing false.
    sees_arm = bool(inputs.match(camera).followed_ns)
    misplaced = ((breaks.steps_back | breaks.bounces) & sees_arm) | breaks.jumps
    count, percent, from_s = densest_spell(inputs, breaks.time_s, misplaced)
    how = None if inputs.live else _how_scrambled(inputs, camera, breaks)
    if not how and count >= MIN_SPOILT and percent > builder.limit:
        how = f"they jump or step back {count} times within {SPELL_S:g} s{inputs.at(from_s)}"
    advice = "Check how its video was written." if inputs.is_foreign else "Replug the camera."
    message = f"The {camera} camera's pictures are out of order: {how}. {advice}"
    return builder.fail_if(how, message, percent)


def stray_frames(inputs: GateInput, camera: str, breaks: Breaks) -> Finding:
    builder = inputs.builder("stray_frames", camera)
    kinds = {
        "that does not belong with its neighbours": breaks.strays,
        "that is torn": breaks.torn,
        "at which the scene jumps": breaks.cuts,
        "that is out of order": breaks.steps_back & breaks.bounces,
    }
    count = int(np.any(list(kinds.values()), axis=0).sum())
    for kind, rows in kinds.items():
        if rows.any():
            others = f", and {count} spoilt pictures in all" if count > 1 else ""
            return builder.failed(
                f"The {camera} camera has a picture{inputs.at(breaks.time_s[rows][0])} {kind}"
                f"{others}. Look at it before you train on it.",
                count,
            )
    return builder.passed(0)


def _how_scrambled(inputs: GateInput, camera: str, breaks: Breaks) -> str | None:
    """How a whole video is out of order. A shake or a lamp leaps too, but still shows the arm."""
    match = inputs.match(camera)
    if match.is_backwards:
        return "they run backwards"
    is_timed = inputs.skew(camera).skew_ms is not None
    _, percent, from_s = densest_spell(inputs, breaks.time_s, breaks.undone)
    if not is_timed and percent > SHUFFLED_PERCENT:
        return f"they leap to and fro{inputs.at(from_s)}"
    cuts_s = breaks.time_s[breaks.cuts]
    if len(cuts_s) >= MIN_CUTS and len(match.unfollowed_ns) >= MIN_CUTS:
        return f"the scene jumps {len(cuts_s)} times, first{inputs.at(cuts_s[0])}"
    return None
