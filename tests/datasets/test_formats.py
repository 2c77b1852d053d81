import json
import re

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rigd_drivers.datasets import DatasetError
from rigd_drivers.datasets.aloha import ALOHA
from rigd_drivers.datasets.frame_sources import Video
from rigd_drivers.datasets.reading import find_dataset
from tests.datasets import sets
from tests.datasets.reading import episode_in, positions, sources_in, times_ns
from tests.datasets.sets import ROWS, TOP

THREE = {1: sets.episode(0), 2: sets.episode(24), 7: sets.episode(48)}
TABLE = "meta/episodes/chunk-000/file-000.parquet"


def frames_of(root):
    return {
        source.index: sets.numbers(*episode_in(root, position).frames.values())
        for position, source in enumerate(sources_in(root))
    }


EXPECTED = {1: list(range(24)), 2: list(range(24, 48)), 7: list(range(48, 72))}


@pytest.mark.parametrize("images", [False, True])
@pytest.mark.parametrize("version", ["v2.0", "v2.1", "v3.0"])
def test_each_episode_gets_its_own_rows_and_frames(tmp_path, version, images):
    root = sets.write_lerobot(tmp_path, THREE, version, images=images)
    assert frames_of(root) == EXPECTED
    read = episode_in(root, 2)
    assert sources_in(root)[2].task == "Stack"
    assert list(read.streams) == ["arm_state", "arm_command", "top"]
    assert np.array_equal(positions(read), sets.path(6))
    assert np.array_equal(positions(read, "arm_command"), sets.path(6, ahead=2))
    assert times_ns(read)[3] == 100_000_000 and not read.streams["arm_state"].measured_time


@pytest.mark.parametrize("codec", ["libx264", "libsvtav1"])
def test_grey_frames_of_ordinary_codecs_after_a_seek(tmp_path, codec):
    def grey(first):
        return [np.full((66, 70, 3), 3 * n, np.uint8) for n in range(first, first + ROWS)]

    episodes = {i: sets.episode() | {TOP: grey(ROWS * i)} for i in range(2)}
    root = sets.write_lerobot(tmp_path, episodes, "v3.0", codec=codec, crf=5)
    frames = list(episode_in(root, 1).frames["top"].frames("grey"))
    assert frames[0].shape == (66, 70)
    luma = 16 + 3 * np.arange(ROWS, 2 * ROWS) * 219 / 255
    assert [frame.mean() for frame in frames] == pytest.approx(luma, abs=1.2)


def test_v3_without_video_offsets_or_without_its_episode_table(tmp_path):
    root = sets.write_lerobot(tmp_path, THREE, "v3.0")
    pq.write_table(pq.read_table(root / TABLE).select(["episode_index"]), root / TABLE)
    assert frames_of(root) == EXPECTED
    (root / TABLE).unlink()
    assert frames_of(root) == EXPECTED


def test_v3_clips_that_end_at_their_last_frame_and_one_that_is_truly_short(tmp_path):
    short = sets.episode(24) | {TOP: sets.numbered(24, ROWS - 1)}
    root = sets.write_lerobot(tmp_path, THREE | {2: short}, "v3.0")
    rows = pq.read_table(root / TABLE).to_pylist()
    for row in rows:
        row[f"videos/{TOP}/to_timestamp"] -= 1 / 30
    pq.write_table(pa.Table.from_pylist(rows), root / TABLE)
    assert frames_of(root) == EXPECTED | {2: list(range(24, 47))}


@pytest.mark.parametrize("group", [1, 2])
def test_a_video_of_key_frames_alone_is_not_inter_coded(tmp_path, group):
    sets.write_video(tmp_path / "a.mp4", sets.numbered(rows=1) * 4, group=group)
    assert Video(tmp_path / "a.mp4").is_inter_coded() == (group > 1)


def test_metadata_as_windows_saves_it_and_with_a_torn_line(tmp_path):
    root = sets.write_lerobot(tmp_path, THREE)
    for name in ("meta/info.json", "meta/episodes.jsonl"):
        text = (root / name).read_text().replace("\n", "\r\n")
        (root / name).write_bytes(text.encode("utf-8-sig")[: None if "info" in name else -20])
    assert frames_of(root) == EXPECTED
    assert sources_in(root)[0].task == "Stack"


