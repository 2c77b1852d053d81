import math
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd.pages.markup import table, tag
from rigd.pages.plots import HEIGHT, WIDTH, Dot, Line, plot


def test_text_stays_text_in_cells_and_attributes():
    text = "<script>a & 'b' \"c\"</script>"
    cell = ElementTree.fromstring(table(["x"], [[tag("a", text, title=text)]])).find(".//td/a")
    assert (cell.text, cell.get("title"), len(cell)) == (text, text, 0)


def test_dots_stand_where_the_ticks_say():
    figure = ElementTree.fromstring(plot("c", "x", "y", dots=[Dot(0, -20), Dot(3, 40), Dot(1, 20)]))
    labels = {label.text: label for label in figure.iter("text")}
    dot = list(figure.iter("circle"))[2]
    assert dot.get("cx") == labels["1"].get("x")
    assert float(dot.get("cy")) == pytest.approx(float(labels["20"].get("y")), abs=5)


NUMBERS = st.floats(width=32)


@given(st.lists(st.tuples(NUMBERS, NUMBERS), max_size=4))
def test_any_points_stay_inside_the_picture(points):
    figure = plot("c", "x", "y", dots=[Dot(*p) for p in points], lines=[Line("l", points)])
    dots = list(ElementTree.fromstring(figure).iter("circle"))
    assert len(dots) == sum(math.isfinite(x + y) for x, y in points)
    for dot in dots:
        assert 0 < float(dot.get("cx")) < WIDTH and 0 < float(dot.get("cy")) < HEIGHT
