"""Tells which estimator timed each camera and why, and what was learned of the rig."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rigd.audit.results import EpisodeAudit
from rigd.audit.rigs import Learning
from rigd.timing.rig.learned import ArmView, CameraModel

MOST_KEPT = 200  # A store has a learning for each camera and shift.
MOST_TOLD = 3  # For each camera, in words.


@dataclass
class _Use:
    """One learning, and the episodes that were timed with it."""

    learning: Learning
    first_episode: str
    methods: Counter[str] = field(default_factory=Counter)

    def sentences(self) -> Iterator[str]:
        learned, camera = self.learning.learned, f"The {self.learning.camera} camera"
        rigid, free = self.methods["rigid"], self.methods["gaussian-process"]
        ids = self.learning.episodes
        source = f"from {_named(ids)}" if ids else f"at the station before {self.first_episode}"
        if not learned.model:
            slack = f" The joints' slack was judged {source}." if learned.slack else ""
            why = learned.why_no_model or ""
            yield f"{camera} is timed with no rigid model in {_count(free)}. {why}{slack}".strip()
            return
        rest = f" The other estimator timed {free} that it did not fit." if free else ""
        yield f"{camera} is timed by a rigid model in {_count(rigid)}, learned {source}.{rest}"
        yield from _describe(learned.model)


class Estimators:
    def __init__(self) -> None:
        self._uses: list[_Use] = []

    def add(self, audit: EpisodeAudit) -> None:
        for camera, learning in audit.learnings.items():
            said = camera, learning.episodes, learning.learned
            same = (
                use
                for use in reversed(self._uses)
                if (use.learning.camera, use.learning.episodes, use.learning.learned) == said
            )
            if (use := next(same, None)) is None and len(self._uses) < MOST_KEPT:
                self._uses.append(use := _Use(learning, audit.result.id))
            if use and (method := audit.result.cameras[camera].method):
                use.methods[method] += 1

    def paragraphs(self) -> Iterator[str]:
        for camera in dict.fromkeys(use.learning.camera for use in self._uses):
            own = [use for use in self._uses if use.learning.camera == camera]
            yield from dict.fromkeys(" ".join(use.sentences()) for use in own[:MOST_TOLD])
            if len(own) > MOST_TOLD:
                yield f"The {camera} camera was learned again. The JSON report has the rest."

    def json(self) -> list[dict[str, Any]]:
        return [
            {
                "camera": use.learning.camera,
                "learned_from": use.learning.episodes,
                "first_episode": use.first_episode,
                "methods": use.methods,
                "summary": " ".join(use.sentences()),
                **use.learning.learned.model_dump(mode="json"),
            }
            for use in self._uses
        ]


def _describe(model: CameraModel) -> Iterator[str]:
    lens = model.lens
    across_deg = math.degrees(2 * math.atan(lens.size[0] / 2 / lens.focal_px))
    yield (
        f"Its focal length is {_with_error(lens.focal_px, model.focal_error_px)} px in a picture "
        f"{lens.size[0]} wide ({across_deg:.0f}° across), and its readout "
        f"{_with_error(model.readout_ms, model.readout_error_ms)} ms."
    )
    for arm, view in model.arms.items():
        yield _place(arm, view)
        if view.play_rad:
            errors_rad = view.play_error_rad or (0,) * len(view.play_rad)
            plays = (
                _with_error(math.degrees(play), math.degrees(error), 2)
                for play, error in zip(view.play_rad, errors_rad, strict=True)
            )
            yield f"That arm's joints have a play, in degrees to each side, of {_listed(plays)}."


def _place(arm: str, view: ArmView) -> str:
    kinematics = view.model.kinematics
    if view.carrier is None:
        mount = "the base"
    else:
        mount = f"joint {view.carrier + 1}" if kinematics else "the flange"
    make = f" ({kinematics.name})" if kinematics else ""
    x, y, z = (round(1000 * row[3]) for row in view.mount_from_camera[:3])
    errors = view.error_mm, view.error_deg
    within = ", to within {:.1f} mm and {:.2f}°".format(*errors) if None not in errors else ""
    return f"It is at ({x}, {y}, {z}) mm from {mount} of '{arm}'{make}{within}."


def _with_error(value: float, error: float | None, decimals: int = 1) -> str:
    return f"{value:.{decimals}f}" + (f" ±{error:.{decimals}f}" if error else "")


def _count(episodes: int) -> str:
    return f"{episodes} episode{'' if episodes == 1 else 's'}"


def _named(ids: tuple[str, ...]) -> str:
    return f"episode{'' if len(ids) == 1 else 's'} {_listed(ids)}"


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
