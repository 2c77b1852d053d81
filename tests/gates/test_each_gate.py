"""Each gate passes ordinary work, and is the first to object to its own fault."""

from dataclasses import replace

import numpy as np
import pytest

from rigd.gates.gate import built_in_gates
from rigd.gates.judge import final_refusals, judge
from rigd.gates.recording import Incident
from rigd.gates.rules import Rules
from rigd.timing.results import PictureMatch, Skew, SkewChange
from tests.gates import takes as t

WIRED = t.with_stream(t.with_stream(t.clean(), "top", sync="master"), "wrist", sync="slave")
TAKE = replace(
    t.with_columns(WIRED, "top", clock_error_ns=np.full(300, 300_000)),
    sync_drifts={"top": t.measured(2)},
)
TOP_NS = TAKE.streams["top"].columns["time_ns"]


def befell(kind, stream="top"):
    return replace(TAKE, incidents=(Incident(int(t.ns(4)), stream, kind, "Something happened."),))


def pictures(stream, seconds, **values):
    return t.with_measures(TAKE, stream, 2, 2 + seconds, **values)


def joint(name, change, streams=("state", "command")):
    take = TAKE
    for stream in streams:
        take = t.with_joint(take, stream, name, change)
    return take


def hunting():
    brightness = 110 + 20 * np.sin(2 * np.pi * np.arange(300) / 30)
    difference = np.abs(np.diff(brightness, prepend=110)) + 0.3
    return pictures("top", 8, brightness=brightness, difference=difference)


def copied():
    position = TAKE.streams["state"].columns["position"]
    return t.with_columns(TAKE, "command", position=np.roll(position, -1, axis=0))


def stale():
    position = TAKE.streams["state"].columns["position"].copy()
    position[900:] = position[900]
    return t.with_columns(TAKE, "state", position=position)


def swapped():
    position = TAKE.streams["state"].columns["position"]
    return t.with_columns(TAKE, "state", position=position[:, [2, 1, 0, 3]])


def padded():
    zeros = t.joints("spare", "command", 10, 100, lambda time_s: 0 * t.pose(time_s))
    take = replace(TAKE, streams=TAKE.streams | {"spare": zeros})
    return t.with_stream(take, "spare", arm="spare", role="state")


def paused(time_s):
    return t.pose(np.interp(time_s, [-2, 4, 8, 12], [-2, 4, 4, 8]))


def foreign():
    seconds_ns = TAKE.matches["top"].moved_ns
    take = t.with_skew(TAKE, top=Skew(reason="unexplained", moving_arms=("arm",)))
    return replace(take, matches={"top": PictureMatch(seconds_ns, (), seconds_ns)})


def jerky(time_s, position):
    return position + 0.15 * np.sin(2 * np.pi * 3 * time_s)


