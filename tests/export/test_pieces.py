"""Trimming, cutting and splitting."""

import numpy as np
import pytest

from rigd.errors import RigdError
from tests.export import truth
from tests.export.crafted import (
    craft,
    exported,
    joints,
    ns,
    records_of,
    ref,
    rows,
    seconds,
    segment,
    shown,
    signal,
)


def arm_that_moves(from_s, to_s):
    def motion(time_s):
        return np.clip(time_s, from_s, to_s)[:, None] * (1, 0, 0)

    return [joints(role, 4, motion=motion) for role in truth.LEADS_S]


def test_trimming_drops_the_idle_ends_and_none_of_the_motion(store, out):
    exported(craft(store, *arm_that_moves(1.5, 3), duration_s=4), out, trim_idle=True)
    found = rows(out)
    row_s = seconds(found["capture.time_ns"])
    assert 1.2 < row_s[0] < 1.5
    assert 3 < row_s[-1] < 3.3
    assert shown(out, "top") == np.rint((row_s - 0.004) * 30).tolist()
    assert found["timestamp"][0] == found["frame_index"][0] == 0


def test_trimming_keeps_the_time_in_which_only_the_base_drives(store, out):
    time_s = np.arange(-1, 5, 0.02)
    base = signal("base", time_s, ((time_s > 0.5) & (time_s < 1))[:, None], role="command")
    exported(craft(store, *arm_that_moves(2, 3), base, duration_s=4), out, trim_idle=True)
    assert 0.3 < seconds(rows(out)["capture.time_ns"][0]) < 0.5


def test_an_episode_with_no_motion_is_left_out_and_named(store, out):
    idle = craft(store, *arm_that_moves(0, 0), duration_s=4)
    with pytest.raises(RigdError, match="Nothing is left"):
        exported(idle, out, trim_idle=True)
    result = exported([idle, craft(store)], out, trim_idle=True)
    assert result.added == 1
    assert idle.stem in " ".join(result.notes)


def test_a_cut_makes_two_episodes_that_hold_nothing_of_it(store, out):
    path = craft(store, duration_s=4, segments=[segment("stall", 1, 2), segment("stall", 3.2, 3.8)])
    records = records_of(exported(path, out, cut=["stall"], action="next-state").manifest)
    assert [record.id for record in records] == [path.stem] * 2
    assert shown(out, "top", 0) == list(range(30))
    assert shown(out, "top", 1) == list(range(60, 96))
    first, second = rows(out, 0), rows(out, 1)
    np.testing.assert_array_equal(first["action"][-1], first["observation.state"][-1])
    assert second["index"].tolist() == list(range(30, 66))
    assert set(second["episode_index"]) == {1}


def test_a_split_loses_no_row_and_gives_each_piece_its_text(store, out):
    labels = [segment("subtask", 1, 2, "reach"), segment("subtask", 2, 3, "grasp")]
    chosen = ref(craft(store, duration_s=4), segments=labels)
    records = records_of(exported(chosen, out, split_at=["subtask"]).manifest)
    assert [r.task for r in records] == ["stack the cups", "reach", "grasp", "stack the cups"]
    assert [rows(out, i)["task_index"][0] for i in range(4)] == [0, 1, 2, 0]
    assert [number for i in range(4) for number in shown(out, "wrist", i)] == list(range(120))


def test_text_keeps_its_rows_after_a_cut(store, out):
    segments = [segment("mistake", 0, 1), segment("subtask", 0.5, 2, "reach")]
    marks = [{"time_ns": int(ns(3)), "text": "pour"}]
    exported(craft(store, duration_s=4, segments=segments, marks=marks), out, cut=["mistake"])
    said = [(each["timestamp"], each["content"]) for each in rows(out)["language_persistent"][0]]
    assert said == [(0, "reach"), (1, "stack the cups"), (2, "pour")]


def test_a_remark_on_a_mistake_is_neither_a_subtask_nor_a_task(store, tmp_path):
    remark = segment("mistake", 1, 1.6, "knocked the cup over")
    both = craft(store, segments=[segment("subtask", 0, 2, "reach"), remark])
    exported(both, tmp_path / "both")
    assert [each["content"] for each in rows(tmp_path / "both")["language_persistent"][0]] == [
        "reach"
    ]
    result = exported(craft(store, segments=[remark]), tmp_path / "split", split_at=["mistake"])
    assert {record.task for record in records_of(result.manifest)} == {"stack the cups"}
    assert "language_persistent" not in rows(tmp_path / "split")


def test_a_kind_that_no_episode_has_is_told(store, out):
    result = exported(craft(store, segments=[segment("stall", 1, 2)]), out, cut=["stal"])
    assert "Did you mean 'stall'" in " ".join(result.notes)
