"""Cards in the state machine on simulated time, with the real log and labels behind them."""

import shutil

import pytest

from rigd.daemon.supervisor import orders_of
from rigd.episode.durable import append_line, write_whole
from rigd.episode.evidence import rules_of
from rigd.episode.meta import Labels, Meta
from rigd.errors import RigdError
from rigd.gates.verdict import Verdict
from rigd.shift.cards.deck import DeckReader
from rigd.shift.cards.tally import Judged, TallyReader, log_of
from rigd.shift.status import status_of
from rigd.store.log import Entry, Rejudgement
from rigd.store.store import Store
from tests.shift.bench import Bench
from tests.shift.cards.test_deck import CUP, EXAMPLES


class CardBench(Bench):
    def __init__(self, root):
        self.store, self.folder = Store(root), root / "cards"
        shutil.copytree(EXAMPLES, self.folder)
        super().__init__()
        self.edit("deck.toml", "")  # No shift is held out by chance.
        self.begin_shift()

    def restart(self):
        self.readers = DeckReader(self.folder), TallyReader(self.store)
        super().restart(cards=str(self.folder))

    def wait(self, seconds):
        super().wait(seconds)
        while self.written.notes:
            append_line(log_of(self.store), self.written.notes.pop(0).model_dump_json())
        self.machine.tasks.receive(*(reader.read() for reader in self.readers))
        return super().wait(0.25)

    def edit(self, name, text):
        (self.folder / name).write_text(text)
        self.wait(0)

    def record(self, outcome="success", termination="operator", wait_s=2, **start):
        take_id = self.machine.start(**start)
        self.wait(1)
        self.machine.stop(termination, outcome)
        if wait_s:
            self.wait(wait_s)
        return Meta.model_validate(self.written.takes[take_id])

    def label(self, meta, outcome, **keys):
        self.store.add_labels(meta.id, Labels(outcome=outcome), by="lead", **keys)
        self.wait(0)

    @property
    def card(self):
        return status_of(self.machine)["card"]

    @property
    def warnings(self):
        return " ".join(status_of(self.machine)["warnings"])


@pytest.fixture
def bench(tmp_path):
    return CardBench(tmp_path)


def test_the_episode_holds_what_the_operator_was_shown(bench):
    shown, meta = bench.card, bench.record()
    assert meta.task == shown["instruction"] == f"put the {meta.variation['object']} on the shelf"
    assert meta.variation == shown["variation"]
    assert meta.scene == f"kitchen, {meta.variation['lighting']}"
    assert (meta.card.id, meta.card.family, meta.card.version) == (
        "cup_on_shelf",
        "pick_place",
        "1",
    )
    assert meta.card.sha256 == DeckReader(EXAMPLES).read().cards["cup_on_shelf"].sha256
    _, placing = shown["reset_steps"]
    assert meta.variation["position"] in placing["text"]
    assert (placing["camera"], placing["zones"][0]["name"]) == ("top", "start")


def test_the_cards_limits_hold_live_and_in_the_episode(bench):
    take_id = bench.machine.start()
    assert orders_of(bench.machine).task_gates["skew"].limit == 15
    assert status_of(bench.machine)["cameras"]["top"]["limit_ms"] == 15
    bench.wait(46)
    meta = Meta.model_validate(bench.written.takes[take_id])
    assert (meta.termination, meta.stop_ns - meta.start_ns) == ("time_limit", 45 * 10**9)
    assert rules_of(meta).limit("skew") == 15


def test_only_a_saved_success_counts_and_all_else_is_dealt_again(bench):
    first = bench.card
    bench.record("failure")
    bench.record(None)
    bench.saves = False
    bench.record(None, "discarded")
    bench.record("success")
    assert bench.card == first
    bench.saves = True
    bench.record("success")
    assert (bench.card["done"], bench.card["target"]) == (1, 120)
    assert bench.card["variation"] != first["variation"]


def test_the_next_deal_does_not_wait_for_the_verdict_but_the_count_does(bench):
    first = bench.card
    bench.record(wait_s=0)
    assert bench.card["variation"] != first["variation"]
    assert bench.card["done"] == 0
    bench.saves = False
    bench.wait(2)
    assert bench.card == first


def test_a_verdict_does_not_change_the_take_in_progress(bench):
    bench.record(wait_s=0)
    bench.saves, shown = False, bench.card
    bench.machine.start()
    bench.wait(3)
    assert bench.card == shown


def test_labels_change_the_count_and_only_a_recent_one_changes_the_deal(bench):
    takes = [bench.record() for _ in range(4)]
    shown = bench.card
    bench.label(takes[0], "failure", second_review=True)
    assert bench.card == shown
    bench.label(takes[0], "failure")
    assert bench.card == shown | {"done": 3}
    bench.label(takes[0], "success")
    bench.label(takes[-1], "failure")
    assert bench.card["variation"] == takes[-1].variation


def test_a_refused_success_counts_once_it_is_rejudged(bench):
    bench.saves = False
    meta = bench.record()
    verdicts = {
        "verdict": Verdict(saved=True, gates=()),
        "previous": Verdict(saved=False, gates=()),
    }
    revision = Rejudgement(why="A wider limit.", limits={}, **verdicts)
    entry = Entry(episode=meta.id, at=meta.started_at, by="lead", labels={}, revision=revision)
    bench.store.append([entry])
    bench.wait(0)
    assert bench.card["done"] == 1