FAULTS = {
    "complete": lambda: t.with_session(TAKE, termination="interrupted"),
    "shift_check": lambda: t.with_session(TAKE, check_problem="The station was rebooted"),
    "missing_stream": lambda: t.with_session(TAKE, required_streams=("top", "force")),
    "clock": lambda: t.with_columns(TAKE, "top", clock_error_ns=np.full(300, 12_000_000)),
    "time_order": lambda: t.with_columns(TAKE, "top", time_ns=TOP_NS[[1, 0, *range(2, 300)]]),
    "frame_gap": lambda: t.without_rows(TAKE, "top", slice(100, 103)),
    "joint_gap": lambda: t.without_rows(TAKE, "state", slice(300, 311)),
    "dropped_frames": lambda: t.without_rows(TAKE, "top", [50, 150]),
    "dropped_samples": lambda: t.without_rows(TAKE, "state", slice(None, None, 6)),
    "video_frames": lambda: t.with_series(TAKE, "top", video_frames=299),
    "non_finite": lambda: joint("base", lambda s, q: np.where(abs(s - 3) < 0.005, np.inf, q)),
    "frame_rate": lambda: t.with_stream(TAKE, "top", rate_hz=32),
    "joint_rate": lambda: t.clean(joint_hz=45),
    "covered_lens": lambda: pictures("top", 4, brightness=12, contrast=3),
    "clipped_exposure": lambda: pictures("top", 4, clipped=0.99, brightness=254, contrast=1),
    "torn_frames": lambda: pictures("top", 3, tear=np.arange(300) % 6 == 0),
    "frame_order": lambda: pictures("top", 4, leap=0.1 * (np.arange(300) % 10 == 0)),
    "swapped_cameras": lambda: replace(
        t.with_measures(TAKE, "wrist", 0, 10, moved=0.2), session=None
    ),
    "video_offset": lambda: replace(TAKE, matches={"top": PictureMatch(offset_ms=1500)}),
    "foreign_video": foreign,
    "stray_frames": lambda: pictures("top", 0.06, leap=0.1),
    "frozen_picture": lambda: pictures("top", 0.6, identical=1, change=0, difference=0),
    "frozen_joints": stale,
    "swapped_joints": swapped,
    "dead_command": lambda: joint("elbow", lambda s, q: 0 * q, ["command"]),
    "dead_joint": lambda: joint("elbow", lambda s, q: 0 * q + 0.2, ["state"]),
    "reversed_joint": lambda: joint("elbow", lambda s, q: 0.4 - q, ["state"]),
    "off_command": lambda: joint("elbow", lambda s, q: 0.4 * np.sin(0.7 * s), ["state"]),
    "opposite_sign": lambda: joint("elbow", lambda s, q: -q, ["command"]),
    "padded_arm": padded,
    "clipped_joint": lambda: joint("elbow", lambda s, q: q.clip(min=-0.1), ["state"]),
    "swinging_joint": lambda: joint("elbow", lambda s, q: q + 0.08 * np.sin(9 * s), ["state"]),
    "blur": lambda: pictures("top", 6, sharpness=0.3),
    "empty_depth": lambda: pictures("wrist_depth", 6, valid=0),
    "camera_moved": lambda: befell("moved"),
    "joint_jump": lambda: joint("base", lambda s, q: q + 0.3 * (abs(s - 3) < 0.005), ["state"]),
    "skew": lambda: t.with_skew(TAKE, wrist=t.measured(18)),
    "camera_skew": lambda: t.with_skew(TAKE, top=t.measured(-8, 1), wrist=t.measured(7, 1)),
    "sync_drift": lambda: replace(TAKE, sync_drifts={"top": t.measured(-20)}),
    "phase": lambda: t.with_columns(TAKE, "top", time_ns=TOP_NS + 9_000_000),
    "repeated_frames": lambda: pictures("top", 8, identical=np.arange(300) % 10 == 0),
    "joint_limits": lambda: joint("base", lambda s, q: q + 0.6),
    "offset": lambda: joint("elbow", lambda s, q: q + 0.15, ["state"]),
    "lag": lambda: replace(TAKE, lags_ms={"arm": 300}),
    "seam": lambda: befell("seam"),
    "camera_shaken": lambda: befell("shaken"),
    "copied_command": copied,
    "hunting_exposure": hunting,
    "saturation": lambda: joint("base", lambda s, q: np.minimum(1, 1.7 - 0.1 * s)),
    "jitter": lambda: joint("base", lambda s, q: q + 0.02 * np.sin(2 * np.pi * 14 * s)),
    "jerk": lambda: joint("base", jerky),
    "gripper_chatter": lambda: joint("gripper", lambda s, q: 0.05 + 0.02 * np.sin(25 * s)),
    "gripper_idle": lambda: joint("gripper", lambda s, q: 0.08 + 0.0005 * np.sin(25 * s)),
    "stall": lambda: t.clean(path=paused),
    "idle": lambda: t.clean(path=lambda time_s: t.pose(time_s.clip(max=6.5))),
    "min_duration": lambda: t.clean(1.5, path=lambda time_s: t.pose(time_s + 2.5)),
    "max_duration": lambda: t.clean(601, 50, cameras=("wrist",)),
    "outcome": lambda: t.with_session(TAKE, outcome=None),
    "task": lambda: t.with_session(TAKE, has_task=False),
}
ONLY_OBJECT = {"swapped_cameras", "video_offset", "seam", "camera_moved", "camera_shaken"}


