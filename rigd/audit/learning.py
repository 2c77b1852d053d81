"""Learns one camera from a few episodes, leaving out what would mislead the fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from rigd.audit.moves import MoveWatch, Placement
from rigd.audit.pictures import is_carried, windows_of
from rigd.audit.rigs import Learning, Lesson, is_elsewhere
from rigd.audit.tracked import TrackedEpisode, arms_of, motions_of
from rigd.audit.views import placement_of
from rigd.timing.arms.calibrated import calibrated_start, known_lens
from rigd.timing.arms.models import NOT_KNOWN, KnownArms, Motion
from rigd.timing.estimate import estimate
from rigd.timing.learning.learn import learn_camera
from rigd.timing.results import Skew
from rigd.timing.rig.footage import Footage
from rigd.timing.rig.learned import LearnedCamera
from rigd.timing.window import Window
from rigd_drivers.streams import CameraStream

MOST_NS = 80_000_000_000  # Of footage in all. More costs time, and adds little.
ENOUGH_EPISODES = 3  # With fewer that have a rough skew, those that have none are used too.
UNSTEADY_PART_NS = 6_000_000_000  # Short enough for a drift to be nearly one skew.
UNFOLLOWED = "Its pictures did not follow the joints in the episodes that it was learned from."
RESTLESS = "It stands somewhere else in each episode, so none of them says much of the next."


@dataclass(frozen=True)
class _Timed:
    """One episode's footage of the camera, with what is known of it so far."""

    id: str
    size: tuple[int, int] | None
    footages: list[Footage]
    placement: Placement
    windows: list[Window]
    skew: Skew


def learn(lesson: Lesson) -> Learning:
    """Whatever goes wrong is in the result, and is not raised."""
    try:
        return _learn(lesson)
    except Exception as error:  # The audit goes on without it.
        return lesson.failed(f"{type(error).__name__}: {error}")


def _learn(lesson: Lesson) -> Learning:
    camera, episodes = lesson.camera, lesson.episodes
    timed = [_time(lesson, episode, None) for episode in episodes]
    stills = [each.placement.stills for each in timed]
    if len(timed) > 2 and all(is_elsewhere(*pair) for pair in combinations(stills, 2)):
        ids = tuple(each.id for each in timed)
        nothing = LearnedCamera(why_no_model=RESTLESS)
        return Learning(camera, nothing, ids, stills=stills[-1], is_restless=True)
    chosen = _soundest(timed)
    used = [each for each in episodes if each.id in {own.id for own in chosen}] or [*episodes]
    known = arms_of(used[0].opened, _joined(used), lesson.named)
    wrist_of = _carrier(camera, used[0], known, [each.skew for each in chosen])
    stream, calibration = used[0].pictures[camera].series.stream, used[0].opened.origin.calibration
    assert isinstance(stream, CameraStream)
    if not (footages := _footages(chosen)):
        learned = LearnedCamera(why_no_model=_why_no_arm(known, wrist_of) or UNFOLLOWED)
        return Learning(camera, learned, tuple(each.id for each in used), bool(known.models))
    size = footages[0].size
    lens = known_lens(stream, calibration, size)
    starts = lesson.last, calibrated_start(stream, calibration, known.models, size)
    learned = learn_camera(footages, known.models, wrist_of, [*filter(None, starts)], lens)
    if learned.model:  # It sees smaller steps and knocks than the first look could.
        again = _soundest([_time(lesson, episode, learned) for episode in used])
        if again and _steadiness(again) != _steadiness(chosen):
            better = learn_camera(_footages(again), known.models, wrist_of, [learned.model], lens)
            learned, chosen = (better, again) if better.model else (learned, chosen)
    elif why := _why_no_arm(known, wrist_of):
        learned = learned.model_copy(update={"why_no_model": why})
    ids = tuple(each.id for each in chosen)
    return Learning(camera, learned, ids, bool(known.models), chosen[-1].placement.stills)


