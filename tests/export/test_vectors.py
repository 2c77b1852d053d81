"""What the state and the action hold, in which units, and what may not be mixed."""

import json
import math

import numpy as np
import pytest

from rigd.errors import RigdError
from tests.export import truth
from tests.export.crafted import (
    camera,
    craft,
    depth,
    exported,
    frame_times,
    joints,
    records_of,
    row_times,
    rows,
    signal,
)

TOP_S, ROW_S = frame_times("top"), row_times()
RAD_A_COUNT = math.tau / 4096


def info(out):
    return json.loads((out / "meta/info.json").read_text())


def constant(*values):
    return lambda time_s: np.tile(np.array(values, float), (len(time_s), 1))


def test_the_action_can_be_the_leader_or_the_next_state(store, tmp_path):
    path = craft(store)
    exported(path, tmp_path / "leader", action="leader")
    exported(path, tmp_path / "next", action="next-state")
    expected = truth.joints("leader", ROW_S)
    np.testing.assert_allclose(rows(tmp_path / "leader")["action"], expected, atol=1e-4)
    expected = truth.joints("state", [*ROW_S[1:], ROW_S[-1]])
    np.testing.assert_allclose(rows(tmp_path / "next")["action"], expected, atol=1e-4)


def test_a_leader_never_stands_in_for_a_missing_command(store, out):
    with pytest.raises(RigdError, match=r"no command stream.*--action"):
        exported(craft(store, lacks=["main_command"]), out)


def without_rows(stream, columns, encoder):
    return stream, {key: values[:0] for key, values in columns.items()}, encoder


@pytest.mark.parametrize(
    ("changed", "lacks", "told"),
    [
        ([], ["main_command"], "no command stream"),
        ([without_rows(*joints("command", arm="other"))], [], "other_command has no rows"),
        ([joints("command", motion=constant(0, np.nan, 0))], [], "elbow of main_command has no"),
        ([camera("wrist", TOP_S[:10])], [], "wrist covers only a part"),
    ],
)
def test_an_episode_that_cannot_fill_its_rows_is_left_out_and_named(
    store, out, changed, lacks, told
):
    unfit, sound = craft(store, *changed, lacks=lacks), craft(store)
    result = exported([unfit, sound], out)
    assert [record.id for record in records_of(result.manifest)] == [sound.stem]
    said = " ".join(result.notes)
    assert unfit.stem in said
    assert told in said


@pytest.mark.parametrize("fps", [10, 30, 50])
def test_steps_add_up_to_the_same_way_at_any_rate(store, out, fps):
    steps = joints("command", motion=constant(0.002, -0.001, 0.05), convention="delta")
    exported(craft(store, steps), out, fps=fps)
    action = rows(out)["action"]
    span_s = np.ptp(rows(out)["capture.time_ns"]) / 1e9 + 1 / fps
    assert span_s == pytest.approx(2, abs=0.02)
    np.testing.assert_allclose(action[:, :2].sum(axis=0) / span_s, [0.2, -0.1], rtol=1e-4)
    np.testing.assert_allclose(action[:, 2], 0.05)  # A gripper's opening is no step.


def test_a_gripper_that_is_only_opened_or_closed_is_never_half_open(store, out):
    def motion(time_s):
        return np.column_stack([time_s, time_s, 0.08 * (np.arange(len(time_s)) % 7 < 3)])

    exported(craft(store, joints("command", motion=motion)), out)
    assert set(rows(out)["action"][:, 2].round(6)) == {0, 0.08}


def test_a_reading_that_is_no_number_does_not_reach_the_rows(store, out):
    stream, columns, _ = joints("state")
    columns["position"][150, 1] = np.nan
    exported(craft(store, (stream, columns, None)), out)
    expected = truth.joints("state", ROW_S)
    np.testing.assert_allclose(rows(out)["observation.state"], expected, atol=2e-4)


def test_two_arms_are_left_then_right_and_a_base_joins_the_action(store, out):
    arms = [
        joints(role, arm=arm, seed=seed)
        for role in ("state", "command")
        for seed, arm in enumerate(("right", "left"))
    ]
    base = signal("base", [-0.5, 1], [[0, 0], [0.3, 0.1]], role="command")
    force = signal("force", TOP_S + 0.001, np.arange(60)[:, None], rate_hz=30)
    lacks = [f"main_{role}" for role in truth.LEADS_S]
    exported(craft(store, *arms, base, force, lacks=lacks), out)
    names = [f"{side}_{name}" for side in ("left", "right") for name in truth.NAMES]
    assert info(out)["features"]["action"]["names"] == [*names, "base_a", "base_b"]
    found = rows(out)
    expected = np.hstack([truth.joints("state", ROW_S, seed) for seed in (1, 0)])
    np.testing.assert_allclose(found["observation.state"], expected, atol=1e-4)
    np.testing.assert_allclose(found["action"][:, 6], 0.3 * (ROW_S >= 1))
    np.testing.assert_array_equal(found["observation.signals.force"], np.arange(60))


