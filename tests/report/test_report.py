import csv
import json
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest

from rigd.episode.meta import Labels
from rigd.fleet.heartbeat import Heartbeat
from rigd.shift.shift_log import Revised, Rig, RigRevision
from rigd.store.store import Store
from tests.episode.takes import LENIENT, TINY, record
from tests.fleet.made_up import CARDS, write_fleet
from tests.fleet.stores import MORNING, rigd

pytest.importorskip("duckdb")

NASTY = '=1+1 <script>alert("x")</script> `<img src=x>` \'; DROP TABLE episodes; --\r\n立方体'


def problems(report, kind):
    return [action["problem"] for action in report["actions"] if action["kind"] == kind]


def cards_with(folder, deck):
    folder.mkdir()
    (folder / "deck.toml").write_text(deck)
    for card, family in CARDS.items():
        text = f'id = "{card}"\nversion = 1\nfamily = "{family}"\ninstruction = "Go"'
        (folder / f"{card}.toml").write_text(text)
    return folder


@pytest.mark.parametrize("seed", range(3))
def test_a_sound_fleet_raises_no_alarm(tmp_path, seed):
    write_fleet(tmp_path, stations=3, days=8, takes=60, seed=seed)
    kinds = {action["kind"] for action in rigd("report", tmp_path, "--json").json["actions"]}
    # These two are counts, and the made-up wordings and second reviews lie near their limits.
    assert kinds <= {"wording", "backlog"}


def test_planted_faults_are_found_and_the_gravest_come_first(tmp_path):
    store = tmp_path / "a=b [1]*"
    planted = write_fleet(store, days=10, takes=100, faults=True)
    then = datetime.now(UTC) - timedelta(days=2)
    beat = Heartbeat(station="cell-01", at=then, finished_at=then, waiting=9, waiting_bytes=10**10)
    (store / "stations").mkdir()
    (store / "stations" / "a.json").write_text(beat.model_dump_json())
    deck = 'cap_hours = {"pick and place" = 10}\nmixture = {folding = 7, cleaning = 3}'
    targets = "--cards", cards_with(tmp_path / "cards", deck)
    report = rigd("report", store, "--json", "--html", tmp_path / "r.html", *targets).json
    assert [action["kind"] for action in report["actions"][:3]] == ["upload", "silent", "gate_off"]
    for kind, culprit in {
        "upload": "cell-01 is 2 days behind",
        "silent": "cell-06 for 3 days",
        "gate_off": "cell-03",
        "no_refusals": "cell-03 refused none",
        "refusals": "cell-02",
        "timing_drift": "skew of wrist on cell-05",
        "narrowing": "'fold-towel' on cell-04",
        "fatigue": "op1",
        "agreement": "op2",
        "cap": "pick and place",
    }.items():
        (problem,) = problems(report, kind)
        assert culprit in problem
    tables = report["tables"]
    assert [(row["id"], row["like"]) for row in tables["near_duplicates"]] == planted["twins"]
    assert [row["id"] for row in tables["duration_outliers"]] == planted["long"]
    assert len(problems(report, "mixture")) == 4 and len(tables["templates"]) == 16
    assert sorted(row["target_share"] for row in tables["families"]) == [0, 0, 0.3, 0.7]
    assert {row["verb"] for row in tables["verbs"]} == {"move", "put", "slide", "bring"}
    page = (tmp_path / "r.html").read_text()
    assert page.index("cell-01 is 2 days behind") < page.index("<h2>") and "<polyline" in page


def test_figures_by_hand(shelf):
    def add(kind, second, **meta):
        return shelf.add(kind, at=MORNING + timedelta(seconds=second), **meta)

    # Each take lasts 1 s. The pause before the last is a break.
    first, second = add("saved", 0), add("saved", 30)
    add("refused", 60), add("discarded", 90), add("saved", 120, outcome="failure")
    add("saved", 150, outcome=None), add("saved", 5000, task="other")
    for path, outcome in ((first, "success"), (second, "failure")):
        opinion = Labels(outcome=outcome)
        Store(shelf.root).add_labels(path.stem, opinion, by="ann", second_review=True)
    report = shelf.rigd("report", "--json").json
    totals = report["totals"]
    counts = [totals[key] for key in ("episodes", "usable", "failures", "refused", "discarded")]
    assert counts == [7, 3, 1, 1, 1] and totals["refused_share"] == round(1 / 6, 4)
    assert totals["usable_per_hour"] == pytest.approx(3 / 152 * 3600)
    assert totals["usable_hours"] == round(3 / 3600, 4)
    assert {"by": "operator", "name": "op1", "gate": "joint_rate", "refused": 1} in (
        report["tables"]["refusals"]
    )
    review = report["tables"]["review"][0]
    assert [review[key] for key in ("reviewed", "agreement", "due", "unlabelled")] == [2, 0.5, 1, 1]
    failures = shelf.rigd("report", "--json", "--outcome", "failure").json["totals"]
    assert (failures["episodes"], failures["usable"]) == (1, 0)
    shelf.rigd("recall", "--since", "2026-03-02T10:00Z")
    shelf.rigd("rejudge", "--apply", "--why", "a typo")
    totals = shelf.rigd("report", "--json").json["totals"]
    assert [totals[key] for key in ("episodes", "usable", "refused", "recalled")] == [7, 3, 0, 1]


