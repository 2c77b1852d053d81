"""No operator's name or consent reference leaves in an export."""

import stat
from datetime import UTC, datetime

import pytest

from rigd.export.manifest import Manifest
from rigd.export.privacy import Names
from tests.export.commands import every_byte, label, refusal, run, withdraw
from tests.export.crafted import FORMATS, craft, joints, ns, records_of, rows, segment
from tests.export.test_mcap import CALIBRATION

NEXT_DAY = datetime(2026, 3, 9, tzinfo=UTC)
NAMES = (b"zebediah", b"quill", b"form-7731", b"philippa", b"rosalind", b"hostuser")


@pytest.fixture
def other_user(tmp_path, monkeypatch):
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other"))


@pytest.mark.parametrize("format", FORMATS)
def test_no_byte_of_an_export_names_anybody(tmp_path, out, format):
    store = tmp_path / "zebediah" / "store"
    path = craft(
        store,
        joints(
            "state",
            1,
            hardware={"settings": {"file": "/home/zebediah/arm.json", "id": "quill_arm"}},
            loop={"tuned_by": "Zebediah Quill", "file": "/home/hostuser/loop.yaml"},
            warnings=["Ask Zebediah."],
        ),
        duration_s=1,
        operator="Zebediah Quill",
        consent="FORM-7731",
        station="zebediah-laptop",
        scene="quill's desk",
        task="hand the cup to Zebediah",
        marks=[{"time_ns": int(ns(0.5)), "text": "philippa took over, see form 7731"}],
        configuration={"store": str(store)},
        card={"id": "for_quill", "version": "1", "sha256": "0"},
        calibration=CALIBRATION | {"made_by": "Zebediah Quill"},
    )
    craft(store, duration_s=1, operator="Philippa", outcome="failure", started_at=NEXT_DAY)
    mistake = segment("mistake", 0, 0.4, "ZEBEDIAH slipped, says Rosalind") | {"by": "rosalind"}
    label(store, path, by="rosalind", segments=[mistake], notes="ask rosalind")
    run("export", store, out, "--format", format)
    held = every_byte(out)
    assert [name for name in NAMES if name in held] == []
    assert b"hand the cup to [name]" in held
    assert b"[name] took over, see [name]" in held


@pytest.mark.parametrize(
    ("name", "text", "hidden"),
    [
        ("Rose", "pick up the rose", "pick up the rose"),
        ("mark", "Mark the box", "Mark the box"),
        ("mark", "give it to Mark.", "give it to [name]."),
        ("ann", "open Annex's door", "open Annex's door"),
        ("a", "pick a cup", "pick a cup"),
        ("100", "pour 100 ml", "pour 100 ml"),
        ("C-1", "knight to c1", "knight to c1"),
        ("op7", "OP7 waves at op70", "[name] waves at op70"),
        ("田中", "コップを田中さんに渡す", "コップを[name]さんに渡す"),
        ("Zebediah Quill", "Zebediah holds the quill", "[name] holds the quill"),
        ("Zebediah Quill", "give zebediah and Quill a cup", "give [name] and [name] a cup"),
        ("Zebediah Quill", "wave at ZebediahQuill", "wave at [name]"),
        ("Tom Green", "Green block on the green mat", "Green block on the green mat"),
        ("José", "Straße: JOSE, or Jose\u0301?", "Straße: [name], or [name]?"),
        ("maria.lopez@acme.com", "Maria takes it", "[name] takes it"),
        ("Test User", "Put the Test tube away", "Put the Test tube away"),
        ("(*)", "any (*) text", "any (*) text"),
    ],
)
def test_an_instruction_loses_names_but_no_ordinary_word(name, text, hidden):
    assert Names(frozenset([name])).hidden_in_instruction(text) == hidden


def test_a_consent_reference_is_hidden_only_as_a_whole():
    names = Names(references=frozenset(["Open Form 7731", "C-1"]))
    hidden = names.hidden_in_instruction("Open the form, see openform7731 and c 1, not c1")
    assert hidden == "Open the form, see [name] and [name], not c1"


def test_a_mark_is_an_instruction(store, out):
    marks = [{"time_ns": int(ns(0.1)), "text": "pick up the rose"}]
    craft(store, duration_s=0.5, operator="rose", marks=marks)
    run("export", store, out)
    assert rows(out)["language_persistent"][0][-1]["content"] == "pick up the rose"


def test_pseudonyms_tell_people_apart_and_rest_on_a_secret(store, tmp_path, other_user):
    for operator in ("ann", "bob", "ann"):
        craft(store, duration_s=1, operator=operator)

    def operators(out):
        run("export", store, out, "--format", "mcap")
        return [record.recorded["operator"] for record in records_of(Manifest.load(out))]

    first = operators(tmp_path / "first")
    assert first[0] == first[2] != first[1]
    assert "| Operators | 2 |" in (tmp_path / "first/README.md").read_text()
    other_user()
    assert not {*operators(tmp_path / "second")} & {*first}
    key = tmp_path / "other/rigd/export.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert key.read_bytes().hex().encode() not in every_byte(tmp_path / "second")


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_withdrawal_stops_an_addition_and_another_persons_does_not(store, out, is_deleted):
    path = craft(store, duration_s=1, consent="C-1")
    craft(store, duration_s=1, consent="C-2")
    run("export", store, out, "--format", "mcap")
    if is_deleted:
        path.unlink()
    withdraw(store, "D-9")
    run("export", store, out, "--append")
    withdraw(store, "c-1")
    assert f"recalled or refused: {path.stem}." in refusal("export", store, out, "--append")


def test_a_withdrawal_reaches_a_deleted_take_that_named_no_consent(store, out):
    path = craft(store, duration_s=1, operator="Ann")
    craft(store, duration_s=1, operator="bob")
    run("export", store, out, "--format", "mcap")
    path.unlink()
    withdraw(store, "D-9", "--also-operator", "carl")
    run("export", store, out, "--append")
    withdraw(store, "C-1", "--also-operator", "ann", "--erase")
    assert f"recalled or refused: {path.stem}." in refusal("export", store, out, "--append")


def test_without_the_key_or_the_file_a_withdrawal_cannot_be_ruled_out(store, out, other_user):
    path, unbound = craft(store, duration_s=1, consent="C-1"), craft(store, duration_s=1)
    craft(store, duration_s=1)
    run("export", store, out, "--format", "mcap")
    other_user()
    withdraw(store, "D-9")
    unbound.unlink()
    run("export", store, out, "--append")
    path.unlink()
    assert f"withdrawn consent: {path.stem}." in refusal("export", store, out, "--append")


def test_a_hidden_name_is_not_taken_for_a_new_label(store, out):
    path = craft(store, duration_s=1, operator="op7")
    label(store, path, task="wave at op7, then at op7 again")
    assert "a name in the task became" in run("export", store, out, "--format", "mcap").err
    assert "changed" not in run("export", store, out, "--append").err
    label(store, path, task="point at op7, then at op7 again")
    assert "Labels have changed" in run("export", store, out, "--append").err
