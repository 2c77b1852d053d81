import subprocess
import sys

import pytest

from rigd.cli.main import main
from rigd.config.station import load_station
from rigd.daemon.client import Client
from rigd_drivers.sim.events import EventLog

STATION = """
[cameras.wrist]
driver = "sim"
arm = "arm"

[cameras.recorded]
driver = "replay"
dataset = "somewhere"

[arms.arm]
driver = "sim"
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "station.toml").write_text(STATION)
    return tmp_path / "station.toml"


@pytest.fixture
def sim(config, monkeypatch, capsys):
    """The command's status, output and events, as if the daemon answered."""
    monkeypatch.setattr(Client, "status", lambda *_: {})

    def run(line):
        monkeypatch.setattr(sys, "argv", ["rigd", "sim", *line.split(), "--config", str(config)])
        with pytest.raises(SystemExit) as stopped:
            main()
        events = EventLog(load_station(config).site.run_dir).events
        return stopped.value.code, "".join(capsys.readouterr()), events

    return run


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("skew wrist 50", ("skew", "wrist", 50, 0, None)),
        ("skew recorded -12.5 --for 3", ("skew", "recorded", -12.5, 0, 3)),
        ("drift arm -2", ("drift", "arm", -2, 0, None)),
        ("jitter wrist 3", ("jitter", "wrist", 3, 0, None)),
        ("drops wrist 10", ("drops", "wrist", 10, 0, None)),
        ("repeats wrist 5", ("repeats", "wrist", 5, 0, None)),
        ("freeze wrist --for 0.5", ("freeze", "wrist", 0, 0, 0.5)),
        ("hang arm", ("hang", "arm", 0, 0, None)),
        ("unplug arm", ("unplug", "arm", 0, 0, None)),
        ("clock-reset arm", ("clock_reset", "arm", 0, 0, None)),
        ("cover wrist", ("cover", "wrist", 0, 0, None)),
        ("flicker wrist 20", ("flicker", "wrist", 20, 0, None)),
        ("person wrist", ("person", "wrist", 0, 0, None)),
        ("nudge wrist 4 0.2", ("nudge", "wrist", 4, 0.2, None)),
        ("clear", ("clear", None, 0, 0, None)),
        ("operator board-sweep", ("board_sweep", None, 0, 0, None)),
    ],
)
def test_each_command_appends_its_event(sim, line, expected):
    status, _, [event] = sim(line)
    assert status == 0
    assert (event.kind, event.device, event.amount, event.degrees, event.duration_s) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("skew wirst 50", "Did you mean 'wrist'?"),
        ("cover arm", "'arm' is not a simulated camera"),
        ("nudge recorded 4", "'recorded' is not a simulated camera"),
        ("skew wrist 5 --for nan", "above zero"),
        ("jitter wrist 500", "100"),
        ("drops wrist 150", "100"),
        ("hang wrist --for 0", "above zero"),
        ("operator rset", "Did you mean 'rest'?"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(sim, line, message):
    status, output, events = sim(line)
    assert (status, events) == (2, []) and message in output


def test_without_a_daemon_nothing_is_injected(config):
    command = [sys.executable, "-m", "rigd", "sim", "hang", "arm", "--config", config]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 3 and "rigd run" in result.stderr
    assert not EventLog(load_station(config).site.run_dir).events
