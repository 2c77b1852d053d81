import json

from rigd.gates.plugin_gates import PluginGates
from rigd.plugins import Plugins
from rigd.store.filing import file_take
from rigd.store.store import Store
from tests.episode.takes import LENIENT, TINY, journal
from tests.fleet.stores import damage, ids_of, rigd, usable
from tests.gates.plugin_files import gate, write

APPLY = ("rejudge", "--json", "--apply", "--why", "500 Hz was a typo", "--by", "ann")


def test_a_wrong_limit_is_undone_in_a_revision(shelf):
    good, wronged = shelf.add(), shelf.add("refused")
    before = wronged.read_bytes()
    (change,) = shelf.rigd("rejudge", "--json").json["changes"]
    assert (change["id"], change["was_saved"], change["saved"]) == (wronged.stem, False, True)
    assert {gate["name"] for gate in change["gates"]} == {"joint_rate"}
    assert "now saved" in shelf.rigd("rejudge").out
    assert "--why" in shelf.rigd("rejudge", "--apply").err and usable(shelf.root) == [good.stem]
    assert shelf.rigd(*APPLY).json["changes"] == [change]
    assert usable(shelf.root) == ids_of(good, wronged) and wronged.read_bytes() == before
    assert shelf.rigd(*APPLY).json["changes"] == []
    (log,) = shelf.root.glob("labels/*/*.jsonl")
    entry = json.loads(log.read_text())
    assert (entry["by"], entry["revision"]["why"]) == ("ann", "500 Hz was a typo")
    assert entry["revision"]["previous"]["gates"][0]["limit"] == 500

    shelf.configure(gates=LENIENT | {"joint_rate": {"limit": 400}})
    shelf.rigd(*APPLY)
    rows = shelf.rigd("ls", "--json").json
    assert [(row["saved"], row["revision"]) for row in rows] == [(False, 1), (False, 2)]


def test_an_incomplete_or_damaged_episode_is_never_admitted(shelf):
    shelf.add("discarded"), shelf.add("refused", termination="interrupted")
    damage(shelf.add("refused"), at=100)
    shelf.configure(gates=LENIENT)
    run = shelf.rigd(*APPLY)
    assert "checksum" in run.err
    assert shelf.rigd("ls", "--saved", "--json").json == []


def test_todays_card_replaces_the_recorded_one(shelf):
    card = {"id": "stack", "version": "1", "sha256": "0"}
    path = shelf.add("refused", card=card, task_gates={"joint_rate": {"limit": 500}})
    assert shelf.rigd(*APPLY).json["changes"] == []
    (shelf.root / "cards").mkdir()
    (shelf.root / "cards" / "a.toml").write_text('id = "stack"\nversion = 2\ninstruction = "Go"')
    shelf.configure(cards="cards")
    shelf.rigd(*APPLY)
    assert usable(shelf.root) == [path.stem]


def test_a_stations_limits_are_not_laid_on_others_unasked(shelf):
    shelf.add("refused", station="other")
    assert shelf.rigd("rejudge", shelf.root, "--json").json["judged"] == 0
    assert shelf.rigd("rejudge", shelf.root, "--json", "--station", "*").json["judged"] == 1


def test_an_export_has_the_revised_verdict(shelf, tmp_path):
    shelf.add(), shelf.add("refused")
    shelf.configure(gates=LENIENT | {"max_duration": {"limit": 0.5}})
    shelf.rigd(*APPLY)
    assert rigd("export", shelf.root, tmp_path / "out", "--json").json["episodes"] == 2
    for line in (tmp_path / "out/provenance/episodes.jsonl").read_text().splitlines():
        assert "max_duration" in json.loads(line)["flags"] and json.loads(line)["revision"] == 1


def test_a_plugins_refusal_lasts_until_it_is_mended_or_dropped(shelf):
    file = write(shelf.root / "mine.py", gate("tidy", "raise KeyError('cup')"))
    with PluginGates(Plugins((file,))) as broken:
        table = {"gates": LENIENT | {"tidy": {"effect": "flag"}}}
        takes = (
            journal(shelf.root, 0.5, {"top": TINY}, table, operator=name) for name in ("ann", "bo")
        )
        first, second = (file_take(Store(shelf.root), take, broken).stem for take in takes)

    without = shelf.rigd(*APPLY)
    assert without.json["changes"] == [] and usable(shelf.root) == []
    assert "'tidy' is not loaded" in without.err and "--drop-gate tidy" in without.err
    shelf.configure(plugins=["gone.py"])
    unloaded = shelf.rigd(*APPLY)
    assert unloaded.json["changes"] == [] and "gone.py did not load" in unloaded.err

    shelf.configure()
    write(file, gate("tidy", "return builder.passed()"))
    shelf.rigd(*APPLY, "--plugin", file, "--operator", "ann")
    assert usable(shelf.root) == [first]
    shelf.rigd(*APPLY, "--drop-gate", "tidy")
    assert usable(shelf.root) == [first, second]
    assert shelf.rigd(*APPLY).json["changes"] == []
    assert "cannot be dropped" in shelf.rigd(*APPLY, "--drop-gate", "skew").err


def test_a_new_gate_judges_old_episodes_and_its_refusal_outlives_it(shelf):
    shelf.add()
    write(shelf.root / "mine.py", gate("tidy", "return builder.at_most(5, 'Tidy up.')", limit=9))
    shelf.configure(plugins=["mine.py"], gates=LENIENT | {"tidy": {"limit": 4}})
    (change,) = shelf.rigd(*APPLY).json["changes"]
    assert not change["saved"] and change["gates"][0]["name"] == "tidy"
    shelf.configure()
    assert shelf.rigd(*APPLY).json["changes"] == [] and usable(shelf.root) == []


def test_nothing_is_admitted_or_restored_while_a_plugin_does_not_load(shelf):
    refused, discarded = shelf.add("refused"), shelf.add("discarded")
    file = write(shelf.root / "mine.py", "import nothing_of_this_name")
    shelf.configure(plugins=["mine.py"])
    restore = "restore", discarded.stem, "--success"
    for path, run in ((refused, shelf.rigd(*APPLY)), (discarded, shelf.rigd(*restore))):
        assert f"{path.stem} stays refused" in run.err and "mine.py did not load" in run.err
    assert usable(shelf.root) == []
    write(file, gate("tidy", "return builder.passed()"))
    shelf.rigd(*restore), shelf.rigd(*APPLY)
    assert usable(shelf.root) == ids_of(refused, discarded)
