"""What must not reach an export, or stay in one that is added to."""

import json

import pytest

from rigd.console.review.review_store import ReviewStore
from rigd.episode.ids import day_of
from rigd.episode.meta import Labels
from rigd.episode.reader import problem_with
from rigd.errors import RigdError
from rigd.shift.cards.tally import TallyReader
from rigd.store.reading import open_episode
from rigd.store.store import Store
from tests.fleet.stores import rigd


def export(shelf, *options):
    return rigd("export", shelf.root, shelf.root.parent / "out", "--format", "mcap", *options)


@pytest.mark.parametrize(
    "criteria", [("--consent", "c-1", "--erase"), ("--station", "a", "--since", "2026-03-02")]
)
def test_an_addition_notices_the_recall_of_a_deleted_episode(shelf, criteria):
    path, _ = shelf.add(consent="c-1", station="a"), shelf.add(station="b")
    assert export(shelf).status == 0
    path.unlink()
    assert export(shelf, "--append").status == 0
    shelf.rigd("recall", *criteria, "--yes")
    run = export(shelf, "--append")
    assert run.status == 2 and f"recalled or refused: {path.stem}." in run.err


def test_an_addition_notices_a_person(shelf):
    path, _ = shelf.add(), shelf.add()
    export(shelf)
    shelf.rigd("label", path.stem, "--person")
    path.unlink()
    run = export(shelf, "--append")
    assert run.status == 2 and f"a person in view: {path.stem}." in run.err
    assert export(shelf, "--append", "--with-people").status == 0


def test_a_later_releases_label_stops_exports_but_not_the_station(shelf):
    path, other = shelf.add(), shelf.add()
    store, library = Store(shelf.root), ReviewStore(Store(shelf.root))
    store.add_labels(path.stem, Labels(person_in_view=True), by="lead")
    (log,) = (store.labels / day_of(path.stem)).iterdir()
    log.write_text(json.dumps(json.loads(log.read_text()) | {"format_version": 3}) + "\n")
    rows, problems = map(library.listing({}, 9).get, ("episodes", "unreadable"))
    assert len(rows) == 2 and path.stem in problems[0] and library.details(other.stem)
    for run in (export(shelf), shelf.rigd("snapshot"), shelf.rigd("show", path.stem)):
        assert run.status == 2 and "Upgrade rigd" in run.err
    with pytest.raises(RigdError, match="Upgrade rigd"):
        library.details(path.stem)
    assert problem_with(path) is None
    store.add_labels(path.stem, Labels(outcome="failure"), by="daemon")
    TallyReader(store).read()


@pytest.mark.parametrize("folder", ["recalls", "labels"])
def test_a_folder_that_cannot_be_read_is_not_taken_for_an_empty_one(shelf, folder):
    path = shelf.add()
    (shelf.root / folder).symlink_to(folder)  # Not even root can list this.
    with pytest.raises(OSError, match=folder), open_episode(path) as episode:
        assert episode.recalled