def test_a_restart_keeps_the_card_the_count_and_the_deal(bench):
    bench.edit("second.toml", CUP.replace("cup_on_shelf", "second"))
    bench.machine.choose_card("second")
    bench.label([bench.record() for _ in range(3)][-1], "failure")
    before = bench.card
    with log_of(bench.store).open("a") as log:
        log.write('{"event": "stopp')
    bench.restart()
    assert bench.card == before
    bench.record()
    bench.restart()
    assert (bench.card["id"], bench.card["done"]) == ("second", 3)


@pytest.mark.parametrize("saved", [True, False])
def test_a_crash_before_the_verdict_is_noted_loses_no_count(bench, saved):
    meta = bench.record(wait_s=0)
    write_whole(bench.store.path_of(meta.id, saved=saved), b"")
    bench.restart()
    assert bench.card["done"] == saved


def test_a_recovered_take_is_noted(bench):
    meta = bench.record(wait_s=0)
    bench.restart()
    bench.machine.recover([meta.id])
    bench.wait(1)
    assert Judged(episode=meta.id, saved=True).model_dump_json() in log_of(bench.store).read_text()
    assert bench.card["done"] == 1


def test_a_typed_task_sets_the_cards_aside_until_the_next_shift(bench):
    bench.record(task="wipe the table")
    bench.restart()
    meta = bench.record()
    assert (meta.task, meta.card, meta.task_gates, bench.card) == ("wipe the table", None, {}, None)
    bench.begin_shift()
    assert (bench.card["id"], bench.card["done"]) == ("cup_on_shelf", 0)


def test_a_card_can_be_chosen_again_after_a_typed_task(bench):
    bench.record(task="wipe the table")
    assert status_of(bench.machine)["cards"] == ["cup_on_shelf", "fold_towel"]
    bench.machine.choose_card("fold_towel")
    bench.wait(0)
    bench.restart()
    assert bench.record().card.id == "fold_towel"


def test_with_no_cards_a_typed_task_outlasts_a_restart_but_not_the_shift():
    bench = Bench()
    bench.begin_shift()
    bench.machine.set_task("wipe the table")
    bench.machine.hand_over("op2", None)
    bench.restart()
    assert bench.written.takes[bench.machine.start()]["task"] == "wipe the table"
    bench.machine.stop("operator", "success")
    bench.begin_shift()
    assert status_of(bench.machine)["task"] == ""
    bench.restart()
    assert bench.written.takes[bench.machine.start()]["task"] == ""


def test_a_met_quota_moves_on_unless_the_card_was_chosen(bench):
    bench.edit("cup-on-shelf.toml", CUP.replace("120", "1"))
    bench.record()
    assert bench.card["id"] == "fold_towel"
    bench.machine.choose_card("cup_on_shelf")
    assert "met its quota of 1" in bench.warnings


def test_a_family_past_its_cap_is_warned_of(bench):
    bench.edit("deck.toml", "cap_hours.pick_place = 0.0005")  # 1.8 s
    bench.record()
    assert bench.warnings == ""
    bench.record()
    assert "past its cap of 0.0005" in bench.warnings


def test_a_held_out_shift_marks_every_take(bench):
    bench.edit("deck.toml", "held_out_share = 1")
    bench.begin_shift()
    bench.edit("deck.toml", "")
    bench.restart()
    assert [bench.record().held_out, bench.record(task="typed").held_out] == [True, True]
    bench.begin_shift()
    assert not bench.record().held_out


def test_a_card_that_is_gone_is_not_replaced_silently(bench):
    with pytest.raises(RigdError, match="Did you mean 'fold_towel'"):
        bench.machine.choose_card("Fold towel")
    bench.machine.choose_card("fold_towel")
    (bench.folder / "fold-towel.toml").unlink()
    bench.wait(0)
    assert "'fold_towel' is gone" in bench.warnings
    with pytest.raises(RigdError, match="no task card 'fold_towel'"):
        bench.machine.start()


def test_zones_on_a_camera_that_the_station_lacks_are_warned_of(bench):
    bench.edit("cup-on-shelf.toml", CUP.replace('"top"', '"tpo"'))
    assert "Did you mean 'top'?" in bench.warnings


def test_a_station_without_cards_says_how_to_get_them():
    with pytest.raises(RigdError, match="cards = "):
        Bench().machine.choose_card("any")


@pytest.mark.parametrize(
    "text", ["held_out_share = 0,1", "[cap_hours]\nheld_out_share = 0.5", "held_out = 1", None]
)
def test_no_shift_starts_while_the_held_out_share_is_unknown(tmp_path, text):
    bench = CardBench(tmp_path)
    bench.edit("deck.toml", text) if text else bench.folder.rename(tmp_path / "away")
    bench.restart()
    first = bench.machine.shifts.open_shift()
    with pytest.raises(RigdError, match=r"held-out share is known.*cards"):
        bench.begin_shift()
    assert bench.machine.shifts.open_shift() == first
    bench.folder.mkdir(exist_ok=True)
    bench.edit("deck.toml", "held_out_share = 1")
    bench.begin_shift()
    assert bench.machine.shifts.open_shift().held_out
