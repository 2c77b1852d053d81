"""Small plots as SVG. Their colours are the page's, so they follow its light or dark theme."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rigd.pages.markup import Html, tag

WIDTH, HEIGHT = 480, 220  # In pixels, as are the margins.
LEFT, RIGHT, TOP, BOTTOM = 52, 14, 10, 38
TICKS = 6
PADDING_SHARE = 0.06
MOST_LARGE_DOTS = 80


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    interval: tuple[float, float] | None = None
    tone: str = "first"
    hint: str = ""  # Shown on hovering.


@dataclass(frozen=True)
class Line:
    label: str  # Without one, it is not in the legend.
    points: Sequence[tuple[float, float]]
    tone: str = "first"  # Or second, good, bad, warn, quiet.


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    from_px: float
    to_px: float

    @classmethod
    def around(cls, values: Sequence[float], from_px: float, to_px: float) -> "_Axis":
        low, high = min(values, default=0), max(values, default=0)
        margin = PADDING_SHARE * (high - low) or max(0.5, PADDING_SHARE * abs(high))
        return cls(low - margin, high + margin, from_px, to_px)

    def px(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.from_px + share * (self.to_px - self.from_px), 1)

    def ticks(self, *, whole: bool = False) -> list[float]:
        rough = max((self.high - self.low) / TICKS, 1 if whole else 0)
        decade = 10 ** math.floor(math.log10(rough))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
        return [step * i for i in range(math.ceil(self.low / step), int(self.high // step) + 1)]


def plot(
    caption: str,
    x_label: str,
    y_label: str,
    *,
    dots: Sequence[Dot] = (),
    lines: Sequence[Line] = (),
    band: tuple[float, float] | None = None,
    x_span: Sequence[float] = (),
    y_span: Sequence[float] = (),
    x_text: Callable[[float], str] = "{:g}".format,
) -> Html:
    """A captioned plot. `band` shades the allowed range of y, and the axes cover the spans."""
    dots = [dot for dot in dots if math.isfinite(dot.x + dot.y + sum(dot.interval or ()))]
    paths = [[p for p in line.points if math.isfinite(p[0] + p[1])] for line in lines]
    points = [(d.x, y) for d in dots for y in (d.y, *(d.interval or ()))]
    points += [point for path in paths for point in path]
    xs = [*(point[0] for point in points), *x_span]
    x = _Axis.around(xs, LEFT, WIDTH - RIGHT)
    y = _Axis.around(
        [*(point[1] for point in points), *(band or ()), *y_span], HEIGHT - BOTTOM, TOP
    )
    shapes = [*_frame(x, y, x_label, y_label, x_text, all(value % 1 == 0 for value in xs))]
    if band:
        top_px, height_px = y.px(band[1]), round(y.px(band[0]) - y.px(band[1]), 1)
        width_px = WIDTH - LEFT - RIGHT
        shapes.append(
            tag("rect", x=LEFT, y=top_px, width=width_px, height=height_px, class_="band")
        )
    for line, path in zip(lines, paths, strict=True):
        corners = " ".join(f"{x.px(at)},{y.px(value)}" for at, value in path)
        shapes.append(tag("polyline", points=corners, class_=line.tone))
    shapes += [
        _dot(dot, x, y, radius_px=3 if len(dots) <= MOST_LARGE_DOTS else 1.5) for dot in dots
    ]
    legend = (tag("span", line.label, class_=f"key {line.tone}") for line in lines if line.label)
    picture = tag("svg", *shapes, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=caption)
    return tag("figure", tag("figcaption", caption), picture, tag("div", *legend, class_="legend"))


def _frame(
    x: _Axis, y: _Axis, x_label: str, y_label: str, x_text: Callable[[float], str], whole_x: bool
) -> Iterator[Html]:
    for tick in y.ticks():
        yield tag("line", x1=LEFT, x2=WIDTH - RIGHT, y1=y.px(tick), y2=y.px(tick), class_="grid")
        yield tag("text", f"{tick:,g}", x=LEFT - 6, y=y.px(tick) + 4, text_anchor="end")
    for tick in x.ticks(whole=whole_x):
        yield tag("text", x_text(tick), x=x.px(tick), y=HEIGHT - BOTTOM + 15, text_anchor="middle")
    yield tag("text", x_label, x=(LEFT + WIDTH - RIGHT) / 2, y=HEIGHT - 5, text_anchor="middle")
    upright = f"translate(12 {(TOP + HEIGHT - BOTTOM) / 2}) rotate(-90)"
    yield tag("text", y_label, transform=upright, text_anchor="middle")


def _dot(dot: Dot, x: _Axis, y: _Axis, radius_px: float) -> Html:
    at_px, parts = x.px(dot.x), [tag("title", dot.hint)] if dot.hint else []
    if dot.interval:
        low_px, high_px = map(y.px, dot.interval)
        parts.append(tag("line", x1=at_px, x2=at_px, y1=low_px, y2=high_px))
    return tag("g", *parts, tag("circle", cx=at_px, cy=y.px(dot.y), r=radius_px), class_=dot.tone)
