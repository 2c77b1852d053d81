"""A line of surface.txt is a promise that a program which uses the name keeps working.

A released name may go, where users gain and the changelog gives the step. Add a line with care.
"""

from pathlib import Path

from tests.surface.listing import surface


def test_what_is_public_is_just_what_was_promised():
    promised = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
    public = set(surface())
    assert not promised - public, "These may go only where users gain, with a step in CHANGELOG.md."
    assert not public - promised, "If users are meant to rely on these, add them to surface.txt."
