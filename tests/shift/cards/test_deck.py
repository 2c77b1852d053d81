import shutil
from pathlib import Path

import pytest

from rigd.plugins import Plugins
from rigd.shift.cards.card import fill
from rigd.shift.cards.dealing import deal
from rigd.shift.cards.deck import DeckPolicy, DeckReader
from tests.gates.plugin_files import CLOSES, write

EXAMPLES = Path(__file__).parents[3] / "examples/cards"
CUP = (EXAMPLES / "cup-on-shelf.toml").read_text()


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(EXAMPLES, tmp_path / "cards"))


def read_with(folder, text):
    (folder / "cup-on-shelf.toml").write_bytes(text.encode())
    return DeckReader(folder, Plugins()).read()


def test_the_examples_are_sound():
    deck = DeckReader(EXAMPLES).read()
    assert (list(deck.cards), deck.problems) == (["cup_on_shelf", "fold_towel"], ())
    assert deck.policy.cap_hours == {"pick_place": 40}


def test_the_hash_follows_the_meaning_and_not_the_typing(folder):
    def sha256(text):
        return read_with(folder, text).cards["cup_on_shelf"].sha256

    retyped = CUP.replace('"1"', "1").replace('"red cup"', '" red\xa0cup "').replace("\n", "\r\n")
    assert sha256(f"\ufeff# A comment\r\n{retyped}") == sha256(CUP)
    assert sha256(CUP.replace("lamp", "ne\u0301on")) == sha256(CUP.replace("lamp", "n\xe9on"))
    assert sha256(CUP.replace("limit = 15", "limit = 16")) != sha256(CUP)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("quota =", "qouta =", "Did you mean 'quota'?"),
        ("quota = 120", "quota = true", "takes a number"),
        ('version = "1"', "version = 1.10", "version: Put this in quotes."),
        ('version = "1"', 'version = "1"\nformat_version = 2', "format_version"),
        ("put the {object}", "put the {Object}", "Did you mean 'object'?"),
        ('["lighting"]', '["light"]', "Did you mean 'lighting'?"),
        ('position = "left"', 'position = "Left"', "Did you mean 'left'?"),
        ('["left", "right"]', '["left", "left "]', "listed twice"),
        ('["left", "right"]', "[]", "The list is empty"),
        ('["left", "right"]', '["left", "right"]\nquota = 5', "Move this line above"),
        *(
            ('["left", "right"]', f'["left", "right"]\n{key} = "x"', "Move this line above")
            for key in ("family", "scene", "version", "instruction")
        ),
        ("[0.15, 0.55]", "[96, 264]", "not pixels"),
        ("[0.15, 0.55]", "[0.15]", "each as [x, y]"),
        ('camera = "top"', "", "Add `camera`"),
        ("gates.skew", "gates.reprojection", "to the station file"),
        ("gates.skew", "gates.skwe", "Did you mean 'skew'?"),
        ('"put the {object} on the shelf"', '" "', "may not be empty"),
        ('"cup_on_shelf"', "“cup”", "straight quotes"),
    ],
)
def test_a_mistake_is_named_and_costs_only_its_card(folder, old, new, complaint):
    deck = read_with(folder, CUP.replace(old, new))
    assert list(deck.cards) == ["fold_towel"]
    assert complaint in deck.problems[0]
    assert "cup-on-shelf.toml" in deck.problems[0]


@pytest.mark.parametrize(
    "value", ["1", "nan", "'\\'", "true", "2026-01-01", "[[]]", "{ a = [{}] }"]
)
def test_any_value_anywhere_gives_a_card_that_deals_or_a_sentence(folder, value):
    for line in (line for line in CUP.splitlines() if " = " in line):
        deck = read_with(folder, CUP.replace(line, f"{line.split(' = ')[0]} = {value}"))
        if len(deck.cards) == 2:
            card = next(iter(deck.cards.values()))
            dealt = deal(card, [])
            assert "{" not in fill(dealt.wording, dealt.variation)
            assert card.steps_for(dealt.variation)
        else:
            assert deck.problems[0].endswith((".", "?", "`"))


def test_loose_ends_are_named_and_cost_no_card(folder):
    (folder / "._cup.toml").write_bytes(b"\0\xff")
    (folder / "z.TOML").write_text(CUP)
    (folder / "photos").mkdir()
    (folder / "photos/a.heic").touch()
    steps = (
        "[[reset]]\ntext = 'a'\nphoto = 'photos\\a.heic'\n[[reset]]\ntext = 'b'\nphoto = 'b.png'"
    )
    deck = read_with(folder, CUP.replace("pick_place", "pick-place") + steps)
    assert len(deck.cards) == 2
    complaints = ["Another card has", "Save it as JPEG", "b.png", "Did you mean 'pick-place'?"]
    assert all(text in problem for text, problem in zip(complaints, deck.problems, strict=True))


@pytest.mark.parametrize("table", ["cap_hours", "mixture"])
def test_a_family_that_no_card_has_is_named(folder, table):
    (folder / "deck.toml").write_text(f"{table}.pick_plaec = 40")
    assert "Did you mean 'pick_place'?" in DeckReader(folder).read().problems[0]


def test_the_last_good_reading_outlasts_a_slip_and_an_outage(folder):
    reader, file = DeckReader(folder), folder / "cup-on-shelf.toml"
    good = reader.read()
    file.write_text("id =")
    assert (reader.read().cards, len(reader.read().problems)) == (good.cards, 1)
    away = folder.rename(folder.with_name("away"))
    assert reader.read().cards == good.cards
    assert "Cannot read the task cards" in reader.read().problems[0]
    away.rename(folder)
    file.write_text(CUP.replace("120", "7"))
    assert (reader.read().cards["cup_on_shelf"].quota, reader.read().problems) == (7, ())


def test_only_a_factors_name_in_braces_is_replaced():
    text = "{ object } {a.__class__} {} %s"
    assert fill(text, {"object": r"{object} \1 杯"}) == r"{object} \1 杯 {a.__class__} {} %s"


@pytest.mark.parametrize(("share", "low", "high"), [(0, 0, 0), (0.1, 70, 130), (1, 1000, 1000)])
def test_that_share_of_shifts_is_held_out(share, low, high):
    policy = DeckPolicy(held_out_share=share)
    assert low <= sum(policy.holds_out(f"shift-{n}") for n in range(1000)) <= high


def test_a_deck_that_notepad_has_renamed_is_not_passed_over(folder):
    (folder / "deck.toml").rename(folder / "deck.toml.txt")
    assert "has added .txt" in DeckReader(folder).read().policy_problem


def test_a_card_may_set_the_gate_of_the_stations_plugin_and_of_no_other(folder, tmp_path):
    text = CUP.replace("gates.skew", "gates.gripper_closes")
    assert "There is no gate 'gripper_closes'" in read_with(folder, text).problems[0]
    deck = DeckReader(folder, Plugins((write(tmp_path / "mine.py", CLOSES),))).read()
    assert not deck.problems and "gripper_closes" in deck.cards["cup_on_shelf"].gates
