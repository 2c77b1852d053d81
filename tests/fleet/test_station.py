"""Beside a real daemon: its metrics, and an offload that gives way."""

import shutil
import subprocess
import sys
import urllib.request
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.daemon.station import running
from tests.fleet.stores import NOT_IDLE, damage, rigd

parser = pytest.importorskip("prometheus_client.parser")

# For each alert: its series on a sound station, and on one that raises it.
HEALTHY_AND_NOT = {
    "RigdDown": {"rigd_up": ("1x200", "0x200")},
    "RigdBlocked": {'rigd_state{state="blocked"}': ("1x5 0x195", "1x200")},
    "RigdStreamDown": {
        "rigd_stream_up": ("0x200", "0x200"),
        'rigd_state{state="idle"}': ("1x200", "0x200"),
    },
    "RigdSkew": {'rigd_skew_verdict{verdict="fail"}': ("0x200", "1x200")},
    "RigdDropping": {
        "rigd_stream_dropped_total": ("0+5x200", "0+200x200"),
        "rigd_stream_rate_hertz": ("30x200",) * 2,
    },
    "RigdRefusing": {
        'rigd_recent_episodes{result="refused"}': ("6x200", "12x200"),
        'rigd_recent_episodes{result="saved"}': ("25x200",) * 2,
        'rigd_recent_episodes{result="discarded"}': ("20x200",) * 2,
    },
    "RigdDiskLow": {"rigd_disk_left_seconds": ("30000x200", "3000x200")},
    "RigdOffloadBehind": {
        "rigd_offload_oldest_waiting_seconds": ("600x200", "90000x200"),
        "rigd_offload_finished_timestamp_seconds": ("0x200",) * 2,
    },
    "RigdErasureWaiting": {"rigd_erasures_waiting": ("0x200", "1x200")},
}


def promtool(*arguments, **options):
    if not shutil.which("promtool"):
        pytest.skip("needs Prometheus's `promtool`")
    run = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr


def values_in(text):
    families = parser.text_string_to_metric_families(text)
    return {
        (sample.name, *(v for k, v in sample.labels.items() if k != "station")): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with running(tmp_path_factory.mktemp("station"), offload={"to": "../nas"}) as daemon:
        (daemon.folder.parent / "nas").mkdir()
        daemon.begin_shift()
        daemon.take(0.5)
        command = [sys.executable, "-c", NOT_IDLE, "offload", "--init", "--config", daemon.config]
        take_id = daemon.start(0)
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as offload:
            daemon.offload_said = offload.stderr.readline()
            daemon.copied_in_the_take = list((daemon.folder.parent / "nas").rglob("*.h5"))
            try:
                daemon.metrics = rigd("metrics", "--config", daemon.config).out
            finally:
                daemon.request("stop", outcome="success")
            daemon.verdict(take_id)
    daemon.offload_status = offload.returncode
    return daemon


def test_an_offload_waits_for_the_take_to_end(daemon):
    assert "being recorded" in daemon.offload_said and not daemon.copied_in_the_take
    assert daemon.offload_status == 0 and list((daemon.folder.parent / "nas").rglob("*.h5"))


def test_metrics_of_a_recording_station(daemon):
    values = values_in(daemon.metrics)
    assert values["rigd_up",] == values["rigd_state", "recording"] == 1
    assert values["rigd_state", "ready"] == 0 and values["rigd_latency_seconds", "top"] == 0.045
    assert (
        values["rigd_recent_episodes", "saved"] == 1 and values["rigd_offload_waiting_bytes",] > 0
    )
    used = {s.partition("{")[0] for series in HEALTHY_AND_NOT.values() for s in series}
    assert used - {"rigd_disk_left_seconds"} <= {name for name, *_ in values}
    promtool("check", "metrics", input=daemon.metrics)


def test_they_are_served_even_with_no_daemon(daemon):
    command = [sys.executable, "-m", "rigd", "metrics", "--port", "0", "--config", daemon.config]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1]
            with urllib.request.urlopen(url) as answer:
                values = values_in(answer.read().decode())
        finally:
            server.terminate()
    assert url.startswith("http://127.0.0.1:")
    assert values["rigd_up",] == 0 and values["rigd_offload_finished_timestamp_seconds",] > 0


def test_a_stuck_file_and_an_offload_that_never_ran_both_show(shelf, tmp_path):
    def offload_metrics():
        values = values_in(shelf.rigd("metrics").out)
        names = ("oldest_waiting_seconds", "waiting_bytes", "finished_timestamp_seconds")
        return [values.get((f"rigd_offload_{name}",)) for name in names]

    stuck = shelf.add(at=datetime.now(UTC) - timedelta(days=2))
    whole, two_days_s = stuck.read_bytes(), pytest.approx(2 * 86_400, abs=600)
    assert offload_metrics() == [None] * 3
    (tmp_path / "nas").mkdir()
    shelf.configure(offload={"to": "../nas"})
    assert offload_metrics() == [two_days_s, len(whole), 0]
    shelf.add(), damage(stuck)
    assert shelf.rigd("offload", "--init").status == 1
    assert offload_metrics() == [two_days_s, len(whole), 0]
    stuck.write_bytes(whole)
    assert shelf.rigd("offload").status == 0
    assert offload_metrics() == [0, 0, pytest.approx(datetime.now(UTC).timestamp(), abs=600)]


def test_each_alert_fires_when_it_should(tmp_path):
    rules = rigd("metrics", "--rules").out
    (tmp_path / "rules.yml").write_text(rules)
    promtool("check", "rules", tmp_path / "rules.yml")
    assert {r["alert"] for r in yaml.safe_load(rules)["groups"][0]["rules"]} == set(HEALTHY_AND_NOT)
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": s, "values": v[fires]} for s, v in series.items()],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})',
                    "eval_time": "90m",
                    "exp_samples": [{"value": 1}] * fires,
                }
            ],
        }
        for alert, series in HEALTHY_AND_NOT.items()
        for fires in (False, True)
    ]
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": ["rules.yml"], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yml")
