"""Gates that are not rigd's own, in their real child processes."""

import logging
import time
from pathlib import Path

import numpy as np
import pytest

from rigd.errors import RigdError
from rigd.gates import plugin_gates
from rigd.gates.gate import built_in_gates
from rigd.gates.judge import judge
from rigd.gates.plugin_gates import PluginGates, check_gate_tables
from rigd.gates.rules import GateSettings, Rules
from rigd.plugins import Plugins
from tests.gates.plugin_files import CLOSES, gate, write
from tests.gates.takes import clean, rules, with_joint

HANG = {"time_limit_s": 0.3}
BROKEN = {  # Each gate's body, and what its message must say.
    "raises": ("return 1 / 0", "ZeroDivisionError: division by zero, at line 5 of broken.py"),
    "exits": ("sys.exit(3)", "SystemExit: 3"),
    "asks": ("input()", "EOFError"),
    "returns_none": ("builder.passed()", "it returned None"),
    "returns_a_bool": ("return True", "it returned True"),
    "yields_text": ("yield 'fine'", "it gave 'fine'"),
    "never_ends": ("while True: yield builder.passed()", "over 200 findings"),
    "measures_nan": ("yield builder.at_most(float('nan'), 'No.')", "not a number"),
    "says_nothing": ("yield builder.failed('')", "no message"),
    "speaks_for_skew": ("yield inputs.builder('skew').passed()", "for the gate 'skew'"),
    "invents_a_stream": ("yield inputs.builder('invents_a_stream', 'x').passed()", "not a stream"),
    "edits": ("dict(inputs.streams())['state'].columns['position'][:] = 0", "read-only"),
    "dies": ("os._exit(0)", "exited with status 0"),
    "crashes": ("os.kill(os.getpid(), signal.SIGKILL)", "Killed"),
    "hangs_with_the_gil": ("ctypes.PyDLL(None).sleep(100)", "it took over 0.3 s"),
}


def own(verdict, name):
    (finding,) = [finding for finding in verdict.gates if finding.name == name]
    return finding


def never_closing():
    return with_joint(clean(), "state", "gripper", lambda _, metres: metres.clip(min=0.072))


def test_a_gate_is_judged_and_set_as_rigds_own_are(tmp_path):
    file = write(tmp_path / "mine.py", CLOSES, gate("silent", "yield from ()"))
    with PluginGates(Plugins((file,))) as gates:
        verdict = judge(clean(), Rules(), gates)
        assert verdict.saved and own(verdict, "silent").verdict == "unknown"
        assert not judge(clean(), rules(silent={"unknown": "refuse"}), gates).saved
        (refusal,) = judge(never_closing(), Rules(), gates).refusals
        assert (refusal.name, refusal.value, refusal.unit) == ("gripper_closes", 10, "%")
        assert judge(never_closing(), rules(gripper_closes={"limit": 5}), gates).saved
        flagged = judge(never_closing(), rules(gripper_closes={"effect": "flag"}), gates)
        assert flagged.saved and flagged.flags[0].name == "gripper_closes"


def test_each_broken_gate_refuses_by_name_and_harms_no_other(tmp_path, caplog, capfd):
    sources = [
        gate(name, body, **HANG if name.startswith("hangs") else {})
        for name, (body, _) in BROKEN.items()
    ]
    spoils = gate("spoils", "inputs.grippers[0].opening[:] = 1", "os.fork()", "return []")
    prints = gate("prints", "for _ in range(9999): print('hello')", "return builder.passed()")
    file, take = write(tmp_path / "broken.py", *sources, spoils, prints, CLOSES), clean()
    with caplog.at_level(logging.WARNING), PluginGates(Plugins((file,))) as gates:
        verdict = judge(take, Rules(), gates)
    assert [finding.name for finding in verdict.refusals] == list(BROKEN)
    for finding in verdict.refusals:
        assert f"'{finding.name}' of broken.py" in finding.message and finding.is_error
        assert BROKEN[finding.name][1] in finding.message
    assert [own(verdict, name).verdict for name in ("prints", "gripper_closes")] == ["pass"] * 2
    assert (
        tuple(f for f in verdict.gates if f.name in built_in_gates())
        == judge(clean(), Rules()).gates
    )
    position = (each.streams["state"].columns["position"] for each in (take, clean()))
    assert np.array_equal(*position)
    assert caplog.messages[0] == "The plugin broken.py printed: hello"
    assert len(caplog.messages) == 101 and capfd.readouterr().out == ""


