"""The shapes that public datasets give their states, actions and times."""

import json

import numpy as np
import pytest

from rigd_drivers.datasets import OptionError
from rigd_drivers.units import ORIENTATION
from tests.datasets import sets
from tests.datasets.reading import episode_in, positions, times_ns
from tests.datasets.sets import SO101, TOP

ROWS = 150
SIDES = ("left", "right")


def path(width, ahead=0):
    return sets.path(width, ROWS, ahead)


def usual(width):
    return {"observation.state": path(width), "action": path(width, 2)}


@pytest.fixture
def read(tmp_path):
    def read(columns, names=None, **options):
        root = sets.write_lerobot(tmp_path, {0: columns}, names=names)
        return episode_in(root, **options)

    return read


def layout(episode):
    """Each stream's width and number of grippers."""
    streams = [each.stream for each in episode.streams.values()]
    return {s.name: (len(s.names), len(getattr(s, "grippers", ()))) for s in streams}


def arms(*names, shape):
    return {f"{name}_{role}": shape for name in names for role in ("state", "command")}


@pytest.mark.parametrize(
    "names", [SO101, [SO101], {"motors": SO101}, {n: i for i, n in reversed([*enumerate(SO101)])}]
)
def test_every_way_to_write_names(read, names):
    assert read(usual(6), names).streams["arm_state"].stream.names == tuple(SO101)


@pytest.mark.parametrize(
    ("width", "names", "expected"),
    [
        (7, None, arms("arm", shape=(7, 1))),
        (7, [f"joint_{i}" for i in range(7)], arms("arm", shape=(7, 1))),
        (6, [f"joint_{i}" for i in range(6)], arms("arm", shape=(6, 0))),
        (7, ["state"], arms("arm", shape=(7, 1))),
        (14, [f"motor_{i}" for i in range(14)], arms(*SIDES, shape=(7, 1))),
        (14, [f"joint_{i}" for i in range(14)], arms(*SIDES, shape=(7, 1))),
        (14, [f"arm{a}_j{j}" for a in (1, 2) for j in range(7)], arms(*SIDES, shape=(7, 1))),
        (12, SO101 * 2, arms(*SIDES, shape=(6, 1))),
        (12, [f"{side}_{n}" for side in SIDES for n in SO101], arms(*SIDES, shape=(6, 1))),
        (4, ["j1", "j2", "left_finger", "right_finger"], arms("arm", shape=(4, 2))),
        (
            9,
            [
                *(f"k{s}{j}" for s in ("Left", "Right") for j in ("Elbow", "Wrist", "HandIndex")),
                "kWaistYaw",
                "kWaistRoll",
                "kNeck",
            ],
            arms(*SIDES, shape=(3, 1)) | arms("body", shape=(3, 0)),
        ),
        (
            8,
            [*SO101, "x.vel", "theta.vel"],
            arms("arm", shape=(6, 1)) | {"other_state": (2, 0), "action": (2, 0)},
        ),
    ],
)
def test_arms_and_grippers_by_their_names(read, width, names, expected):
    assert layout(read(usual(width), names)) == expected


def test_parts_in_columns_of_their_own(read):
    columns = {
        f"{kind}.{side}_{part}": path(width, ahead).squeeze()
        for kind, ahead in (("observation.state", 0), ("action", 2))
        for side in SIDES
        for part, width in (("arm", 6), ("gripper", 1), ("arm.velocities", 6), ("ee_pose", 7))
    }
    assert layout(read(columns)) == arms(*SIDES, shape=(7, 1))


def test_parts_named_in_a_modality_file(tmp_path):
    root = sets.write_lerobot(tmp_path, {0: usual(10)}, names=None)
    spans = {"left_arm": (0, 4), "left_hand": (4, 5), "right_arm": (5, 9), "right_hand": (9, 10)}
    parts = {name: {"start": start, "end": end} for name, (start, end) in spans.items()}
    (root / "meta/modality.json").write_text(json.dumps({"state": parts, "action": parts}))
    assert layout(episode_in(root)) == arms(*SIDES, shape=(5, 1))


def test_an_action_in_another_order_is_paired_by_name(tmp_path):
    info = sets.write_lerobot(tmp_path, {0: usual(6) | {"action": path(6, 2)[:, ::-1]}})
    described = json.loads((info / "meta/info.json").read_text())
    described["features"]["action"]["names"] = SO101[::-1]
    (info / "meta/info.json").write_text(json.dumps(described))
    assert np.array_equal(positions(episode_in(tmp_path), "arm_command"), path(6, 2))