def test_measured_velocity_follows_the_units_and_effort_does_not(store, out):
    measured = {"velocity": constant(math.pi, 0, 0.08), "effort": constant(1, 2, 3)}
    exported(craft(store, joints("state", columns=measured)), out, units="lerobot")
    np.testing.assert_allclose(rows(out)["observation.velocity"][5], [180, 0, 100])
    np.testing.assert_allclose(rows(out)["observation.effort"][5], [1, 2, 3])


@pytest.mark.parametrize(
    ("units", "joint", "gripper"),
    [("lerobot", 83.516, 88), ("lerobot-percent", 76, 88), ("radians", 950 * RAD_A_COUNT, 0.88)],
)
def test_an_so101_reads_as_lerobot_would_read_it(store, out, units, joint, gripper):
    """At count 3000 of a range from 800 to 3300."""
    end = 1250 * RAD_A_COUNT
    described = {
        "motion": constant(*[950 * RAD_A_COUNT] * 6),
        "names": truth.SO_NAMES,
        "units": ("rad",) * 6,
        "hardware": {"settings": {"driver": "feetech", "calibration_format": "lerobot"}},
    }
    ends = {
        "limits": dict.fromkeys(truth.SO_NAMES, (-end, end)),
        "grippers": {"gripper": {"closed": -end, "open": end}},
    }
    arm = joints("state", **described, **ends), joints("command", **described, grippers={})
    exported(craft(store, *arm), out, units=units)
    for key in ("observation.state", "action"):
        np.testing.assert_allclose(rows(out)[key][0], [*[joint] * 5, gripper], atol=1e-3)
    suffix = "" if units == "radians" else ".pos"
    assert info(out)["features"]["action"]["names"] == [name + suffix for name in truth.SO_NAMES]
    assert info(out)["robot_type"] == "so_follower"


def test_a_unit_that_cannot_be_converted_is_an_error(store, out):
    path = craft(store, joints("state", units=("percent", "rad", "m")))
    with pytest.raises(RigdError, match=r"waist of main_state.*'percent'"):
        exported(path, out, units="radians")


@pytest.mark.parametrize("format", ["lerobot-v3.0", "mcap"])
@pytest.mark.parametrize(
    ("changed", "told"),
    [
        (joints("state", names=("elbow", "waist", "gripper")), "the order or the names"),
        (joints("state", units=("deg", "deg", "m")), "the unit of waist.*'rad' against 'deg'"),
        (joints("command", convention="delta"), "the convention of waist"),
        (joints("state", grippers={"gripper": {"open": 0, "closed": 0.08}}), ".*opens downward"),
        (joints("state", hardware={"settings": {"calibration_format": "lerobot_old"}}), ".*zero"),
        (signal("force", [0], [[1]]), "their streams"),
        (camera("side", TOP_S), "their cameras"),
    ],
)
def test_episodes_that_differ_are_not_mixed(store, out, format, changed, told):
    paths = [craft(store), craft(store, changed)]
    with pytest.raises(RigdError, match=f"{paths[0].stem} and {paths[1].stem} differ in {told}"):
        exported(paths, out, format, units="recorded")
    assert not out.exists()


def test_rates_and_depth_scales_are_not_mixed(store, out):
    slower = camera("top", frame_times("top", rate_hz=15), 15)
    with pytest.raises(RigdError, match="30 Hz against 15 Hz"):
        exported([craft(store), craft(store, slower)], out)
    paths = [craft(store, depth("top", TOP_S, scale_m)) for scale_m in (0.001, 0.0001)]
    with pytest.raises(RigdError, match="the unit of top_depth"):
        exported(paths, out, depth=True)


def test_options_can_make_episodes_alike(store, out):
    def in_degrees(time_s):
        return truth.joints("state", time_s) * (math.degrees(1), math.degrees(1), 1)

    other = joints("state", motion=in_degrees, units=("deg", "deg", "m")), camera("side", TOP_S)
    exported([craft(store), craft(store, *other)], out, units="radians", without=["side"])
    first, second = (rows(out, episode)["observation.state"] for episode in (0, 1))
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_a_misspelt_stream_is_an_error(store, out):
    for options in ({"without": ["wirst"]}, {"reference": "wirst"}):
        with pytest.raises(RigdError, match="Did you mean 'wrist'"):
            exported(craft(store), out, **options)
