"""Renders an audit's report as one HTML file."""

from collections.abc import Iterator
from itertools import islice

from rigd.audit.report import TONES, AuditReport
from rigd.audit.results import CameraResult, EpisodeAudit, EpisodeResult
from rigd.gates.verdict import Finding
from rigd.pages.markup import Html, join, page, table, tag, tiles, toned
from rigd.pages.plots import Dot, Line, plot

MOST_DETAILS = 150
MOST_ROWS = 5000
JPEG_URL = "data:image/jpeg;base64,"
ROLE_TONES = {"state": "first", "command": "second", "leader": "quiet"}
TILES = {
    "saved": "saved",
    "flagged": "saved with flags",
    "refused": "refused",
    "damaged": "damaged",
}
EFFECTS = {"refuse": ("refuses", "bad"), "flag": ("flags", "warn")}
SKEW_LEGEND = (
    "Skew is a frame's time minus the time at which the joints were in the pose that it shows, so "
    "a positive skew is a late stamp. Bars are 95% intervals, and the green band is the limit."
)


def render(report: AuditReport, name: str) -> Html:
    counts = ((str(report.counts[key]), label, TONES[key]) for key, label in TILES.items())
    detailed = _worst_episodes(report)
    return page(
        f"Audit of {name}",
        tag("h1", f"Audit of {name}"),
        tag("p", report.headline),
        tiles(counts),
        tag("h2", "Conclusions"),
        tag("ul", *(tag("li", _with_code(sentence)) for sentence in report.conclusions())),
        *(tag("p", _with_code(note), class_="quiet") for note in report.notes),
        tag("h2", "How the cameras were timed"),
        *(tag("p", _with_code(paragraph)) for paragraph in report.estimators.paragraphs()),
        tag("h2", "Skew by episode"),
        tag("p", SKEW_LEGEND, class_="quiet"),
        tag("div", *_overview(report), class_="plots"),
        tag("h2", "Episodes"),
        tag("p", "Skew and lag are in milliseconds.", class_="quiet"),
        _table(report, detailed),
        tag("h2", "Details"),
        *(_details(each) for each in report.episodes() if each.result.episode in detailed),
    )


def _worst_episodes(report: AuditReport) -> set[int]:
    order = ("refused", "flagged", "damaged", "saved")
    ranked = sorted((order.index(e.result.status), e.result.episode) for e in report.episodes())
    return {episode for _, episode in ranked[:MOST_DETAILS]}


def _overview(report: AuditReport) -> Iterator[Html]:
    dots: dict[str, list[Dot]] = {name: [] for name in report.cameras}
    lags, episodes = [], []
    for result in (each.result for each in islice(report.episodes(), MOST_ROWS)):
        episodes.append(result.episode)
        for name, camera in result.cameras.items():
            if name in dots and camera.skew_ms is not None and camera.interval_ms:
                low_ms, high_ms = (end or 0 for end in camera.interval_ms)
                hint, tone = f"{result.id}: {camera.skew_ms:+.1f} ms", TONES[camera.verdict]
                dots[name].append(
                    Dot(result.episode, camera.skew_ms, (low_ms, high_ms), tone, hint)
                )
        if result.lag_ms is not None:
            lags.append(Dot(result.episode, result.lag_ms, hint=result.id))
    for name, pooled in report.cameras.items():
        ends = min(episodes), max(episodes)
        label = f"pooled {pooled.skew_ms or 0:+.1f} ms"
        lines = [Line(label, [(x, pooled.skew_ms) for x in ends])] if pooled.skew_ms else []
        yield plot(
            name,
            "episode",
            "skew, ms",
            dots=dots[name],
            lines=lines,
            band=_band(pooled),
            x_span=ends,
        )
    if lags:
        yield plot(
            "Lag of state behind command",
            "episode",
            "lag, ms",
            dots=lags,
            x_span=episodes,
            y_span=[0],
        )


def _table(report: AuditReport, detailed: set[int]) -> Html:
    def row(result: EpisodeResult) -> list[str]:
        (name, _), *rest = report.cells(result)
        link = tag("a", name, href=f"#e{result.episode}") if result.episode in detailed else name
        return [link, *(toned(text, tone) if tone else text for text, tone in rest)]

    rows = (row(each.result) for each in islice(report.episodes(), MOST_ROWS))
    left_out = report.counts.total() - MOST_ROWS
    more = [tag("p", f"{left_out} more episodes are in the JSON report.")] if left_out > 0 else []
    return join([table(report.headings(), rows), *more])


def _details(audit: EpisodeAudit) -> Html:
    result, verdict = audit.result, audit.result.status
    length = f"{result.duration_s:.1f} s" if result.duration_s else ""
    about = tag("span", " · ".join(filter(None, (length, result.task))), class_="quiet")
    stored = result.stored.refusals if result.stored else []
    pictures = (
        tag("figure", tag("figcaption", name), tag("img", src=JPEG_URL + jpeg, alt="One frame"))
        for name, jpeg in audit.figures.pictures.items()
    )
    gates = table(("gate", "stream", "verdict", "value", "limit", ""), map(_gate_row, result.gates))
    return tag(
        "details",
        tag(
            "summary", tag("b", f"Episode {result.id} "), toned(verdict, TONES[verdict]), " ", about
        ),
        tag(
            "ul",
            *(
                tag("li", toned(*EFFECTS[f.effect]), " ", _with_code(f.message))
                for f in result.complaints
            ),
            *(
                tag("li", toned("refused when recorded", "quiet"), " ", _with_code(f.message))
                for f in stored
            ),
            *(
                tag("li", toned(f"{name} is timed with no model", "quiet"), " ", _with_code(why))
                for name, camera in result.cameras.items()
                if (why := camera.why_no_model)
            ),
            id=f"e{result.episode}",  # A link to something inside opens the box.
        ),
        tag("div", *pictures, class_="pictures"),
        tag("div", *_plots(audit), class_="plots"),
        tag("details", tag("summary", f"All {len(result.gates)} findings"), gates),
    )


def _plots(audit: EpisodeAudit) -> Iterator[Html]:
    span = 0, audit.result.duration_s or 0
    for name, points in audit.figures.skews.items():
        if dots := [Dot(*point) for point in points]:
            band = _band(audit.result.cameras[name])
            yield plot(f"Skew of {name}", "time, s", "skew, ms", dots=dots, band=band, x_span=span)
    for arm, trace in audit.figures.traces.items():
        lines = [Line(role, points, ROLE_TONES[role]) for role, points in trace.roles.items()]
        yield plot(f"{arm}: {trace.joint}", "time, s", "position", lines=lines, x_span=span)


def _gate_row(finding: Finding) -> list[str]:
    value, limit = (
        "" if number is None else f"{number:.5g}\N{NO-BREAK SPACE}{finding.unit or ''}"
        for number in (finding.value, finding.limit)
    )
    tone = "quiet" if (finding.verdict, finding.effect) == ("unknown", "none") else None
    verdict = toned(finding.verdict, tone or TONES[finding.verdict])
    # A complaint's message already stands above the table.
    why = tag("div", finding.message, class_="quiet wide") if finding.effect == "none" else ""
    return [finding.name, finding.stream or "", verdict, value, limit, why]


def _band(camera: CameraResult) -> tuple[float, float] | None:
    return (-camera.limit_ms, camera.limit_ms) if camera.limit_ms else None


def _with_code(sentence: str) -> Html:
    parts = sentence.split("`")
    return join(tag("code", part) if index % 2 else part for index, part in enumerate(parts))
