"""`rigd.open_store`."""

import gc
from datetime import date, timedelta

import h5py
import pytest

import rigd
from rigd.store.store_reader import MOST_OPEN_FILES
from tests.fleet import stores
from tests.fleet.stores import MORNING, ids_of


@pytest.fixture
def open_files():
    """Counts HDF5's files. No garbage is collected meanwhile, so a cycle would hold one open."""
    gc.collect()
    before = h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_ALL & ~h5py.h5f.OBJ_DATATYPE)
    gc.disable()

    def count():
        objects = h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_ALL & ~h5py.h5f.OBJ_DATATYPE)
        return len({h5py.h5f.get_name(each) for each in objects}) if len(objects) > before else 0

    yield count
    gc.enable()


def ids(episodes):
    return [episode.meta["id"] for episode in episodes]


def test_the_keywords_and_the_defaults_are_those_of_ls(shelf):
    good = shelf.add(variation={"side": "left", "round": "2"})
    failed = shelf.add(outcome="failure", operator="bo")
    refused = shelf.add("refused", at=MORNING + timedelta(days=1))
    store = rigd.open_store(shelf.root)
    for filters, expected in [
        ({}, [good, failed, refused]),
        ({"outcome": "failure"}, [failed]),
        ({"operator": ["bo", "nobody"], "task": None}, [failed]),
        ({"where": {"side": ["left", "top"], "round": 2}}, [good]),
        ({"where": "side=left"}, [good]),
        ({"refused": True}, [refused]),
        ({"saved": True, "last": 1}, [failed]),
        ({"usable": True}, [good]),
        ({"until": date(2026, 3, 2)}, [good, failed]),
        ({"since": MORNING + timedelta(hours=1)}, [refused]),
        ({"id": {good.stem, refused}}, [good, refused]),
        ({"id": []}, []),
        ({"operator": []}, []),
    ]:
        assert ids(store.episodes(**filters)) == store.ids(**filters) == ids_of(*expected), filters


def test_a_mistake_is_an_error_before_the_loop_begins(shelf):
    shelf.add()
    store = rigd.open_store(str(shelf.root))
    for filters, said in [
        ({"outcom": "failure"}, "Did you mean 'outcome'"),
        ({"outcome": "failed"}, "Did you mean 'failure'"),
        ({"saved": "yes"}, "neither true nor false"),
        ({"saved": True, "refused": True}, "contradict"),
        ({"since": MORNING.replace(tzinfo=None)}, "no time zone"),
        ({"id": "nothing"}, "is called 'nothing'"),
    ]:
        with pytest.raises(rigd.RigdError, match=said):
            store.episodes(**filters)
    with pytest.raises(rigd.RigdError, match="no folder"):
        rigd.open_store(shelf.root / "nowhere")


def test_a_loop_holds_one_file_and_none_once_it_is_left(shelf, open_files):
    paths = [shelf.add() for _ in range(3)]
    counts = []
    for episode in rigd.open_store(shelf.root).episodes():
        episode.cameras["top"].frame(0)
        counts.append(open_files())
        if episode.meta["id"] == paths[1].stem:
            break
    assert (counts, open_files()) == ([1, 1], 0)


def test_a_list_of_episodes_can_be_used_and_holds_few_files(shelf, open_files):
    paths = [shelf.add() for _ in range(MOST_OPEN_FILES + 2)]
    with rigd.open_episode(paths[0]) as original:
        picture = original.cameras["top"].frame(3).tolist()
    episodes = list(rigd.open_store(shelf.root).episodes())
    assert (ids(episodes), open_files()) == (ids_of(*paths), 0)
    assert all(episode.cameras["top"].frame(3).tolist() == picture for episode in episodes)
    assert open_files() == MOST_OPEN_FILES
    for episode in episodes:
        episode.close()
    assert open_files() == 0
    cameras = [episode.cameras["top"] for episode in rigd.open_store(shelf.root).episodes(last=2)]
    assert cameras[0].frame(3).tolist() == picture
    assert isinstance(episodes[0], type(original))


def test_a_snapshot_has_its_frozen_labels_and_todays_exclusions(shelf):
    path = shelf.add()
    shelf.rigd("label", path, "--tag", "batch=1")
    frozen = shelf.rigd("snapshot", "--json").json["path"]
    later = shelf.add()
    changes = ("--failure", "--tag", "batch=2", "--paraphrase", "new", "--exclude", "blurred")
    shelf.rigd("label", path, *changes)
    keys = ("outcome", "tags", "paraphrases", "excluded")
    for where, batch, expected in (
        (frozen, 1, ["success", {"batch": "1"}, [], "blurred"]),
        (shelf.root, 2, ["failure", {"batch": "2"}, ["new"], "blurred"]),
    ):
        (episode,) = rigd.open_store(where).episodes(where={"batch": batch})
        with rigd.open_store(where).episode(path.stem[-8:]) as alone:
            assert [episode.meta[key] for key in keys] == expected and alone.meta == episode.meta
    with pytest.raises(rigd.RigdError, match="No episode in the snapshot"):
        rigd.open_store(frozen).episode(later.stem)


def test_a_damaged_or_missing_file_is_not_passed_over_in_silence(shelf):
    good, broken = shelf.add(), shelf.add()
    frozen = shelf.rigd("snapshot", "--json").json["path"]
    broken.write_bytes(b"")
    (shelf.root / "index").rename(shelf.root / ".index")
    with pytest.warns(UserWarning, match=f"{broken.name} is damaged"):
        assert ids(rigd.open_store(shelf.root).episodes()) == [good.stem]
    with pytest.raises(rigd.RigdError, match="is damaged"):
        rigd.open_store(shelf.root).episode(broken.stem)
    with pytest.raises(rigd.RigdError, match="lacks 1 of the snapshot's"):
        rigd.open_store(frozen).episodes()


def test_a_bucket_is_read_in_its_current_state(shelf, bucket):
    paths = [shelf.add(), shelf.add()]
    for path in paths:
        bucket.put(str(path.relative_to(shelf.root)), path.read_bytes())
    assert stores.rigd("label", paths[1].stem, "--failure", "--store", bucket.address).status == 0
    (episode,) = rigd.open_store(bucket.address).episodes(outcome="failure")
    assert (episode.meta["id"], episode.meta["outcome"]) == (paths[1].stem, "failure")
    assert episode.cameras["top"].frame(0).ndim == 3