def test_rows_that_were_cut_out_skip_their_frames(tmp_path):
    kept = np.r_[5:12, 15:22]
    cut = sets.episode(rows=len(kept)) | {TOP: sets.numbered(), "timestamp": kept / 30}
    assert frames_of(sets.write_lerobot(tmp_path, {0: cut})) == {0: kept.tolist()}


def test_rows_at_half_the_videos_rate_skip_every_other_frame(tmp_path):
    root = sets.write_lerobot(tmp_path, {0: sets.episode(rows=ROWS // 2)}, fps=15)
    sets.write_video(next(root.rglob("*.mp4")), sets.numbered(), fps=30)
    assert frames_of(root) == {0: list(range(0, ROWS, 2))}


def test_depth_is_not_a_camera_and_odd_names_stay_apart(tmp_path):
    cameras = {f"observation.image.{key}": sets.numbered() for key in ("Cam-1", "cam_1", "腕")}
    depth = [np.full((32, 48), 700, np.uint16)] * ROWS
    columns = sets.episode() | {f"{TOP}_depth": depth} | cameras
    read = episode_in(sets.write_lerobot(tmp_path, {0: columns}, images=True))
    assert list(read.frames) == ["top", "Cam-1", "cam_1", "腕", "top_depth"]
    assert len({read.streams[key].stream.name for key in read.frames}) == 5
    assert read.streams["top_depth"].stream.camera == "top"
    assert next(read.frames["top_depth"].frames("depth")).max() == 700


@pytest.mark.parametrize("compress", [False, True])
def test_aloha(tmp_path, compress):
    for number in (10, 2):
        sets.write_aloha(
            tmp_path / f"episode_{number}.hdf5", sets.numbered(number), compress=compress
        )
    assert frames_of(tmp_path) == {2: list(range(2, 26)), 10: list(range(10, 34))}
    read = episode_in(tmp_path / "episode_2.hdf5")
    right = read.streams["right_state"]
    assert (right.stream.rate_hz, list(read.frames)) == (50, ["cam_high"])
    assert np.array_equal(positions(read, "right_state"), sets.path(14)[:, 7:])
    assert list(right.stream.grippers) == ["right_gripper"]


def test_aloha_tasks_that_each_count_from_zero(tmp_path):
    for task in ("pour", "fold"):
        sets.write_aloha(tmp_path / task / "episode_0.hdf5", sets.numbered())
    found = [(n, source.id) for n, source in find_dataset(tmp_path, [ALOHA]).episodes.items()]
    assert found == [(0, "fold/episode_0"), (1, "pour/episode_0")]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "is missing"),
        (b"", "cannot be"),
        (b"junk" * 99, "cannot be"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
@pytest.mark.parametrize("suffix", ["parquet", "mp4"])
def test_a_damaged_file_is_named(tmp_path, suffix, content, says):
    root = sets.write_lerobot(tmp_path, {0: sets.episode()})
    (file,) = root.rglob(f"episode_000000.{suffix}")
    file.unlink() if content is None else file.write_bytes(content)
    try:
        why = episode_in(root).unopened["top"]
    except DatasetError as error:
        why = str(error)
    assert re.search(f"{file.name} .*{says}", why)


def test_a_missing_camera_can_be_left_out(tmp_path):
    wrist = "observation.images.wrist"
    root = sets.write_lerobot(tmp_path, {0: sets.episode() | {wrist: sets.numbered()}})
    (root / f"videos/chunk-000/{wrist}/episode_000000.mp4").unlink()
    read = episode_in(root, camera=("top",))
    assert list(read.frames) == ["top"] and not read.unopened


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"codebase_version": "v1.6"}, "Convert it"),
        ({"fps": 0}, "fps: Input should be greater than 0"),
        ({"video_path": "{nothing}.mp4"}, "cannot be filled in"),
    ],
)
def test_a_wrong_description_is_named(tmp_path, change, says):
    describe(sets.write_lerobot(tmp_path, {0: sets.episode()}), **change)
    with pytest.raises(DatasetError, match=says):
        sources_in(tmp_path)


