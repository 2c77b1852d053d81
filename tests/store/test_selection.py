import json
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest

from rigd.episode.meta import Labels
from rigd.store.backends import Folder
from rigd.store.filters import Filters
from rigd.store.index import building
from rigd.store.opening import open_catalog
from rigd.store.store import Store
from tests.episode.takes import TINY, record
from tests.fleet.stores import MORNING, ids_of, rigd

NASTY = 'it\'s "50%" (a|b) \\ [red]\x1b[2J\n立方体'
CARD = {"id": "stack", "family": "blocks", "version": "2", "sha256": "0"}


def label(shelf, path, **labels):
    Store(shelf.root).add_labels(path.stem, Labels(**labels), by="lead")


def test_a_listing_says_what_the_files_say(shelf):
    saved, refused = shelf.add(task=NASTY), shelf.add("refused")
    first, second = shelf.rigd("ls", "--json").json
    assert first | {"started_at": None} == {
        "corrections": {},
        "id": saved.stem,
        "started_at": None,
        "station": "station",
        "shift": "20260302T080000000Z-00000000",
        "operator": "op1",
        "task": NASTY,
        "path": str(saved),
        "duration_s": 1.0,
        "outcome": "success",
        "failure_class": None,
        "saved": True,
        "reason": None,
        "flags": first["flags"],
        "card": None,
        "revision": 0,
        "recalled": None,
        "excluded": None,
        "restored": False,
        "variation": {},
        "tags": {},
    }
    assert (second["path"], second["saved"]) == (str(refused), False)
    lines = shelf.rigd("ls").out.splitlines()
    assert len(lines) == 2 and "\x1b" not in lines[0] and "立方体" in lines[0]
    assert "refused" in lines[1] and second["reason"] in lines[1]


def test_filters(shelf):
    a = shelf.add(operator="Ann", task=NASTY)
    b = shelf.add(operator="bob", card=CARD, outcome="failure", station="b")
    c = shelf.add("discarded", at=MORNING + timedelta(days=1))
    for options, expected in [
        (["--operator", "ann"], [a]),
        (["--operator", "ann", "--operator", "Bob"], [a, b]),
        (["--operator", "ann", "--station", "b"], []),
        (["--task", NASTY], [a]),
        (["--task", "*(a|b)*"], [a]),
        (["--task", ".*"], []),
        (["--task", "blocks"], [b]),
        (["--task", "stack"], [b]),
        (["--outcome", "none"], [c]),
        (["--until", "2026-03-02"], [a, b]),
        (["--since", "2026-03-03"], [c]),
        (["--since", "2026-03-02T10:02+01:00", "--until", "2026-03-02 09:30Z"], [b]),
        (["--flag", "max_duration"], [c]),
        (["--without-flag", "max_duration"], [a, b]),
        (["--refused"], [c]),
        (["--saved", "--last", 1], [b]),
    ]:
        assert shelf.rigd("ls", "--json", *options).ids == ids_of(*expected), options


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--since", "02/03/2026"], "Write 2026-03-02"),
        (["--since", "2026-03-05", "--until", "2026-03-02"], "Swap"),
        (["--outcome", "sucess"], "Did you mean 'success'"),
        (["--flag", "skwe"], "Did you mean 'skew'"),
        (["--task", "\udcff"], "UTF-8"),
        (["nowhere"], "no folder"),
        (["nothing.json"], "no snapshot"),
    ],
)
def test_bad_input(shelf, options, said):
    run = shelf.rigd("ls", *options)
    assert run.status == 2 and said in run.err


def test_training_gets_the_latest_labels_and_nothing_unfit(shelf):
    good, failed, seen, corrected = (shelf.add() for _ in range(4))
    shelf.add("refused"), shelf.add(outcome=None)

    def chosen(filters=None, **options):
        return open_catalog(str(shelf.root)).for_training(filters or Filters(), **options)

    assert len(chosen().episodes) == 4
    label(shelf, failed, outcome="failure")
    label(shelf, seen, person_in_view=True)
    label(shelf, corrected, task="lift it", paraphrases=["raise it"])
    Store(shelf.root).add_labels(good.stem, Labels(outcome="failure"), by="x", second_review=True)
    selection = chosen()
    assert [each.id for each in selection.episodes] == ids_of(good, corrected)
    assert selection.episodes[1].labels["task"] == "lift it"
    assert selection.episodes[1].labels["paraphrases"] == ["raise it"]
    assert "1 refused" in selection.notes[0] and "1 with a person" in selection.notes[1]
    assert len(chosen(with_people=True).episodes) == 3
    assert [each.id for each in chosen(Filters(outcome=["failure"])).episodes] == [failed.stem]


