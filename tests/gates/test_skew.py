from dataclasses import replace

import pytest

from rigd.gates.rules import GateSettings, Rules
from rigd.timing.results import Skew, SkewChange
from tests.gates import takes as t

TAKE = t.clean()
UNEXPLAINED = Skew(reason="unexplained", moving_arms=("arm",))


def judged(skew, take=TAKE, rules=None):
    found = t.finding(t.with_skew(take, top=skew), "skew", "top", rules)
    return found.verdict, found.reason, found.effect


@pytest.mark.parametrize(
    ("skew", "expected"),
    [
        (t.measured(7), ("pass", None, "none")),
        (t.measured(-7), ("pass", None, "none")),
        (t.measured(7.1), ("unknown", "imprecise", "flag")),
        (t.measured(13), ("unknown", "imprecise", "flag")),
        (t.measured(0, 30), ("unknown", "imprecise", "flag")),
        (t.measured(13.1), ("fail", None, "refuse")),
        (t.measured(-13.1), ("fail", None, "refuse")),
        (replace(t.measured(0), change=SkewChange("drift", 25, 0)), ("fail", None, "refuse")),
        (Skew(reason="still"), ("unknown", "still", "flag")),
        (Skew(reason="no_evidence"), ("unknown", "no_evidence", "refuse")),
        (UNEXPLAINED, ("unknown", "unexplained", "refuse")),
        (replace(UNEXPLAINED, moving_arms=("other",)), ("unknown", "unexplained", "flag")),
    ],
)
def test_verdicts(skew, expected):
    assert judged(skew) == expected


def test_a_camera_that_the_monitor_missed_is_refused():
    assert t.complaints(replace(TAKE, skews={"top": t.measured(0)})) == [
        ("skew", "wrist", "refuse")
    ]


def test_unexplained_only_flags_without_a_shift_check():
    assert judged(UNEXPLAINED, replace(TAKE, session=None))[2] == "flag"


def test_unknown_can_be_made_to_refuse_and_never_costs_more_than_failing():
    assert judged(Skew(reason="still"), rules=t.rules(skew={"unknown": "refuse"}))[2] == "refuse"
    assert judged(UNEXPLAINED, rules=t.rules(skew={"effect": "flag"}))[2] == "flag"


def test_a_step_is_placed_in_the_take():
    take = t.with_skew(TAKE, top=Skew(change=SkewChange("step", -33.3, int(t.ns(6.2)))))
    assert "33 ms earlier against the joints at 6.2 s" in t.finding(take, "skew", "top").message


def test_camera_skew_only_objects_when_it_is_sure():
    take = t.with_skew(TAKE, top=t.measured(-7, 3), wrist=t.measured(7, 3))
    assert t.complaints(take) == []
    take = t.with_skew(TAKE, top=t.measured(-9, 0.5), wrist=t.measured(5, 3))
    assert t.complaints(take) == [("camera_skew", "top", "refuse")]


def test_a_checked_camera_that_is_early_by_the_lag_has_slipped():
    early = Skew(-70, (-75, 15), followed_arms=("arm",), leader_doubt_ms=80)
    assert judged(early) == ("fail", None, "refuse")
    assert judged(early, replace(TAKE, session=None)) == ("unknown", "imprecise", "flag")


def test_two_cameras_in_time_that_are_slightly_too_far_apart_are_only_flagged():
    take = t.with_skew(TAKE, top=t.measured(-6.5, 1), wrist=t.measured(6, 1))
    assert t.complaints(take) == [("camera_skew", "top", "flag")]
    strict = Rules("standard", {"camera_skew": GateSettings(limit=10)})
    assert t.complaints(take, strict) == [("camera_skew", "top", "refuse")]
