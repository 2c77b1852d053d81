"""The audit of one episode, which any process or machine can run."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import TypeVar

import cv2

from rigd.audit.figures import figures_of
from rigd.audit.inputs import open_input
from rigd.audit.jobs import Job
from rigd.audit.pictures import track_pictures, with_analyses
from rigd.audit.plugins import WorkerPluginsError
from rigd.audit.results import CameraResult, EpisodeAudit, EpisodeResult, Figures, Seen
from rigd.audit.rigs import CameraKey, Learning
from rigd.audit.timing import time_episode
from rigd.audit.tracked import TrackedEpisode
from rigd.errors import RigdError
from rigd.gates.judge import judge
from rigd.gates.plugin_gates import PluginGates
from rigd.gates.verdict import EFFECTS
from rigd.timing.results import Skew
from rigd.timing.window import Window
from rigd_drivers.datasets import DatasetError

Rigs = Mapping[CameraKey, Learning]
R = TypeVar("R")

# The command holds the tracks of the episodes that are learned from. So a long one is cut.
LONG_SAMPLE_FRAMES, CUT_SAMPLE_FRAMES = 9000, 1800


def track_episode(job: Job, is_sample: bool = False) -> TrackedEpisode | EpisodeAudit:
    """Reads an episode and its videos. One that cannot be read gives its result at once."""

    def track() -> TrackedEpisode:
        with open_input(job) as opened, ThreadPoolExecutor(job.threads) as threads:
            series = [opened.recording.streams[name] for name in opened.frames]
            is_long = any(len(each.columns["time_ns"]) > LONG_SAMPLE_FRAMES for each in series)
            most_rows = CUT_SAMPLE_FRAMES if is_sample and is_long else None
            tracked = threads.map(track_pictures, series, opened.frames.values(), repeat(most_rows))
            pictures = dict(zip(opened.frames, tracked, strict=True))
        return TrackedEpisode(job.id, replace(opened, frames={}), pictures, not most_rows)

    return _or_damaged(job, track)


def audit_episode(
    job: Job, rigs: Rigs | None = None, tracked: TrackedEpisode | EpisodeAudit | None = None
) -> EpisodeAudit:
    """Audits one episode. Whatever is wrong with it is in the result, and is not raised."""

    def audit() -> EpisodeAudit:
        gates, episode = job.options.plugins.gates_in_worker(), tracked or track_episode(job)
        if isinstance(episode, EpisodeAudit):
            return episode
        return _audit(job, episode, rigs or {}, gates)

    return _or_damaged(job, audit)


def _or_damaged(job: Job, work: Callable[[], R]) -> R | EpisodeAudit:
    cv2.setNumThreads(1)
    try:
        return work()
    except WorkerPluginsError:
        raise
    except (DatasetError, RigdError) as error:
        return job.damaged(str(error))
    except Exception as error:  # Files break in more ways than their libraries name.
        return job.unreadable(f"{type(error).__name__}: {error}")


def _audit(job: Job, episode: TrackedEpisode, rigs: Rigs, gates: PluginGates) -> EpisodeAudit:
    opened, timed = episode.opened, time_episode(episode, rigs, job.threads)
    bare, analyses = opened.recording, timed.analyses
    recording, notes = with_analyses(bare, analyses), opened.notes
    # A plugin that is not here keeps its stored findings, but one that is broken refuses.
    stored = opened.stored.gates if opened.stored and not gates.problems else None
    if kept := sorted({f"`{each.name}`" for each in stored or () if gates.is_missing(each.name)}):
        notes += (f"No plugin here has {' or '.join(kept)}, so the stored findings stand.",)
    verdict = judge(recording, opened.rules, gates, stored)
    skews = {finding.stream: finding for finding in verdict.gates if finding.name == "skew"}
    copied = any(f.name == "copied_command" and f.verdict == "fail" for f in verdict.gates)
    lags_ms = [f.value for f in verdict.gates if f.name == "lag" and f.value is not None]
    result = EpisodeResult(
        episode=job.episode,
        id=job.id,
        saved=verdict.saved,
        lag_ms=None if copied else max(lags_ms, default=None),
        cameras={
            name: CameraResult.of(
                recording.skews.get(name, Skew()), skews[name], bare.start_ns, timed.why.get(name)
            )
            for name in recording.streams
            if name in skews
        },
        gates=verdict.gates,
        duration_s=(recording.stop_ns - recording.start_ns) / 1e9,
        task=opened.task,
        notes=notes,
        stored=opened.stored,
    )
    if opened.unopened:
        result = result.with_damage(" ".join(opened.unopened.values()), opened.unopened)
    figures = figures_of(recording, analyses) if job.options.with_figures else Figures()
    windows = {
        name: [Window.unpack(window.pack()) for window in each.windows]  # Rounded as when stored.
        for name, each in analyses.items()
        if each.series.stream.kind == "camera"
    }
    origin, effect = opened.origin, partial(opened.rules.effect, "camera_moved")
    effects = {
        name: effect(name) if origin.is_watched else min(effect(name), "flag", key=EFFECTS.index)
        for name in timed.placements
    }
    return EpisodeAudit(
        result=result,
        figures=figures,
        windows=windows,
        learnings=timed.learnings,
        lost=timed.lost,
        fitted=timed.fitted,
        seen=Seen(origin.station, origin.check, timed.placements, effects),
    )
