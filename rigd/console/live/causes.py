"""What is likely wrong with the rig when takes keep being refused for the same thing."""

from collections.abc import Sequence
from itertools import takewhile

from rigd.console.messages import Json
from rigd.shift.status_types import JudgedTake, UnjudgedTake

LIKE_REFUSALS = 3

# One fault shows through several gates, so those count as alike.
CAUSES: dict[tuple[str | None, ...], str] = {
    ("skew", "camera_skew", "sync_drift"): (
        "The latency of {stream} is no longer the one that was measured, or it cannot see the arm. "
        "Check its view and its light, then measure latency again in Shift check."
    ),
    ("frame_gap", "dropped_frames", "video_frames"): (
        "Frames from {stream} are lost on the way: a shared USB bus, a bad cable or a busy "
        "machine. Give it a port of its own, and close other programs."
    ),
    ("frame_rate", "repeated_frames"): (
        "Dim light may have lengthened the exposure of {stream}. Add light, or fix its exposure."
    ),
    ("frozen_picture", "missing_stream"): (
        "There is a loose cable, or too little power, at {stream}. Plug it in again, with no hub."
    ),
    ("covered_lens", "blur", "empty_depth"): (
        "Something is on the lens of {stream}, or too close to it. Clear it, wipe it and focus it."
    ),
    ("clipped_exposure",): "The light has changed for {stream}. Look at the lamps and the blinds.",
    ("joint_gap", "joint_rate"): (
        "The loop that reads {stream} is too slow, or its bus is retrying. "
        "Check the servo cables and their power, and close other programs."
    ),
    ("joint_jump", "non_finite"): "A servo or a cable in {stream} gives bad readings. Check both.",
    ("offset", "joint_limits"): (
        "A joint of {stream} has slipped, or its calibration is wrong. Calibrate that arm again."
    ),
    ("frozen_joints",): "The loop keeps sending old readings of {stream}. Check its bus and power.",
    ("camera_moved",): "The mount of {stream} is loose, or something bumps it. Fasten it.",
    ("lag",): "The follower, {stream}, cannot keep up. Check its power, its gains and its load.",
    ("clock", "time_order"): "The clock of {stream} is unsteady. Plug it in again.",
    ("phase",): "The sync wire of {stream} is loose. Seat it again.",
    ("shift_check",): "The shift check keeps ending during takes. Fasten the mounts and cables.",
    ("complete",): "A device, the disk or the daemon keeps cutting takes short. Run `rigd doctor`.",
}
OTHER_CAUSE = "This is no accident. Look at these takes in Review before you record more."


def likely_cause(episodes: Sequence[JudgedTake | UnjudgedTake]) -> Json | None:
    """The cause of the latest takes' refusals, if enough are alike. Discards do not count."""
    judged = [e for e in episodes if e["saved"] is not None and e["termination"] != "discarded"]
    refusals = list(takewhile(lambda episode: not episode["saved"], reversed(judged)))
    if not refusals:
        return None
    gate = refusals[0]["gate"]
    gates = next((gates for gates in CAUSES if gate in gates), (gate,))
    alike = list(takewhile(lambda episode: episode["gate"] in gates, refusals))
    if len(alike) < LIKE_REFUSALS:
        return None
    streams = sorted({episode["stream"] for episode in alike if episode["stream"]})
    text = CAUSES.get(gates, OTHER_CAUSE).format(stream=" and ".join(streams) or "a device")
    return {"refusals": len(alike), "gate": gate, "text": text}