def test_a_plugin_that_does_not_load_refuses_until_it_is_mended(tmp_path):
    sources = {
        "crashes.py": ("import os\nos._exit(9)", "status 9"),
        "clashes.py": (gate("skew", "pass"), "has the name of a gate of rigd"),
        "wrong.py": (gate("mine", "pass", effect="warn"), "'refuse', 'flag' or 'none'"),
    }
    files = [write(tmp_path / name, source) for name, (source, _) in sources.items()]
    with PluginGates(Plugins(tuple(files))) as gates:
        given = rules(gate_error={"effect": "none"}, tidy={"limit": 1})
        *refusals, tidy = judge(clean(), given, gates).refusals
        assert [finding.name for finding in refusals] == [f"plugin:{name}" for name in sources]
        for finding, (name, (_, says)) in zip(refusals, sources.items(), strict=True):
            assert name in finding.message and says in finding.message
        write(files[0], CLOSES)
        verdict = judge(clean(), Rules(), gates, stored=[*refusals, tidy])
        assert verdict.refusals == [*refusals[1:], tidy]  # The mended file has no such gate.
        assert own(verdict, "gripper_closes").verdict == "pass"


def test_a_plugin_that_hangs_as_it_loads_is_waited_for_once(tmp_path, monkeypatch):
    monkeypatch.setattr(plugin_gates, "LOAD_LIMIT_S", 0.5)
    file = write(tmp_path / "slow.py", "import ctypes\nctypes.PyDLL(None).sleep(100)")
    with PluginGates(Plugins((file,))) as gates:
        assert "took over 0.5 s" in gates.load().problems[str(file)]
        monkeypatch.setattr(plugin_gates, "PluginProcess", None)
        assert not judge(clean(), Rules(), gates).saved


def test_a_gate_that_keeps_hanging_is_left_out_and_ends_with_what_it_started(tmp_path):
    pids = tmp_path / "pids"
    forks = f"if not os.fork(): print(os.getpid(), file=open({str(pids)!r}, 'a'), flush=True)"
    file = write(tmp_path / "mine.py", gate("spins", forks, "while True: pass", time_limit_s=1))
    with PluginGates(Plugins((file,)), pauses=True) as gates:
        findings = [gates.findings(clean(), Rules())[0] for _ in range(4)]
    assert ["left out" in finding.message for finding in findings] == [False, False, True, True]
    assert {finding.effect for finding in findings} == {"refuse"}
    started = [Path("/proc", pid, "cwd") for pid in pids.read_text().split()]
    deadline_s = time.monotonic() + 10
    while any(each.exists() for each in started) and time.monotonic() < deadline_s:
        time.sleep(0.01)
    assert [each.exists() for each in started] == [False, False]


def test_only_gates_that_are_live_and_switched_on_run_live(tmp_path):
    fails = "return builder.failed(f'Live: {inputs.live}')"
    sources = gate("now", fails, live=True), gate("later", fails), gate("off", "1 / 0", live=True)
    with PluginGates(Plugins((write(tmp_path / "mine.py", *sources),)), live=True) as gates:
        (finding,) = gates.findings(clean(), rules(off={"effect": "none"}))
    assert (finding.name, finding.message, finding.is_final) == ("now", "Live: True", True)


def test_a_gate_that_is_set_but_gone_refuses_a_new_take_and_starts_no_process(monkeypatch):
    monkeypatch.setattr(plugin_gates, "PluginProcess", None)
    with PluginGates(Plugins()) as gates:
        assert judge(clean(), Rules(), gates) == judge(clean(), Rules())
        (refusal,) = judge(clean(), rules(gone={"limit": 1}), gates).refusals
        assert refusal.name == "gone" and "no plugin that loads has it" in refusal.message
        assert judge(clean(), rules(gone={"limit": 1}), gates, stored=()).saved


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("gripper_close", "Did you mean 'gripper_closes'"),
        ("skwe", "Did you mean 'skew'"),
        ("plain", "has no limit"),
        ("seam", "has no limit"),
    ],
)
def test_a_table_must_name_a_gate_and_use_its_limit(plugins, name, says):
    check_gate_tables({"gripper_closes": GateSettings(limit=1)}, plugins, "a.toml")
    with pytest.raises(RigdError, match=f"a.toml: gates.{name}: .*{says}"):
        check_gate_tables({name: GateSettings(limit=1)}, plugins, "a.toml")


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    return Plugins((write(tmp_path_factory.mktemp("gates") / "a.py", CLOSES, gate("plain")),))
