"""An export says what it left out, and holds nothing that was withdrawn while it ran."""

import json

import pytest

from rigd.errors import RigdError
from rigd.export import jobs
from rigd.export.options import Options
from rigd.export.origin import StoreOrigin
from rigd.export.run import export
from rigd.store.filters import Filters
from rigd.store.opening import open_catalog
from tests.episode.takes import LENIENT, TINY, record
from tests.export.commands import every_byte, ids, label, refusal, run, withdraw
from tests.export.crafted import camera, contents, craft
from tests.export.test_mcap import CALIBRATION
from tests.fleet.stores import Shelf


def offload(store, to):
    """Copies every episode, and deletes it here."""
    to.mkdir(exist_ok=True)
    config = store / "station.toml"
    config.write_text(f'[offload]\nto = "{to}"\nkeep_days = 0\n')
    run("offload", "--init", "--config", config)
    run("offload", "--config", config)


def test_every_episode_is_exported_or_accounted_for(store, out, tmp_path):
    def add(*streams, **meta):
        return craft(store, *streams, duration_s=1, **meta)

    paths = {"deleted": add()}
    offload(store, tmp_path / "nas")
    good = add()
    paths |= {
        "refused": add(saved=False),
        "recalled": add(station="broken"),
        "person_in_view": add(),
        "unlabelled": add(outcome=None),
        "outcome": add(outcome="failure"),
        "damaged": add(),
        "test": add(held_out=True, shift="friday"),
        "unfit": add(lacks=["main_command"]),
        "too_short": add(camera("top", [0.5]), camera("wrist", [0.5])),
    }
    paths["damaged"].write_bytes(b"")
    label(store, paths["person_in_view"], person_in_view=True)
    run("recall", store, "--station", "broken", "--until", "2031-01-01", "--why", "loose")
    printed = run("export", store, out, "--json").json
    assert ids(out) == [good.stem]
    assert printed["left_out"] == {reason: [path.stem] for reason, path in paths.items()}
    told = [note for note in printed["notes"] if note.startswith("Left out: 1 ")]
    assert len(told) == len(paths)
    assert f"They are in {tmp_path / 'nas'}" in " ".join(told)
    assert f"{paths['unfit'].stem}. It has no command stream" in " ".join(told)
    assert "rimming" not in " ".join(told)
    again = " ".join(run("export", store, tmp_path / "again").err.split())
    assert [note for note in told if note not in again] == []
    card = (out / "README.md").read_text()
    assert card.partition("## Left out")[2].count("| 1 |") == len(paths)
    assert str(tmp_path).lower().encode() not in every_byte(out)


def test_what_an_export_holds_is_not_missed_once_it_is_offloaded(store, out, tmp_path):
    craft(store, duration_s=1)
    run("export", store, out, "--format", "mcap")
    offload(store, tmp_path / "nas")
    craft(store, duration_s=1)
    printed = run("export", store, out, "--append", "--json").json
    assert (printed["episodes"], printed["left_out"]) == (2, {})


@pytest.mark.parametrize("format", ["lerobot-v3.0", "mcap"])
def test_an_episode_without_commands_is_left_out_even_if_it_comes_first(store, out, format):
    bare, good = craft(store, duration_s=1, lacks=["main_command"]), craft(store, duration_s=1)
    printed = run("export", store, out, "--format", format, "--json").json
    assert (ids(out), printed["left_out"]) == ([good.stem], {"unfit": [bare.stem]})


def test_when_nothing_remains_the_error_says_why(store, out):
    bare = craft(store, duration_s=1, lacks=["main_command"])
    craft(store, duration_s=1, outcome=None)
    told = refusal("export", store, out)
    assert f"{bare.stem}. It has no command stream" in told
    assert "1 with no outcome" in told
    assert not out.exists()


def interrupted(store, out, event, after, format="lerobot-v3.0", **more):
    """Exports, with `event` after so many jobs. Returns the result, and the IDs written."""
    done, written = [], []

    def each_job(function, work):
        for job in work:
            yield function(job)
            done.append(job)
            if function is jobs.write:
                written.append(job.ref.id)
            if len(done) == after:
                event()

    origin = StoreOrigin(open_catalog(str(store)), Filters(), with_people=False)
    return export(origin, out, Options(format=format), workers=lambda _: each_job, **more), written


EVENTS = {
    "recalled": lambda store, _: withdraw(store, "C-1"),
    "erased": lambda store, _: withdraw(store, "C-1", "--erase"),
    "outcome": lambda store, path: label(store, path, outcome="failure"),
    "person_in_view": lambda store, path: label(store, path, person_in_view=True),
}


