"""A line of surface.txt is a promise. Add one with care, and never take one away."""

from pathlib import Path

from tests.surface.listing import surface


def test_what_is_public_is_just_what_was_promised():
    promised = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
    public = set(surface())
    assert not promised - public, "These were promised, and must keep working."
    assert not public - promised, "If these are meant to be kept for ever, add them to surface.txt."
