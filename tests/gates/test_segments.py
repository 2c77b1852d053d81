import numpy as np
import pytest

from rigd.gates.segments import segments
from tests.gates import takes as t


def found(take, prefix):
    spans = [s for s in segments(take) if s.kind.startswith(prefix)]
    seconds = [(ns - t.START_NS) / 1e9 for s in spans for ns in (s.start_ns, s.stop_ns)]
    return [s.kind for s in spans], seconds


def test_gripper_phases_tile_the_take_though_an_object_stops_the_gripper():
    kinds, seconds = found(t.clean(), "gripper")
    assert kinds == [f"gripper_{x}" for x in ("open", "closing", "closed", "opening", "open")]
    edges = [0, 3.08, 3.08, 3.33, 3.33, 6.23, 6.23, 6.48, 6.48, 10]
    assert seconds == pytest.approx(edges, abs=0.04)


def test_only_pauses_between_motions_are_stalls():
    def path(time_s):
        return t.pose(np.interp(time_s, [2, 4, 6, 8], [0, 2, 2, 4]))

    kinds, seconds = found(t.clean(path=path), "stall")
    assert kinds == ["stall"]
    assert seconds == pytest.approx([4.08, 6.08], abs=0.1)