def test_only_leniency_is_reported(tmp_path):
    gates = {
        "lag": {"limit": 900},
        "joint_gap": {"limit": 50},
        "joint_rate": {"limit": 20},
        "frame_gap": {"streams": {"top": {"limit": 500}}},
        "offset": {"effect": "flag"},
        "stall": {"effect": "refuse"},
    }
    record(tmp_path, cameras={"top": TINY}, table={"gates": LENIENT | gates})
    assert {r["change"] for r in rigd("report", tmp_path, "--json").json["tables"]["loosened"]} == {
        *(f"{gate}: switched off" for gate in LENIENT),
        "lag: limit 900 ms instead of 300",
        "joint_rate: limit 20 Hz instead of 50",
        "frame_gap of top: limit 500 ms instead of 100",
        "offset: only flags",
        "latency of top: declared, not measured",
    }


def test_plans_caps_and_revisions_come_from_cards_and_logs(shelf):
    card = {"id": "stack", "family": "blocks", "version": "1", "sha256": "0"}
    for _ in range(6):
        shelf.add(card=card, variation={"colour": "red"})
    revision = RigRevision(number=1, rig=Rig(), changes=("setup.table",), reason="a new table")
    for name, text in {
        "cards/a.toml": 'id = "stack"\nversion = 1\nfamily = "blocks"\ninstruction = "Go"\n'
        'variation = {colour = ["red", "blue"]}',
        "cards/deck.toml": "cap_hours = {blocks = 0.001}",
        "shifts/20260302T080000000Z-00000000.jsonl": Revised(
            at=MORNING, revision=revision
        ).model_dump_json(),
    }.items():
        (shelf.root / name).parent.mkdir(exist_ok=True)
        (shelf.root / name).write_text(text)
    shelf.configure(cards="cards")
    report = shelf.rigd("report", "--json").json
    assert problems(report, "coverage") == ["No episode of 'stack' has colour = blue."]
    assert problems(report, "cap") and len(report["tables"]["near_duplicates"]) == 5
    assert report["tables"]["revisions"][0]["reason"] == "a new table"


def test_users_text_stays_text(shelf, tmp_path):
    card = {"id": NASTY, "family": NASTY, "version": NASTY, "sha256": "0"}
    names = dict.fromkeys(("task", "operator", "station", "scene", "shift"), NASTY)
    shelf.add(card=card, variation={NASTY: NASTY}, **names)
    assert shelf.rigd("report", "--csv", tmp_path / "csv").status == 0
    with (tmp_path / "csv" / "yield_by_operator.csv").open(
        encoding="utf-8-sig", newline=""
    ) as file:
        assert next(csv.DictReader(file))["name"] == f"'{NASTY}"
    assert len(shelf.rigd("report").out.splitlines()) == 4
    (page,) = (shelf.root / "reports").iterdir()
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda name, _: tags.add(name), texts.append
    parser.feed(page.read_bytes().decode())
    assert not tags & {"script", "img", "link"} and NASTY in texts


def test_an_empty_store_and_bad_targets(tmp_path):
    run = rigd("report", tmp_path, "--json", "--html", tmp_path / "r.html")
    assert json.loads(run.out)["totals"]["episodes"] == 0
    assert "Nothing needs attention" not in (tmp_path / "r.html").read_text()
    cards = cards_with(tmp_path / "cards", 'mixture = {folding = "a third"}')
    (action,) = rigd("report", tmp_path, "--cards", cards, "--json").json["actions"]
    assert action["kind"] == "cards" and "mixture.folding" in action["fix"]


def test_no_drift_is_not_claimed_of_too_few_days(tmp_path):
    write_fleet(tmp_path, stations=1, days=2, takes=10)
    rigd("report", tmp_path, "--html", tmp_path / "r.html")
    assert "too few days" in (tmp_path / "r.html").read_text()


def test_a_template_has_no_values():
    from rigd.report.sections.wording import template_of

    variation = {"object": "Red cup", "side": "on"}
    assert template_of("Put 2  red cups onto the RED CUP.", variation) == (
        "put {number} red cups onto the {object}"
    )


def test_recalled_and_excluded_episodes_need_no_review(shelf):
    shelf.add(station="a"), shelf.add(station="a", outcome=None)
    shelf.rigd("recall", "--station", "a")
    shelf.rigd("label", shelf.add(), shelf.add(outcome=None), "--exclude", "blurred")
    report = shelf.rigd("report", "--json").json
    review = report["tables"]["review"][0]
    assert (review["due"], review["unlabelled"], problems(report, "unlabelled")) == (0, 0, [])
