"""Builds HTML in which a plain string is always text."""

import html
from collections.abc import Iterable, Sequence
from importlib.resources import files

VOID = {"img", "meta"}
# The page runs nothing and fetches nothing, whatever text it holds.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class Html(str):
    """Markup that needs no more escaping."""


def join(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else html.escape(part) for part in parts))


def tag(name: str, /, *children: str, **attributes: object) -> Html:
    """An element. Write `class_` and `aria_label` for `class` and `aria-label`; None omits one."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{pairs}>" if name in VOID else f"<{name}{pairs}>{join(children)}</{name}>")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    head = tag("tr", *(tag("th", heading, scope="col") for heading in headings))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="scroll")


def toned(text: str, tone: str) -> Html:
    """Text in the colour of a tone: good, bad, warn or quiet."""
    return tag("span", text, class_=f"tone {tone}")


def tiles(figures: Iterable[tuple[str, str, str]]) -> Html:
    """A row of large figures, each given as its text, its label and its tone."""
    each = (tag("div", tag("b", text, class_=tone), label) for text, label, tone in figures)
    return tag("div", *each, class_="tiles")


def page(title: str, *body: str) -> Html:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("title", title),
        tag("style", Html((files(__package__) / "style.css").read_text("utf-8"))),
    )
    return Html("<!doctype html>" + tag("html", head, tag("body", tag("main", *body)), lang="en"))
