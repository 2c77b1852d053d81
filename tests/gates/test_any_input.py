"""No recording makes the gates raise, warn or answer with something that JSON cannot hold."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigd.gates.gate import built_in_gates
from rigd.gates.gate_input import GateInput
from rigd.gates.judge import judge
from rigd.gates.recording import Incident
from rigd.gates.rules import Rules
from rigd.gates.segments import segments
from rigd.gates.verdict import Verdict
from rigd.timing.results import Skew, SkewChange
from tests.gates import takes

BASE = takes.with_stream(takes.clean(3, 50), "top", sync="master")
BASE = takes.with_stream(BASE, "wrist", sync="slave")
ODD = st.sampled_from([np.nan, np.inf, -np.inf, 0.0, 1.0, -1.0, 1e308, -1e308, 1e-320])
TIMES = (
    lambda t: t,
    lambda t: t[::-1],
    lambda t: np.full_like(t, takes.START_NS + 7),
    lambda t: takes.START_NS + np.arange(len(t)),
    lambda t: t // 10**9 * 10**9,
    lambda t: np.where(np.arange(len(t)) % 7 == 3, np.iinfo(np.int64).max, t),
    lambda t: np.where(np.arange(len(t)) % 7 == 3, np.iinfo(np.int64).min, t),
)


@st.composite
def spoilt(draw, series):
    rows = draw(st.sampled_from([slice(None)] * 3 + [slice(55, 55 + n) for n in (0, 1, 2, 5, 11)]))

    def spoil(column):
        column = column[rows].copy()
        if column.dtype.kind == "f" and draw(st.booleans()):
            column[:: draw(st.sampled_from([1, 2, 9]))] = draw(ODD)
        return column

    columns = {key: spoil(column) for key, column in series.columns.items()}
    columns["time_ns"] = draw(st.sampled_from(TIMES))(columns["time_ns"])
    kept = draw(st.sampled_from([set(columns), {"time_ns"}, {"time_ns", "position"}]))
    rate_hz = draw(st.sampled_from([series.stream.rate_hz, None, 0.0, -1.0, np.nan, np.inf]))
    return replace(
        series,
        stream=series.stream.model_copy(update={"rate_hz": rate_hz}),
        columns={key: column for key, column in columns.items() if key in kept},
        measures={key: spoil(column) for key, column in series.measures.items()},
    )


SKEWS = st.builds(
    Skew,
    skew_ms=st.none() | ODD,
    interval_ms=st.none() | st.tuples(ODD, ODD),
    change=st.none() | st.builds(SkewChange, size_ms=ODD),
)
RECORDINGS = st.builds(
    replace,
    st.just(BASE),
    stop_ns=st.sampled_from([BASE.stop_ns] * 4 + [0, BASE.start_ns, 2**63 - 1]),
    streams=st.fixed_dictionaries({name: spoilt(s) for name, s in BASE.streams.items()})
    | st.fixed_dictionaries({}, optional={name: spoilt(s) for name, s in BASE.streams.items()}),
    skews=st.dictionaries(st.sampled_from(["top", "wrist", "gone"]), SKEWS),
    lags_ms=st.dictionaries(st.just("arm"), st.none() | ODD),
    incidents=st.lists(st.builds(Incident, st.just(BASE.start_ns + 5)), max_size=2).map(tuple),
    session=st.sampled_from([BASE.session, None]),
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=100)
@given(RECORDINGS, st.sampled_from(["standard", "webcam"]))
def test_any_recording_gets_a_verdict(recording, preset):
    verdict = judge(recording, Rules(preset))
    text = json.dumps(verdict.model_dump(), allow_nan=False)
    assert Verdict.model_validate_json(text) == verdict
    assert verdict.saved == (not verdict.refusals)
    for finding in verdict.gates:
        assert finding.name != "gate_error", finding.message
        assert (finding.verdict == "pass") == (not finding.message)
        assert finding.verdict != "pass" or finding.effect == "none"
    live = GateInput(recording, Rules(preset), live=True)
    with np.errstate(all="ignore"):  # Called directly, since `lost` passes over a gate that raises.
        for function in {gate.function for gate in built_in_gates().values() if gate.live}:
            list(function(live))
    assert all(each.start_ns <= each.stop_ns for each in segments(recording))
