"""The report's section on skew."""

import pytest
from pytest import approx

from tests.export.test_corrections import correct
from tests.export.timed import SLIP_MS, shift_of
from tests.fleet.stores import rigd

pytest.importorskip("duckdb")

from tests.report.test_report import problems


def runs_of(report):
    keys = ("began", "takes", "corrected", "beyond_limit")
    rows = (row for row in report["tables"]["skew_runs"] if row["camera"] == "top")
    return [tuple(row[key] for key in keys) for row in rows]


def test_a_slip_is_shown_and_asks_for_action_until_it_is_corrected(tmp_path):
    store, page = tmp_path / "store", tmp_path / "report.html"
    paths = shift_of(store, 3, 3, station="<b>")
    report = rigd("report", store, "--json").json
    assert runs_of(report) == [("check", 3, 0, 0), ("slip", 3, 0, 3)]
    slip = report["tables"]["skew_runs"][1]
    assert (slip["slip_ms"], slip["skew_ms"]) == approx((SLIP_MS, SLIP_MS), abs=2)
    (problem,) = problems(report, "skewed")
    assert "top on <b> is beyond its limit in 3 saved episodes" in problem

    filtered = rigd("report", store, "--json", "--id", paths[-1].stem).json
    assert runs_of(filtered) == [("slip", 3, 0, 1)]
    assert filtered["tables"]["skew_runs"][0] == slip | {"beyond_limit": 1}

    assert rigd("snapshot", store, "--name", "v1").status == 0
    for path in paths[3:]:
        correct(store, path, SLIP_MS, "top")
    report = rigd("report", store, "--json", "--html", page, "--csv", tmp_path / "csv").json
    assert runs_of(report)[1] == ("slip", 3, 3, 0) and not problems(report, "skewed")
    (made,) = report["tables"]["corrections"]
    assert (made["episodes"], made["first_id"], made["last_id"]) == (
        3,
        paths[3].stem,
        paths[5].stem,
    )
    text = page.read_text()
    assert all(each in text for each in ("Skew of top", "a slip of +1", "3 takes, pooled"))
    assert "<b>," not in text and "&lt;b&gt;," in text
    frozen = rigd("report", store / "snapshots/v1.json", "--json").json
    assert problems(frozen, "skewed") and not frozen["tables"]["corrections"]


def test_a_camera_that_keeps_slipping_is_named(tmp_path):
    shift_of(tmp_path, 3, 3), shift_of(tmp_path, 3, 0)
    report = rigd("report", tmp_path, "--json").json
    assert problems(report, "slips") == ["The latency of top on bench has slipped 2 times."]