def test_an_episode_table_of_the_wrong_types_is_named(tmp_path):
    root = sets.write_lerobot(tmp_path, {0: sets.episode()}, "v3.0")
    pq.write_table(pa.table({"episode_index": ["first"]}), root / TABLE)
    with pytest.raises(DatasetError, match="list of episodes"):
        sources_in(root)


def test_a_near_miss_points_to_the_dataset(tmp_path):
    root = sets.write_lerobot(tmp_path / "me/stack", {0: sets.episode()})
    for near in (tmp_path, root / "videos", root / "meta/info.json"):
        with pytest.raises(DatasetError, match=f"Did you mean the dataset {root}"):
            sources_in(near)


def test_depth_as_twelve_bit_video_keeps_its_holes(tmp_path):
    codes = np.zeros((64, 64), np.uint16)
    codes[:16] = 3
    with av.open(tmp_path / "depth.mp4", "w") as container:
        # With B-frames, x265 leaves the decoding time of a lone frame uninitialised.
        options = {"x265-params": "lossless=1:bframes=0:log-level=none:pools=none"}
        stream = container.add_stream("libx265", 30, options=options)
        stream.width, stream.height, stream.pix_fmt = 64, 64, "gray12le"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(codes, format="gray12le")))
        container.mux(stream.encode())
    (depth,) = Video(tmp_path / "depth.mp4").frames("depth")
    assert np.array_equal(depth > 0, codes > 0)


def describe(root, **changes):
    info = root / "meta/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | changes))


def declare(root, key, **feature):
    features = json.loads((root / "meta/info.json").read_text())["features"]
    describe(root, features=features | {key: features.get(key, {}) | feature})


def move_videos(root, template):
    for index in THREE:
        moved = root / template.format(index)
        moved.parent.mkdir(parents=True, exist_ok=True)
        (root / f"videos/chunk-000/{TOP}/episode_{index:06}.mp4").rename(moved)


@pytest.mark.parametrize(
    ("stated", "actual"),
    [
        ("videos/chunk-{chunk_index:03d}/{video_key}/episode_{episode_index:06d}.mp4", None),
        ("videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4", None),
        ("videos\\chunk-{episode_chunk:03d}\\{image_key}\\episode_{episode_index:06d}.mp4", None),
        ("films/{video_key}/file-{file_index:03d}.mp4", f"films/{TOP}/file-{{:03}}.mp4"),
        ("v/{video_key}-{episode_index}-of-{total_episodes}.mp4", f"v/{TOP}-{{}}-of-3.mp4"),
        (None, f"videos/{TOP}/chunk-000/episode_{{:06}}.mp4"),
        (None, f"videos/{TOP}_episode_{{:06}}.mp4"),
        (None, "videos/chunk-001/top/episode_{}.MOV"),
    ],
)
def test_v2_videos_wherever_a_converter_says_or_puts_them(tmp_path, stated, actual):
    root = sets.write_lerobot(tmp_path, THREE)
    data_path = "data/chunk-{chunk_index:03d}/episode_{episode_index:06d}.parquet"
    describe(root, video_path=stated, data_path=data_path, total_episodes=3)
    if actual:
        move_videos(root, actual)
    assert frames_of(root) == EXPECTED


def test_v3_with_the_templates_of_v2(tmp_path):
    root = sets.write_lerobot(tmp_path, THREE, "v3.0")
    describe(
        root,
        data_path="data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        video_path="videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    )
    assert frames_of(root) == EXPECTED


@pytest.mark.parametrize(("layout", "said"), [("v2.1", "v3.0"), ("v3.0", "v2.1"), ("v2.1", 2.1)])
def test_a_version_that_was_edited_by_hand(tmp_path, layout, said):
    describe(sets.write_lerobot(tmp_path, THREE, layout), codebase_version=said)
    assert frames_of(tmp_path) == EXPECTED


