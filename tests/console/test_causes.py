import pytest

from rigd.console.live.causes import CAUSES, likely_cause
from rigd.gates.gate import built_in_gates

SAVED = {"saved": True, "termination": "operator", "gate": None, "stream": None}
DISCARDED = {"saved": False, "termination": "discarded", "gate": "complete", "stream": None}
UNJUDGED = {"saved": None, "termination": "operator"}


def refused(gate, stream="front"):
    return {"saved": False, "termination": "operator", "gate": gate, "stream": stream}


def test_three_like_refusals_name_the_cause_across_discards():
    episodes = [SAVED, refused("frame_gap"), DISCARDED, *[refused("dropped_frames")] * 2, UNJUDGED]
    cause = likely_cause(episodes)
    assert cause["refusals"] == 3
    assert "front" in cause["text"] and "USB" in cause["text"]


@pytest.mark.parametrize(
    "episodes",
    [
        [],
        [refused("skew")] * 2,
        [DISCARDED] * 3,
        [*[refused("skew")] * 3, SAVED],
        [refused("skew"), SAVED, refused("skew"), refused("skew")],
        [refused("skew"), refused("blur"), refused("skew"), refused("skew")],
    ],
)
def test_anything_less_is_no_pattern(episodes):
    assert likely_cause(episodes) is None


def test_causes_are_of_gates_that_exist():
    assert {gate for gates in CAUSES for gate in gates} <= set(built_in_gates())


def test_a_gate_that_a_station_made_refuse_is_still_noticed():
    assert likely_cause([refused("jerk", None)] * 4)["refusals"] == 4