@pytest.mark.parametrize(
    ("reason", "after", "format"),
    [
        *((reason, 6, "mcap") for reason in EVENTS),
        ("erased", 1, "lerobot-v2.1"),
        ("erased", 4, "aloha"),
        ("recalled", 5, "rlds"),
        ("recalled", 6, "lerobot-v3.0"),
    ],
)
def test_what_is_withdrawn_while_it_runs_is_not_published(store, tmp_path, reason, after, format):
    first = craft(store, duration_s=1)
    path = craft(store, duration_s=1, consent="C-1", task="withdrawn", calibration=CALIBRATION)
    last = craft(store, duration_s=1, seed=1)
    out, calm = tmp_path / "a/out", tmp_path / "b/out"
    result, written = interrupted(store, out, lambda: EVENTS[reason](store, path), after, format)
    assert ids(out) == [first.stem, last.stem]
    assert result.left_out == {reason: [path.stem]}
    assert written.count(first.stem) == 1
    run("export", store, calm, "--format", format)
    found, expected = contents(out), contents(calm)
    differing = {str(name) for name in found | expected if found.get(name) != expected.get(name)}
    assert differing <= {"README.md", "provenance/card.md", "provenance/export.json"}


def test_a_task_that_is_corrected_while_it_runs_is_exported_as_corrected(store, out):
    path = craft(store, duration_s=1, task="mistyped")
    result, _ = interrupted(store, out, lambda: label(store, path, task="wipe"), 2)
    assert list(result.manifest.totals.tasks) == ["wipe"]
    assert b"mistyped" not in every_byte(out)


def test_what_retention_deletes_after_it_was_written_stays(store, out, tmp_path):
    written, late = craft(store, duration_s=1), craft(store, duration_s=1)
    result, _ = interrupted(store, out, lambda: offload(store, tmp_path / "nas"), 3, "mcap")
    assert (ids(out), result.left_out) == ([written.stem], {"deleted": [late.stem]})


def test_an_addition_stops_if_an_earlier_episode_is_recalled_while_it_runs(store, out):
    path = craft(store, duration_s=1, consent="C-1")
    run("export", store, out)
    before, _ = contents(out), craft(store, duration_s=1)
    with pytest.raises(RigdError, match=f"recalled or refused: {path.stem}"):
        interrupted(store, out, lambda: EVENTS["recalled"](store, path), 2, append=True)
    assert contents(out) == before


def test_what_the_user_writes_into_an_export_while_it_grows_is_kept(store, out):
    def write():
        (out / "norm_stats.json").write_text("mine")
        (out / "README.md").write_text((out / "README.md").read_text().replace("# out", "# Mine"))

    craft(store, duration_s=1)
    run("export", store, out)
    craft(store, duration_s=1)
    result, _ = interrupted(store, out, write, 2, append=True)
    assert (out / "norm_stats.json").read_text() == "mine"
    assert "# Mine" in (out / "README.md").read_text()
    assert "| Episodes | 2 " in (out / "provenance/card.md").read_text()
    assert "provenance/card.md" in result.notes[0]
    assert json.loads((out / "meta/info.json").read_text())["total_episodes"] == 2


def test_flags_loosened_limits_and_their_reason_are_told(tmp_path, out):
    strict = {"gates": LENIENT | {"joint_rate": {"limit": 500}}}
    original = record(tmp_path / "recorded", table=strict, cameras={"top": TINY})
    shelf = Shelf(tmp_path / "store", {"refused": original})
    shelf.add("refused", operator="Zebediah")
    skew = {"limit": 20, "effect": "flag"}
    shelf.configure(gates=LENIENT | {"skew": skew, "max_duration": {"limit": 0.5}})
    why = "rosalind and zebediah checked the camera"
    run("rejudge", "--config", shelf.config, "--apply", "--why", why, "--by", "Rosalind")
    printed = run("export", shelf.root, out, "--json").json
    assert printed["flags"] == {"max_duration": 1, "skew": 1}
    assert "--without-flag skew" in " ".join(printed["notes"])
    what, why = "skew: limit 20 ms instead of 10", "[name] and [name] checked the camera"
    assert {"what": what, "why": why, "episodes": 1} in printed["loosened"]
    assert sum("more leniently" in note for note in printed["notes"]) == 1
    card = (out / "README.md").read_text().replace("\\", "")
    assert "some with loosened limits" in card and what in card and why in card
    assert b"rosalind" not in every_byte(out) and b"zebediah" not in every_byte(out)