def _time(lesson: Lesson, episode: TrackedEpisode, learned: LearnedCamera | None) -> _Timed:
    pictures, opened = episode.pictures[lesson.camera], episode.opened
    share_ns = MOST_NS // len(lesson.episodes)
    frames = [each for each in pictures.frames if each[0] - pictures.frames[0][0] < 2 * share_ns]
    footages = replace(pictures, frames=frames).footages(opened.recording)
    on_wrist = is_carried(lesson.camera, opened.origin, learned)
    carrier = episode.carrier(lesson.camera)
    placement = placement_of(footages, pictures.samples, learned, on_wrist, carrier)
    windows = windows_of(footages, lesson.camera, placement.learned, on_wrist)
    return _Timed(episode.id, pictures.size, footages, placement, windows, estimate(windows))


def _soundest(episodes: Sequence[_Timed]) -> list[_Timed]:
    """Of the longest run in which the camera stayed put, those whose skews are best known."""
    watch, runs = MoveWatch(), [list[_Timed]()]
    for each in episodes:
        has_left = any(
            last.size != each.size or is_elsewhere(last.placement.stills, each.placement.stills)
            for last in runs[-1][-1:]
        )
        if watch.add({"camera": each.placement}) or has_left:
            runs.append([])
        if each.skew.skew_ms is not None or each.skew.change or each.skew.reason == "imprecise":
            runs[-1].append(each)
    run = max(runs, key=len)
    steady = [each for each in run if not each.skew.change]
    numbered = [each for each in steady if each.skew.skew_ms is not None]
    return numbered if len(numbered) >= ENOUGH_EPISODES else steady or run


def _steadiness(episodes: Sequence[_Timed]) -> list[tuple[str, bool]]:
    return [(each.id, not each.skew.change) for each in episodes]


def _footages(episodes: Sequence[_Timed]) -> list[Footage]:
    """Each with its rough skew. An episode whose skew changes is cut into parts."""
    footages, left_ns = [], MOST_NS
    for episode in episodes:
        for footage in episode.footages:
            time_ns = np.array([each for each, _ in footage.frames])
            length_ns = int(np.ptp(time_ns)) + 1
            part_ns = UNSTEADY_PART_NS if episode.skew.change else length_ns
            parts = (time_ns - time_ns.min()) // part_ns
            for part in np.unique(parts):
                rows = np.flatnonzero(parts == part)
                rows = rows[time_ns[rows] - time_ns[rows[0]] < left_ns]
                if not len(rows):
                    continue
                first_ns, last_ns = time_ns[rows[[0, -1]]]
                own = [w for w in episode.windows if first_ns < w.stop_ns and w.start_ns <= last_ns]
                skew = estimate(own) if episode.skew.change else episode.skew
                if not skew.change:
                    frames = [footage.frames[row] for row in rows]
                    footages.append(replace(footage, frames=frames, near_ms=skew.skew_ms))
                    left_ns -= last_ns - first_ns
    return footages


def _joined(episodes: Sequence[TrackedEpisode]) -> list[Motion]:
    """Each stream with its rows from all the episodes, which show its unit better than one's."""
    motions = [motion for each in episodes for motion in motions_of(each.opened.recording)]
    joined: list[Motion] = []
    for stream, _, _ in motions_of(episodes[0].opened.recording):
        own = [m for m in motions if (m[0].name, m[0].names) == (stream.name, stream.names)]
        joined.append((stream, np.hstack([m[1] for m in own]), np.vstack([m[2] for m in own])))
    return joined


def _carrier(
    camera: str, episode: TrackedEpisode, known: KnownArms, skews: Sequence[Skew]
) -> str | None:
    """The arm that is likely to carry the camera: by its table, its name, or what it follows."""
    if (named := episode.carrier(camera)) or not is_carried(camera, episode.opened.origin, None):
        return named
    followed = Counter(arm for skew in skews for arm in skew.followed_arms)
    return max([*known.models, *known.why_not], key=followed.__getitem__, default=None)


def _why_no_arm(known: KnownArms, wrist_of: str | None) -> str | None:
    if wrist_of in known.why_not:
        whys = [known.why_not[wrist_of]]
    else:
        whys = [] if known.models else list(dict.fromkeys(known.why_not.values()))
    advice = ["Name one with --arm."] if any(why.endswith(NOT_KNOWN) for why in whys) else []
    return " ".join(whys + advice) or None