def test_another_cameras_video_never_stands_in_for_a_missing_one(tmp_path):
    declare(sets.write_lerobot(tmp_path, THREE), "observation.images.side", dtype="video")
    read = episode_in(tmp_path)
    assert list(read.frames) == ["top"]
    assert "side/episode_000001.mp4 is missing" in read.unopened["side"]


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("images", [False, True])
@pytest.mark.parametrize("dtype", ["VIDEO", "Image "])
def test_a_camera_in_any_case_and_of_either_kind(tmp_path, version, images, dtype):
    root = sets.write_lerobot(tmp_path, THREE, version, images=images)
    declare(root, TOP, dtype=dtype)
    declare(root, "action", dtype="Float64")
    assert frames_of(root) == EXPECTED
    assert "arm_command" in episode_in(root).streams


@pytest.mark.parametrize(("dtype", "why"), [("audio", "dtype 'audio'"), ("uint8", "over 512")])
def test_a_feature_that_is_not_read_is_noted(tmp_path, dtype, why):
    declare(sets.write_lerobot(tmp_path, THREE), "observation.mic", dtype=dtype, shape=[1600])
    source = sources_in(tmp_path)[0]
    (note,) = source.notes
    assert "observation.mic" in note and why in note
    assert list(episode_in(tmp_path).frames) == ["top"]


def test_a_camera_of_an_unknown_dtype_is_read_by_its_video(tmp_path):
    declare(sets.write_lerobot(tmp_path, THREE), TOP, dtype="mp4")
    assert frames_of(tmp_path) == EXPECTED


def test_gr00ts_parts_as_a_spreadsheet_numbers_them_and_a_note_if_they_are_broken(tmp_path):
    file = sets.write_lerobot(tmp_path, THREE) / "meta/modality.json"
    parts = {"arm": {"start": 0.0, "end": "5"}, "gripper": {"start": 5, "end": 6.0}}
    file.write_text(json.dumps({"state": parts, "action": parts}))
    assert episode_in(tmp_path).streams["arm_state"].stream.names[-1] == "gripper_0"
    file.write_text(file.read_text()[:-1] + ",}")
    assert "modality.json cannot be read" in sources_in(tmp_path)[0].notes[0]


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_task_that_the_list_of_episodes_lost_comes_from_the_rows(tmp_path, version):
    episodes = {i: sets.episode() | {"task_index": np.full(ROWS, i)} for i in range(3)}
    root = sets.write_lerobot(tmp_path, episodes, version)
    tasks = [{"task_index": 0, "task": "Stack"}, {"task_index": 1, "task": "Pour"}]
    if version == "v2.1":
        (root / "meta/tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
        listed = root / "meta/episodes.jsonl"
        listed.write_text(listed.read_text()[:-80])
    else:
        table = pa.Table.from_pylist(tasks).rename_columns({"task": "__index_level_0__"})
        pq.write_table(table, root / "meta/tasks.parquet")
        rows = pq.read_table(root / TABLE).to_pylist()
        rows[1]["tasks"] = rows[2]["tasks"] = None
        pq.write_table(pa.Table.from_pylist(rows), root / TABLE)
    whole, mended, lost = sources_in(root)
    assert (whole.task, mended.task, lost.task) == ("Stack", "Pour", "")
    assert not whole.notes and "`task_index` gave it" in mended.notes[0]
    assert "Neither" in lost.notes[0]


def test_an_aloha_camera_with_no_pictures_does_not_vanish(tmp_path):
    empty = {"observations/images/side": np.zeros((0, 32, 48, 3), np.uint8)}
    read = episode_in(sets.write_aloha(tmp_path / "episode_0.hdf5", sets.numbered(), **empty))
    assert list(read.frames) == ["cam_high"] and "has no pictures" in read.unopened["side"]


def test_a_lerobot_dataset_may_keep_the_aloha_files_that_it_was_made_from(tmp_path):
    sets.write_aloha(sets.write_lerobot(tmp_path, THREE) / "raw/episode_0.hdf5", sets.numbered())
    assert frames_of(tmp_path) == EXPECTED
