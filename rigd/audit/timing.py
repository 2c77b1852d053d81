"""Times an episode's cameras with what was learned of them, and tells where that no longer fits."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from rigd.audit.moves import Placement
from rigd.audit.pictures import PictureAnalysis, is_carried, time_pictures
from rigd.audit.rigs import CameraKey, Learning, is_elsewhere
from rigd.audit.tracked import TrackedEpisode
from rigd.audit.views import placement_of
from rigd.timing.rig.learned import LearnedCamera

UNFITTED = "The rigid model does not fit this episode."
ELSEWHERE = "What was learned is not used, since the scene or the picture's size has changed."


@dataclass(frozen=True)
class TimedEpisode:
    analyses: dict[str, PictureAnalysis]  # By stream.
    placements: dict[str, Placement]  # By camera, as are the next two.
    learnings: dict[str, Learning]
    why: dict[str, str]  # Why the rigid model did not time it.
    lost: frozenset[CameraKey]  # Learning them from this episode on may do better.
    fitted: frozenset[CameraKey]


def time_episode(
    episode: TrackedEpisode, rigs: Mapping[CameraKey, Learning], threads: int
) -> TimedEpisode:
    recording, origin = episode.opened.recording, episode.opened.origin
    keys = {name: (origin.rig, name) for name in episode.cameras if name not in origin.learned}
    learnings = {name: rigs[key] for name, key in keys.items() if key in rigs}
    learnings |= {n: Learning(n, origin.learned[n]) for n in episode.cameras if n not in keys}
    learned = {name: each.learned for name, each in learnings.items()}
    on_wrist = {name: is_carried(name, origin, learned.get(name)) for name in episode.pictures}

    def place(name: str) -> Placement:
        own, carrier = episode.pictures[name], episode.carrier(name)
        footages = own.footages(recording)
        return placement_of(footages, own.samples, learned.get(name), on_wrist[name], carrier)

    def has_left(name: str) -> bool:
        model, size = learned[name].model, episode.pictures[name].size
        is_resized = bool(model and size and size != model.lens.size)
        return is_resized or is_elsewhere(learnings[name].stills, placements[name].stills)

    def time(name: str) -> PictureAnalysis:
        used = placements[name].learned if name in placements and name not in unsure else None
        return time_pictures(recording, name, episode.pictures[name], used, on_wrist[name])

    with ThreadPoolExecutor(threads) as pool:
        placements = dict(zip(episode.cameras, pool.map(place, episode.cameras), strict=True))
        left = set(filter(has_left, learnings))
        # It may be another rig, with other play. A rigid model would show that, but slack cannot.
        unsure = left | {n for n, own in learned.items() if left and n in keys and own.slack}
        analyses = dict(zip(episode.pictures, pool.map(time, episode.pictures), strict=True))
    for name in unsure:
        if learned[name].model or learned[name].slack:
            why_not = " ".join(filter(None, (learned[name].why_no_model, ELSEWHERE)))
            learnings[name] = Learning(name, LearnedCamera(why_no_model=why_not))
    why = {
        name: own.learned.why_no_model or UNFITTED
        for name, own in learnings.items()
        if analyses[name].skew.method == "gaussian-process"
    }
    lost = frozenset(
        key
        for name, key in keys.items()
        if left or name not in learnings or (name in why and learnings[name].has_arms)
    )
    return TimedEpisode(analyses, placements, learnings, why, lost, frozenset(keys.values()) - lost)