def test_every_gate_has_a_fault_here():
    assert {*FAULTS, "reprojection", "gate_error"} == set(built_in_gates())


def test_clean_work_passes_every_gate():
    verdict = judge(TAKE, Rules())
    assert verdict.saved and not verdict.flags
    assert {f.name for f in verdict.gates if f.verdict == "pass"} == set(FAULTS) - ONLY_OBJECT


@pytest.mark.parametrize("gate", FAULTS)
def test_a_fault_is_named_by_its_own_gate_first(gate):
    take = FAULTS[gate]()
    verdict = judge(take, Rules())
    first = verdict.gates[0]
    assert (first.name, first.verdict) == (gate, "fail")
    assert verdict.saved == (first.effect == "flag")
    assert first.message.endswith(".") and "None" not in first.message
    if first.stream and gate not in ONLY_OBJECT:
        assert first.stream in first.message
    switched_off = judge(take, t.rules(**{gate: {"effect": "none"}}))
    assert gate not in [f.name for f in switched_off.refusals + switched_off.flags]


def test_a_gate_that_raises_refuses_and_the_others_still_judge(monkeypatch):
    monkeypatch.setattr("rigd.gates.checks.style.stalls", lambda take: 1 / 0)
    verdict = judge(FAULTS["task"](), Rules())
    (refusal,) = verdict.refusals
    assert (refusal.name, refusal.verdict, refusal.reason) == ("gate_error", "unknown", "error")
    assert "stall gate" in refusal.message and "ZeroDivisionError" in refusal.message
    assert [flag.name for flag in verdict.flags] == ["task"]


def test_a_grasp_trips_nothing():
    take = pictures("wrist", 2, brightness=10, contrast=1)
    take = t.with_measures(take, "wrist", 4, 7, sharpness=0.3)
    assert t.complaints(t.with_measures(take, "wrist_depth", 2, 6, valid=0)) == []


def test_a_short_take_that_is_covered_throughout_is_refused():
    take = t.with_measures(t.clean(2.5), "top", 0, 3, brightness=5, contrast=1)
    assert "shows nothing throughout" in judge(take, Rules()).refusals[0].message


@pytest.mark.parametrize("termination", ["discarded", "interrupted"])
def test_an_unfinished_take_is_refused(termination):
    take = t.with_session(TAKE, termination=termination)
    assert termination in t.finding(take, "complete").message


def test_a_take_that_was_cut_short_says_why():
    assert "Something happened." in t.finding(befell("cut_short", None), "complete").message


def test_a_failure_that_was_cleanly_recorded_is_saved():
    assert t.complaints(t.with_session(TAKE, outcome="failure", termination="time_limit")) == []


def test_the_young_clock_of_a_reopened_camera_is_not_blamed():
    unsure = t.with_columns(befell("device_lost"), "top", clock_error_ns=np.full(300, 52_000_000))
    assert "clock" not in [gate for gate, *_ in t.complaints(unsure)]


def test_a_changed_clock_is_refused():
    assert t.complaints(befell("clock_changed")) == [("clock", "top", "refuse")]


def test_a_jump_at_a_replays_seam_is_refused_only_as_a_seam():
    take = joint("base", lambda s, q: q + 0.4 * (s > 4))
    take = replace(take, incidents=befell("seam").incidents)
    assert [finding.name for finding in judge(take, Rules()).refusals] == ["seam"]


def test_fast_motion_at_a_low_rate_is_no_jump():
    take = t.clean(joint_hz=10, path=lambda time_s: t.pose(6 * time_s))
    assert t.finding(take, "joint_jump", "state").value == 0


