"""Real footage has no known skew. But its episodes must agree, and wrong joints must not fit."""

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

from rigd.timing.estimate import estimate
from rigd.timing.monitor import measure
from rigd.timing.pooling import SkewPool
from rigd_drivers.streams import JointStream
from tests.timing.rendered import tracked

ARM_COLUMNS = {"left": slice(0, 7), "right": slice(7, 14)}


@pytest.fixture(scope="module")
def episodes(shared_data):
    folder, found = shared_data / "real" / "g1_inspire", []
    for path in sorted(folder.glob("data/*/*.parquet")):
        state = np.array(pq.read_table(path)["observation.state"].to_pylist())
        time_ns = np.arange(len(state)) * 10**9 // 30
        with av.open(next(folder.glob(f"videos/*/*/{path.stem}.mp4"))) as video:
            lumas = (frame.to_ndarray()[: frame.height] for frame in video.decode(video=0))
            found.append((state, list(tracked(zip(time_ns, lumas, strict=True)))))
    return found


def windows(state, frames, shift_ms=0):
    time_ns = np.arange(len(state)) * 10**9 // 30 + shift_ms * 10**6
    channels = {"names": tuple("abcdefg"), "units": ("",) * 7, "role": "state"}
    joints = [
        (JointStream(name=arm, arm=arm, **channels), time_ns, state[:, columns])
        for arm, columns in ARM_COLUMNS.items()
    ]
    return measure(joints, "head", frames, inter_coded=True)


@pytest.fixture(scope="module")
def as_recorded(episodes):
    return [windows(*episode) for episode in episodes]


def test_the_episodes_of_one_rig_agree(as_recorded):
    pool, skews = SkewPool(), []
    for own in as_recorded:
        pool.add(own)
        skews.append(estimate(own))
    pooled = pool.result()
    assert pooled.skew_ms == pytest.approx(115, abs=8) and np.ptp(pooled.interval_ms) / 2 <= 10
    for skew in skews:
        assert skew.interval_ms[0] < pooled.skew_ms < skew.interval_ms[1]
        assert skew.change is None and skew.jitter_ms == pytest.approx(17, abs=3)


def test_later_joints_lower_the_skew_by_as_much(episodes, as_recorded):
    plain, shifted = (estimate(w).skew_ms for w in (as_recorded[2], windows(*episodes[2], 43)))
    assert plain - shifted == pytest.approx(43, abs=2)


def test_other_joints_and_reversed_joints_give_no_number(episodes):
    for index, (state, frames) in enumerate(episodes):
        for wrong in (state[::-1], episodes[index - 1][0]):
            skew = estimate(windows(wrong, frames))
            assert (skew.skew_ms, skew.change) == (None, None)