def test_a_label_settles_the_flag_for_its_lack(shelf):
    path = record(shelf.root, cameras={"top": TINY}, outcome=None, termination="time_limit")
    assert shelf.rigd("ls", "--flag", "outcome", "--json").ids == [path.stem]
    assert "1 with no outcome" in open_catalog(str(shelf.root)).for_training().notes[0]
    label(shelf, path, outcome="success")
    assert shelf.rigd("ls", "--flag", "outcome", "--json").ids == []


def test_the_index_is_only_a_cache(shelf, monkeypatch):
    opened, read_facts = [], building.read_facts
    monkeypatch.setattr(building, "read_facts", lambda *a: opened.append(a) or read_facts(*a))
    first, second = shelf.add(), shelf.add()
    shelf.rigd("ls")
    third = shelf.add()
    first.unlink()
    expected = shelf.rigd("ls", "--json").json
    assert [row["id"] for row in expected] == ids_of(second, third) and len(opened) == 3
    for spoil in (lambda b: b[: len(b) // 2], lambda b: b[:40] + bytes(60) + b[100:]):
        for file in (shelf.root / "index").iterdir():
            file.write_bytes(spoil(file.read_bytes()))
        assert shelf.rigd("ls", "--json").json == expected
    shutil.rmtree(shelf.root / "index")
    (shelf.root / "index").touch()  # So that the store cannot hold it.
    assert shelf.rigd("ls", "--json").json == expected


def test_strays_are_named_and_an_episode_counts_once(shelf):
    good, broken = shelf.add(), shelf.add()
    whole = broken.read_bytes()
    broken.write_bytes(whole[:2000])
    shutil.copy(good, good.with_name(f"{good.stem} copy.h5"))
    shutil.copy(good, good.with_name(f"._{good.name}"))
    shutil.copytree(shelf.root / "episodes", shelf.root / "refused")
    run = shelf.rigd("ls", "--json")
    assert run.ids == [good.stem]
    assert f"{broken} is damaged" in run.err and "copy.h5 was renamed" in run.err
    broken.write_bytes(whole)
    assert shelf.rigd("ls", "--json").ids == ids_of(good, broken)


def test_a_folder_needs_no_extra_and_a_bucket_names_it(shelf):
    path = shelf.add()
    hidden = dict.fromkeys(("boto3", "duckdb", "distributed", "prometheus_client"))
    code = f"import sys; sys.modules.update({hidden}); from rigd.cli.main import main; main()"
    run = subprocess.run(
        [sys.executable, "-c", code, "ls", shelf.root, "--json"], capture_output=True
    )
    assert json.loads(run.stdout)[0]["id"] == path.stem
    with pytest.MonkeyPatch.context() as patch:
        for name in hidden:
            patch.setitem(sys.modules, name, None)
        for command in (["ls", "s3://robots"], ["report", shelf.root], ["metrics"]):
            run = rigd(*command)
            assert run.status == 2 and "pip install '.[fleet]'" in run.err, command


def test_a_long_listing_is_one_json_value(shelf, monkeypatch):
    monkeypatch.setattr("rigd.store.listing.BATCH_ROWS", 2)
    paths = [shelf.add(at=MORNING + timedelta(hours=8 * number)) for number in range(6)]
    assert shelf.rigd("ls", "--json").ids == ids_of(*paths)
    for last in (2, 5, 7):
        assert shelf.rigd("ls", "--json", "--last", last).ids == ids_of(*paths[-last:])


def test_a_time_of_day_needs_its_zone(shelf):
    run = shelf.rigd("ls", "--since", "2026-03-02 14:30")
    assert run.status == 2 and "2026-03-02T14:30:00Z" in run.err


def test_a_user_with_no_name_is_asked_for_one(shelf, monkeypatch):
    path = shelf.add()
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("os.getuid", lambda: 4_000_123)
    run = shelf.rigd("label", path, "--failure")
    assert run.status == 2 and "--by" in run.err


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("meta/info.json", "is a LeRobot dataset"),
        ("provenance/episodes.jsonl", "is an export"),
        ("episode_0.hdf5", "is not a store"),
    ],
)
def test_a_dataset_is_not_taken_for_an_empty_store(tmp_path, file, said):
    Folder(folder := tmp_path / "set").write(file, b"{}")
    for command in (["ls"], ["snapshot"], ["export", tmp_path / "out"]):
        run = rigd(command[0], folder, *command[1:])
        assert run.status == 2 and said in run.err
    assert len(list(folder.iterdir())) == 1
