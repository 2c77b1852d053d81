"""Choosing episodes by ID, by variation, by tag, by flag and by exclusion."""

import json
import subprocess
import sys
from datetime import timedelta

import h5py
import pytest

from rigd.episode.layout import seal
from rigd.errors import RigdError
from rigd.store.id_lists import ids_in_file
from tests.fleet.stores import MORNING, ids_of, rigd

A, B, OTHER = (f"20260302T09000000{n}Z-0a1b2c3{n}" for n in range(3))


def listed(store, *options):
    return store.rigd("ls", "--json", *options).ids


def test_where_finds_variations_tags_and_failure_classes(shelf):
    left = shelf.add(variation={"side": "left", "object": "red cup"})
    right = shelf.add(variation={"side": "right"}, outcome="failure", failure_class="collision")
    tagged = shelf.add(at=MORNING + timedelta(days=1))
    shelf.rigd("label", left, tagged, "--tag", 'light=dim "=" é')
    for pairs, expected in [
        (["side=Left"], [left]),
        (["side=left", "side=right"], [left, right]),
        (["side=right", "object=red cup"], []),
        (["object = red*"], [left]),
        (["side=*"], [left, right]),
        (["side="], [tagged]),
        (['light=dim "=" é'], [left, tagged]),
        (["light=*", "side=*"], [left]),
        (["failure_class=collision"], [right]),
    ]:
        options = [part for pair in pairs for part in ("--where", pair)]
        assert listed(shelf, *options) == ids_of(*expected), pairs
    rows = shelf.rigd("ls", "--json").json
    assert [row["tags"] for row in rows] == [{"light": 'dim "=" é'}, {}, {"light": 'dim "=" é'}]
    assert [row["variation"].get("side") for row in rows] == ["left", "right", None]
    frozen = shelf.rigd("snapshot", "--where", "failure_class=collision", "--json").json
    assert rigd("ls", frozen["path"], "--json").ids == [right.stem]


def test_a_mistyped_filter_is_an_error_that_offers_the_right_one(shelf):
    path, _ = shelf.add(variation={"side": "left"}), shelf.add()
    for options, said in [
        (["--where", "sdie=left"], "Did you mean 'side'?"),
        (["--where", "failure-class=collision"], "Did you mean 'failure_class'?"),
        (["--where", "failure_class=colision"], "Did you mean 'collision'?"),
        (["--where", "left"], "not KEY=VALUE"),
        (["--id", path.stem, "--id", A], f"is called '{A}'"),
        (["--id", ""], "is called ''"),
        (["--id", "20260302"], "fits 2 episodes"),
        (["--ids-from", shelf.root / "none.txt"], "No such file"),
        (["--ids-from", shelf.config], "has no episode ID"),
        (["--day", "2 March"], "not a day"),
        (["--last", 0], "not a number of episodes"),
    ]:
        for command in ("ls", "snapshot"):
            run = shelf.rigd(command, *options)
            assert run.status == 2 and said in run.err, (command, options, run.err)


def test_ids_are_given_whole_in_part_or_as_files(shelf, tmp_path):
    a, b, c = (shelf.add(at=MORNING + timedelta(days=n)) for n in range(3))
    assert listed(shelf, "--id", f"{c.stem},{a.stem.lower()}") == ids_of(a, c)
    assert listed(shelf, "--id", b.stem[-8:], "--id", c) == ids_of(b, c)
    file = tmp_path / "ids.txt"
    for form in ([], ["--json"]):
        file.write_text(shelf.rigd("ls", "--last", 1, *form).out)
        assert listed(shelf, "--ids-from", file, "--id", a.stem) == ids_of(a, c)
    (other := tmp_path / "more.txt").write_text(b.stem)
    assert listed(shelf, "--ids-from", file, "--ids-from", other) == ids_of(b, c)
    command = [sys.executable, "-m", "rigd", "ls", shelf.root, "--ids-from", "-"]
    printed = shelf.rigd("ls", "--day", "2026-03-03").out
    assert subprocess.check_output(command, input=printed, text=True) == printed


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{A}\r\n\r\n {B} \r\n",
        f"{A}\r{B}",
        f"{A}, {B}",
        f"Bad takes of Monday\n# {OTHER} is fine\n- {A}\n- {B}  # Like {OTHER}.\nThat is all.",
        f'sep=;\n"ID";"Like"\n"{A}";"{OTHER}"\n;\n"{B}";"{OTHER}"\n',
        f"operator,episode\nann,{A}\nbo,{B}\n",
        f'"task","id","like"\n"fold, 2 times","{A}","{OTHER}"\n"wipe","{B}","{OTHER}"\n',
        f"shift\tEpisode ID\n{OTHER}\t{A}\n{OTHER}\t{B}\n",
        f"store/episodes/2026-03-02/{A}.h5\nrefused/2026-03-02/{B.upper()}.h5",
        f"{A}  excluded  success  1.0 s  the same as {OTHER}\n{B}  saved",
        json.dumps([{"shift": OTHER, "id": A}, {"shift": OTHER, "id": B}], indent=1),
        json.dumps([A, B]),
        f'```json\n[{{"id": "{A}"}}]\n[{{"shift": "{OTHER}", "id": "{B}"}}]\n```',
    ],
    ids=range(13),
)
def test_a_list_is_read_as_people_save_it(tmp_path, text):
    (file := tmp_path / "ids").write_bytes(text.encode())
    assert ids_in_file(str(file)) == {A, B}


