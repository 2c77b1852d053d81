import math
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from pydantic import TypeAdapter, ValidationError

from rigd.gates.gate import built_in_gates
from rigd.gates.rules import GateTables, Rules
from rigd.gates.verdict import Finding, Verdict


def tables(text):
    return TypeAdapter(GateTables).validate_python(tomllib.loads(text))


def test_presets():
    limits = [Rules(p).limit(g) for p in ("standard", "webcam") for g in ("skew", "reprojection")]
    assert limits == [10, 0.5, 33, 1]


def test_a_stream_wins_within_a_layer_and_a_later_layer_over_both():
    station = tables("[skew]\nlimit = 20\neffect = 'flag'\n[skew.streams.wrist]\nlimit = 15")
    rules = Rules("standard", station)
    assert (rules.limit("skew", "top"), rules.limit("skew", "wrist")) == (20, 15)
    rules = Rules("standard", station, tables("[skew]\nlimit = 5"))
    assert (rules.limit("skew", "wrist"), rules.effect("skew", "wrist")) == (5, "flag")


def test_gates_that_share_the_skew_limit_follow_it_until_given_their_own():
    rules = Rules("standard", tables("[skew]\nlimit = 50\n[clock]\nlimit = 2"))
    assert (rules.limit("camera_skew", "top"), rules.limit("clock", "top")) == (50, 2)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[skew]\nlimt = 1", "Extra inputs"),
        ("[skew.streams.top]\nefect = 'flag'", "Extra inputs"),
        ("[skew]\neffect = 'warn'", "'refuse', 'flag' or 'none'"),
        ("[skew]\nlimit = -1", "greater than or equal to 0"),
        ("[skew]\nlimit = nan", "finite"),
        ("[skew]\nlimit = true", "number"),
        ("[complete.streams.top]\neffect = 'flag'", "always refused"),
    ],
)
def test_mistakes_are_errors(text, says):
    with pytest.raises(ValidationError, match=says):
        tables(text)


def test_a_verdict_ignores_keys_of_a_later_release_and_holds_no_nan():
    gate = {"name": "new", "verdict": "pass", "effect": "none", "value": float("nan"), "more": 1}
    verdict = Verdict.model_validate({"saved": True, "gates": [gate], "more": 2})
    assert verdict.gates == (Finding(name="new", verdict="pass", effect="none"),)


def test_judging_loads_no_heavy_library():
    code = "import sys, rigd.gates.judge; print(*{'cv2', 'numba', 'scipy', 'av'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_manual_gives_every_gate_with_its_defaults():
    manual = (Path(__file__).parents[2] / "docs/gates.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|([^|]*)\| (refuse|flag)", manual, re.M)
    assert sorted(row[0] for row in rows) == sorted(built_in_gates())
    for name, standard, webcam, effect in rows:
        gate = built_in_gates()[name]
        assert effect == gate.effect, name
        for written, limit in (standard, gate.limit), (webcam, gate.webcam_limit or gate.limit):
            assert limit == math.inf or written.strip() == f"{limit:g} {gate.unit}", name
