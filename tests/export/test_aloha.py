import h5py
import numpy as np

from rigd.export.formats.aloha import lengthen
from tests.export import truth
from tests.export.crafted import (
    craft,
    depth,
    exported,
    frame_times,
    joints,
    ref,
    row_times,
    segment,
    signal,
)

TO_ALOHA = (1, 1, 1 / 0.08)
FRAMES = np.rint(np.arange(100) * 30 / 50).astype(int)
ROW_S = row_times()[FRAMES]


def sample_as_act_does(path, step):
    """An observation, and the actions that ACT teaches for it."""
    with h5py.File(path) as file:
        first = step if file.attrs["sim"] else max(0, step - 1)
        pictures = {name: data[step] for name, data in file["observations/images"].items()}
        position, velocity = file["observations/qpos"][step], file["observations/qvel"][step]
        return pictures, position, velocity, file["action"][first:]


def test_act_learns_the_command_of_the_observations_own_instant(store, out):
    exported(craft(store), out, "aloha")
    for step in (1, 2, 37, 97):
        at_s = ROW_S[step]
        pictures, position, velocity, actions = sample_as_act_does(out / "episode_0.hdf5", step)
        np.testing.assert_allclose(position, truth.joints("state", at_s) * TO_ALOHA, atol=1e-4)
        ahead = truth.joints("command", ROW_S[step:]) * TO_ALOHA
        np.testing.assert_allclose(actions[:-1], ahead, atol=1e-4)
        slope = (truth.joints("state", at_s + 1e-6) - truth.joints("state", at_s)) / 1e-6
        np.testing.assert_allclose(velocity, slope * TO_ALOHA, atol=5e-3)
        for name, picture in pictures.items():
            assert truth.number_in(picture, name) == FRAMES[step]


def test_the_layout_is_alohas_and_depth_is_exact(store, out):
    exported(craft(store, depth("wrist", frame_times("wrist")), task="a\0b"), out, "aloha")
    with h5py.File(out / "episode_0.hdf5") as file:
        for name in ("action", "observations/qpos", "observations/qvel"):
            assert (file[name].shape, file[name].dtype) == ((100, 3), np.float32)
        top = file["observations/images/top"]
        assert (top.dtype, top.chunks, top.compression) == (np.uint8, (1, 64, 96, 3), None)
        number = truth.number_in(file["observations/images/wrist"][40], "wrist")
        np.testing.assert_array_equal(
            file["observations/depth/wrist_depth"][40], truth.depth(number)
        )


def test_equal_lengths_pad_with_a_robot_at_rest(store, out):
    steps = {"motion": lambda time_s: np.full((len(time_s), 3), 0.01), "convention": "delta"}
    paths = [craft(store, joints("command", s, **steps), duration_s=s) for s in (1, 2, 3)]
    exported(paths[:2], out, "aloha", equal_lengths=True)
    with h5py.File(out / "episode_0.hdf5") as file:
        assert file["capture/padding"][:].tolist() == [False] * 50 + [True] * 50
        for name in ("observations/qpos", "observations/images/top"):
            assert len(file[name]) == 100
            assert (file[name][50:] == file[name][49]).all()
        assert not file["observations/qvel"][50:].any()
        np.testing.assert_allclose(file["action"][49:], [[0, 0, 0.125]] * 51)
    exported(paths, out, "aloha", equal_lengths=True, append=True)
    for index, rows in enumerate((50, 100, 150)):
        with h5py.File(out / f"episode_{index}.hdf5") as file:
            assert file["capture/padding"][:].tolist() == [False] * rows + [True] * (150 - rows)


def test_episodes_have_one_length_unless_that_is_refused(store, tmp_path):
    paths = [craft(store, duration_s=s) for s in (1, 2)]
    for chosen, expected in ((None, [100, 100]), (False, [50, 100])):
        exported(paths, tmp_path / str(chosen), "aloha", equal_lengths=chosen)
        found = [datasets(path) for path in sorted((tmp_path / str(chosen)).glob("*.hdf5"))]
        assert [len(each["observations/qpos"]) for each in found] == expected


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visit(lambda name: found.update({name: None}))
        return {k: file[k][()] for k in found if isinstance(file[k], h5py.Dataset)} | {
            f"{name}@{key}": value
            for name in ("/", *found)
            for key, value in file[name].attrs.items()
        }


def test_an_episode_that_is_lengthened_is_as_if_it_was_padded_at_once(store, tmp_path):
    paths = [craft(store, depth("wrist", frame_times("wrist", s)), duration_s=s) for s in (1, 2)]
    exported(paths[0], tmp_path / "short", "aloha")
    exported(paths, tmp_path / "long", "aloha")
    lengthen(tmp_path / "short/episode_0.hdf5", tmp_path / "lengthened.hdf5", 100)
    found, expected = (
        datasets(tmp_path / "lengthened.hdf5"),
        datasets(tmp_path / "long/episode_0.hdf5"),
    )
    assert found.pop("capture/episode") and expected.pop("capture/episode")
    np.testing.assert_equal(found, expected)


def test_a_base_does_not_drive_on_through_the_padding(store, out):
    base = signal("base", [0], [[0.3]], unit="m/s", role="command")
    exported([craft(store, base, duration_s=s) for s in (1, 2)], out, "aloha", equal_lengths=True)
    with h5py.File(out / "episode_0.hdf5") as file:
        np.testing.assert_allclose(file["action"][:, -1], [0.3] * 49 + [0] * 51)


def test_the_shift_does_not_reach_across_a_cut(store, out):
    exported(craft(store, segments=[segment("stall", 1, 2)]), out, "aloha", cut=["stall"])
    with h5py.File(out / "episode_0.hdf5") as file:
        expected = truth.joints("command", row_times()[29]) * TO_ALOHA
        np.testing.assert_allclose(file["action"][-1], expected, atol=1e-4)


def test_held_back_episodes_are_not_in_the_folder_that_act_trains_on(store, out):
    exported([ref(craft(store), split) for split in ("test", "train", "train")], out, "aloha")
    files = sorted(str(path.relative_to(out)) for path in out.rglob("*.hdf5"))
    assert files == ["episode_0.hdf5", "episode_1.hdf5"]