def test_degrees_and_unknown_units_give_the_same_offset_as_radians():
    take = FAULTS["offset"]()
    for unit in ("deg", ""):
        other = take
        for name in ("state", "command"):
            position = take.streams[name].columns["position"] * [*[180 / np.pi] * 3, 1]
            other = t.with_columns(other, name, position=position)
            other = t.with_stream(other, name, units=(unit, unit, unit, "m"), limits={})
        assert t.finding(other, "offset").value == pytest.approx(np.degrees(0.15), abs=0.2)


@pytest.mark.parametrize("joint_hz", [30, 100, 1000])
def test_jitter_and_jerk_match_a_sine_at_any_rate(joint_hz):
    def path(frequency_hz, amplitude):
        return lambda s: np.outer(amplitude * np.sin(2 * np.pi * frequency_hz * s), [1, 0, 0, 0])

    shaking = t.finding(t.clean(joint_hz=joint_hz, path=path(8, 0.02)), "jitter")
    assert shaking.value == pytest.approx(np.degrees(0.02) / np.sqrt(2), rel=0.05)
    assert "at 8 Hz" in shaking.message
    swinging = t.finding(t.clean(joint_hz=joint_hz, path=path(1, 0.5)), "jerk")
    assert swinging.value == pytest.approx(np.degrees(0.5) * (2 * np.pi) ** 3, rel=0.1)


def test_an_arm_that_only_creeps_has_no_lag_to_refuse():
    take = replace(t.clean(path=lambda time_s: 0.05 * t.pose(time_s)), lags_ms={"arm": 400})
    assert t.finding(take, "lag").reason == "still"


@pytest.mark.parametrize(
    "gate",
    ["frame_gap", "joint_gap", "frozen_picture", "covered_lens", "non_finite", "camera_moved"],
)
def test_what_cannot_be_undone_is_lost_at_once(gate):
    going = t.with_session(FAULTS[gate](), termination=None, outcome=None)
    assert final_refusals(going, Rules())[0].name == gate
    assert final_refusals(going, t.rules(**{gate: {"effect": "flag"}})) == []


@pytest.mark.parametrize("gate", ["dropped_frames", "skew", "frame_rate", "outcome", "clock"])
def test_what_the_rest_of_the_take_may_undo_is_not_lost(gate):
    assert final_refusals(t.with_session(FAULTS[gate](), termination=None), Rules()) == []


def test_a_skew_change_is_lost_at_once():
    take = t.with_skew(TAKE, top=Skew(change=SkewChange("step", 33, int(t.ns(4)))))
    assert [f.message for f in final_refusals(take, Rules())] == [
        "The top camera slipped 33 ms later against the joints. "
        "Later takes will measure its latency again."
    ]


@pytest.mark.parametrize("seconds", [0, 0.001, 0.05, 0.5, 3])
def test_the_first_moments_of_a_clean_take_are_not_lost(seconds):
    assert final_refusals(replace(TAKE, stop_ns=int(t.ns(seconds)), skews={}), Rules()) == []


@pytest.mark.parametrize(("speed", "verdict"), [(1, "fail"), (0, "pass")])
def test_a_camera_that_follows_no_known_arm_is_frozen_only_while_all_arms_move(speed, verdict):
    take = t.with_measures(t.clean(), "top", 0, 10, identical=1, change=0, difference=0)
    other = t.joints("other", "state", 10, 100, lambda time_s: t.pose(speed * time_s))
    take = t.with_session(replace(take, streams=take.streams | {"other": other}), followed_arms={})
    take = t.with_stream(take, "other", arm="other")
    assert t.finding(take, "frozen_picture", "top").verdict == verdict


@pytest.mark.parametrize(("until_s", "by"), [(5.01, 3), (5.01, 12), (5.01, 999), (11, 2.2 * np.pi)])
def test_a_wild_value_does_not_pass_for_another_unit(until_s, by):
    take = t.with_stream(t.clean(), "state", units=("", "", "", "m"), limits={})
    take = t.with_joint(take, "state", "elbow", lambda s, q: q + by * ((s > 4.995) & (s < until_s)))
    assert t.finding(take, "joint_jump", "state").verdict == "fail"