@pytest.mark.parametrize("gain", [1, 30, 100])
def test_steps_and_velocities_are_not_commanded_positions(read, gain):
    columns = {"state": path(7), "actions": gain * (path(7, 1) - path(7))}
    assert layout(read(columns)) == {"arm_state": (7, 1), "action": (7, 0)}


def test_a_command_that_is_far_off_and_far_ahead_is_still_one(read):
    assert "arm_command" in layout(read(usual(6) | {"action": path(6, 12) + 0.4}, SO101))


def test_a_pose_is_unwrapped_and_its_rotation_marked(read):
    pose = path(7)
    pose[:, 3] = (pose[:, 3] + 2 * np.pi) % (2 * np.pi) - np.pi
    (state,) = read({"observation.state": pose}).streams.values()
    assert state.stream.units[3] == ORIENTATION
    assert np.abs(np.diff(state.columns["position"], axis=0)).max() < 0.1


def test_a_pose_and_its_command_are_unwrapped_alike(read):
    state, action = path(7) / 5, path(7, 2) / 5
    state[:, 3], action[:, 3] = state[:, 3] + np.pi - 0.005, action[:, 3] + np.pi
    wrapped = ((pose + np.pi) % (2 * np.pi) - np.pi for pose in (state, action))
    episode = read(dict(zip(("state", "action"), wrapped, strict=True)))
    assert np.abs(positions(episode, "arm_command") - positions(episode)).max() < 0.1


def test_a_joint_that_is_only_commanded_open_or_closed_is_a_gripper(read):
    columns = usual(9)
    columns["action"][:, 6] = columns["action"][:, 6] > 0
    assert list(read(columns).streams["arm_command"].stream.grippers) == ["dim_6"]


def test_a_named_joint_that_wraps_is_left_for_the_gates_to_find(read):
    joints = path(6)
    joints[50:, 4] -= 2 * np.pi
    assert np.array_equal(positions(read({"observation.state": joints}, SO101)), joints)


def test_unusual_columns_are_listed_and_can_be_named(read, tmp_path):
    with pytest.raises(OptionError, match=r"--state.*angles, wanted"):
        read({"angles": path(6), "wanted": path(6, 2)})
    chosen = episode_in(tmp_path, state=("angles",), action=("wanted",))
    assert layout(chosen) == arms("arm", shape=(6, 1))
    with pytest.raises(OptionError, match="no numeric column 'angle'"):
        episode_in(tmp_path, state=("angle",))


MEASURED_NS = np.cumsum(np.random.default_rng(0).integers(36_000_000, 44_000_000, ROWS))
EPOCH_NS = 1_790_000_000_000_000_000


@pytest.mark.parametrize(
    "stamps",
    [
        {"timestamp": (MEASURED_NS / 1e9).astype("f4")},
        {"capture.time_ns": EPOCH_NS + MEASURED_NS},
        {"observation.timestamp": (EPOCH_NS + MEASURED_NS) / 1e9},
        {"wall_time_ms": (EPOCH_NS + MEASURED_NS) / 1e6},
    ],
)
def test_measured_times_in_any_unit(read, stamps):
    state = read(usual(6) | stamps).streams["arm_state"]
    assert state.measured_time
    assert state.columns["time_ns"] == pytest.approx(MEASURED_NS - MEASURED_NS[0], abs=2000)


def test_epoch_seconds_in_float32_are_no_times(read):
    stamps = {"observation.timestamp": ((EPOCH_NS + MEASURED_NS) / 1e9).astype("f4")}
    assert not read(usual(6) | stamps).streams["arm_state"].measured_time


@pytest.mark.parametrize(("offset_ns", "expected_ns"), [(-20_000_000, -20_000_000), (10**13, 0)])
def test_a_cameras_own_times_serve_only_on_the_same_clock(read, offset_ns, expected_ns):
    stamps = {"timestamps.top": MEASURED_NS + offset_ns, "timestamps.state": MEASURED_NS}
    episode = read(usual(6) | stamps | {TOP: sets.numbered(rows=3)})
    assert set(times_ns(episode, "top") - times_ns(episode)) == {expected_ns}


def test_velocities_show_the_real_rate(read):
    velocity = (path(6, 0.001) - path(6)) / 0.001 * 22
    episode = read(usual(6) | {"observation.velocity": velocity})
    assert "the real rate near 22 fps" in episode.notes[-1]
