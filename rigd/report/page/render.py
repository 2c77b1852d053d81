"""Renders the page: what to act on first, the headline figures, and then each section."""

from importlib.resources import files

from rigd.pages.markup import Html, page, tag, tiles
from rigd.report.model import FIRST_ACTIONS, Report, Row, counted
from rigd.report.page import episode_sections, station_sections
from rigd.report.page.parts import MOST_ROWS, fold, note, sentence
from rigd.report.page.skew_section import skew_section
from rigd.report.sections.yields import MOST_REFUSED_SHARE

SECTIONS = {
    "fleet": ("The fleet", station_sections.fleet_section),
    "yield": ("Yield", station_sections.yield_section),
    "rigs": ("Rigs", station_sections.rigs_section),
    "skew": ("Skew", skew_section),
    "work": ("Work", episode_sections.work_section),
    "corpus": ("The corpus", episode_sections.corpus_section),
    "wording": ("Wording", episode_sections.wording_section),
}


def render(report: Report) -> str:
    totals, tables = report.totals, report.tables
    parts = [
        tag("style", Html((files(__package__) / "style.css").read_text("utf-8"))),
        tag("h1", "The morning report"),
        tag("p", f"{report.at:%A %d %B %Y, %H:%M} UTC. {_scope(report)}", class_="quiet"),
        _actions(report.actions) if report.actions or totals["episodes"] else "",
    ]
    if totals["episodes"]:
        parts.append(_tiles(totals))
        links = (tag("a", title, href=f"#{name}") for name, (title, _) in SECTIONS.items())
        parts.append(tag("nav", *links))
        parts += [
            tag("section", tag("h2", title), *content(tables, totals["last_day"]), id=name)
            for name, (title, content) in SECTIONS.items()
        ]
    return page(f"rigd report, {report.at:%Y-%m-%d}", *parts)


def _scope(report: Report) -> str:
    totals = report.totals
    if not totals["episodes"]:
        return f"No episode was selected in {report.source}."
    return (
        f"{counted(totals['episodes'], 'episode')} from {counted(totals['stations'], 'station')}, "
        f"{totals['first_day']} to {totals['last_day']}, in {report.source}."
    )


def _actions(actions: list[Row]) -> Html:
    def item(action: Row) -> Html:
        problem = tag("a", sentence(action["problem"]), href=f"#{action['section']}")
        return tag("li", problem, note(action["fix"]))

    if not actions:
        return tag("p", "Nothing needs attention.", class_="clear good")
    first, rest = actions[:FIRST_ACTIONS], actions[FIRST_ACTIONS:]
    more = fold(f"{len(rest):,} more", tag("ul", *map(item, rest[:MOST_ROWS]))) if rest else ""
    return tag("div", tag("ol", *map(item, first)), more, class_="actions")


def _tiles(totals: Row) -> Html:
    latest = totals["last_24_hours"]
    refused = latest["refused_share"] or 0
    return tiles(
        [
            (f"{latest['usable']:,}", "usable on the last day", ""),
            (f"{latest['usable_per_hour'] or 0:.0f}", "usable an hour of work", ""),
            (
                f"{refused:.1%}",
                "refused on the last day",
                "bad" if refused > MOST_REFUSED_SHARE else "",
            ),
            (f"{totals['usable']:,}", "usable in all", ""),
            (f"{totals['usable_hours']:,.1f}", "usable hours in all", ""),
        ]
    )