def test_what_is_meant_as_an_id_is_not_passed_over(tmp_path):
    (file := tmp_path / "ids").write_text(f"{A[1:-1]}\n{B}\nnonsense\n3fa08b12  is blurred\n")
    assert ids_in_file(str(file)) == {A[1:-1], B, "nonsense", "3fa08b12"}
    for content, said in ((A.encode("utf-16"), "not UTF-8"), (b'[{"id": ', "not a whole JSON")):
        file.write_bytes(content)
        with pytest.raises(RigdError, match=said):
            ids_in_file(str(file))


def with_finding(path, name, verdict, effect):
    with h5py.File(path, "r+") as file:
        stored = json.loads(file["verdict"][()])
        stored["gates"].append({"name": name, "verdict": verdict, "effect": effect})
        del file["verdict"]
        file["verdict"] = json.dumps(stored)
    seal(path)
    return path


def test_a_flag_may_name_a_gate_that_is_not_installed(shelf):
    flagged = with_finding(shelf.add(), "gripper_closes", "fail", "flag")
    odd = with_finding(shelf.add(), "plugin:my (gates).py", "unknown", "flag")
    passed = with_finding(shelf.add(), "hands_clear", "pass", "none")
    assert listed(shelf, "--flag", "gripper_closes") == [flagged.stem]
    assert listed(shelf, "--flag", "plugin:my (gates).py") == [odd.stem]
    assert listed(shelf, "--without-flag", "hands_clear") == ids_of(flagged, odd, passed)
    assert "Did you mean 'gripper_closes'" in shelf.rigd("ls", "--flag", "gripper_close").err


def test_an_exclusion_is_listed_and_counted_and_can_be_taken_back(shelf):
    kept, spoilt = shelf.add(), shelf.add()
    before = shelf.rigd("snapshot", "--name", "before", "--json").json["path"]
    shelf.rigd("label", spoilt, "--exclude", "the cat walked in")
    (line,) = shelf.rigd("ls", "--excluded").out.splitlines()
    assert line.split() == f"{spoilt.stem} excluded success 1.0 s the cat walked in".split()
    assert listed(shelf, "--not-excluded") == listed(shelf, "--usable") == [kept.stem]
    assert listed(shelf, "--text", "CAT walked") == [spoilt.stem]
    for number, store in enumerate((shelf.root, before)):
        run = rigd("snapshot", store, "--name", number, "--json")
        assert "Left out: 1 excluded" in run.err
        assert rigd("ls", run.json["path"], "--json").ids == [kept.stem]
    assert "Left out: 1 excluded" in shelf.rigd("snapshot", "--id", spoilt.stem).err
    shelf.rigd("label", spoilt, "--include")
    assert listed(shelf, "--usable") == ids_of(kept, spoilt)


def test_spaces_at_the_ends_of_a_recorded_text_do_not_hide_it(shelf):
    spaced, _ = shelf.add(task=" fold it\n", operator="ann "), shelf.add()
    assert listed(shelf, "--task", " fold it\n", "--operator", "ann") == [spaced.stem]


def test_a_listing_and_a_report_say_that_a_snapshot_lacks_a_file(shelf):
    kept, lost = shelf.add(), shelf.add()
    frozen = shelf.rigd("snapshot", "--json").json["path"]
    lost.unlink()
    shelf.rigd("label", kept, "--failure")  # The snapshot still has it as a success.
    run = rigd("ls", frozen, "--usable", "--json")
    assert run.ids == [kept.stem] and "lacks 1 of the snapshot's" in run.err
    pytest.importorskip("duckdb")
    run = rigd("report", frozen, "--json")
    assert run.json["totals"]["usable"] == 1 and "lacks 1 of the snapshot's" in run.err


def test_an_erased_id_is_told_of(shelf):
    kept, gone = shelf.add(), shelf.add(consent="C-1", operator="bo")
    assert shelf.rigd("recall", "--consent", "C-1", "--erase", "--yes").status == 0
    for command in ("ls", "snapshot"):
        run = shelf.rigd(command, "--id", kept.stem, "--id", gone.stem)
        assert run.status == 0 and "Left out: 1 erased." in run.err
