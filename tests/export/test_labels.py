"""Tags, exclusions, mended records and restored takes in exports."""

import pytest

from rigd.export.manifest import Manifest
from tests.episode.takes import TINY, record
from tests.export.commands import every_byte, ids, label, refusal, run, withdraw
from tests.export.crafted import contents, craft, records_of
from tests.export.test_rlds import read

MCAP = ("--format", "mcap")


def test_filters_choose_by_id_and_by_tag_and_tags_reach_the_provenance(store, tmp_path):
    first, second, _ = (craft(store, duration_s=0.2, operator="Zebediah") for _ in range(3))
    label(store, second, tags={"light": "dim", "zebediah_saw": "ask Zebediah"})
    run("export", store, tmp_path / "by-id", *MCAP, "--id", first.stem)
    assert ids(tmp_path / "by-id") == [first.stem]
    out, where = tmp_path / "by-tag", ("--where", "light=dim")
    run("export", store, out, *MCAP, *where)
    [only] = records_of(Manifest.load(out))
    assert only.id == second.stem
    assert only.labels["tags"] == {"light": "dim", "[name]_saw": "ask [name]"}
    assert "changed" not in run("export", store, out, "--append", *where).err
    label(store, second, tags={"light": None, "zebediah_saw": None})
    assert "Labels have changed" in run("export", store, out, "--append").err


@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_exclusion_is_counted_and_stops_an_addition(store, out, is_deleted):
    kept, dropped = craft(store, duration_s=0.2), craft(store, duration_s=0.2)
    label(store, dropped, excluded="a private reason")
    assert run("export", store, out, *MCAP, "--json").json["left_out"] == {
        "excluded": [dropped.stem]
    }
    assert b"excluded by a label | 1" in every_byte(out) and b"private" not in every_byte(out)
    label(store, dropped, excluded=None)
    run("export", store, out, "--append")
    assert ids(out) == [kept.stem, dropped.stem]
    label(store, kept, excluded="blurred")
    if is_deleted:
        kept.unlink()
    before = contents(out)
    assert f"excluded by a label: {kept.stem}" in refusal("export", store, out, "--append")
    assert contents(out) == before


def test_the_mended_operator_is_exported_and_no_earlier_name_or_consent_is(store, out):
    names = ("Zebediah", "Philippa", "Rosalind", "FORM-1111", "FORM-2222", "FORM-3333")
    text = {"duration_s": 0.2, "scene": " and ".join(names)}
    mended = craft(store, operator=names[0], consent=names[3], **text)
    other = craft(store, operator=names[2], consent=names[5], **text)
    label(store, mended, operator=names[1], consent=names[4])
    label(store, mended, operator=names[2], consent=names[5])
    run("export", store, out, *MCAP)
    assert [name for name in names if name.lower().encode() in every_byte(out)] == []
    ours, theirs = (each.recorded for each in records_of(Manifest.load(out)))
    assert (ours["operator"], ours["consent"]) == (theirs["operator"], theirs["consent"])
    assert "changed" not in run("export", store, out, "--append").err
    label(store, other, operator=names[1])
    assert f"since these were exported: {other.stem}" in run("export", store, out, "--append").err


@pytest.mark.parametrize("consent", ["C-1", "C-2", "C-3"])
def test_withdrawing_any_consent_that_a_deleted_episode_had_stops_an_addition(store, out, consent):
    path, _ = craft(store, duration_s=0.2, consent="C-1"), craft(store, duration_s=0.2)
    label(store, path, consent="C-2")
    label(store, path, consent="C-3")
    run("export", store, out, *MCAP)
    path.unlink()
    withdraw(store, consent)
    assert f"recalled or refused: {path.stem}." in refusal("export", store, out, "--append")


def test_a_restored_take_is_exported_as_one_that_its_operator_ended(store, out):
    path = record(store, termination="discarded", outcome=None, cameras={"top": TINY})
    typed = ("--format", "rlds", "--outcome", "failure")
    assert "No episode was selected" in refusal("export", store, out, *typed)
    run("restore", path.stem, "--failure", "--store", store)
    run("export", store, out, *typed)
    [shard] = out.glob("1.0.0/*.tfrecord-*")
    assert ids(out) == [path.stem] and read(shard)["steps/is_terminal"][-1] == 1
