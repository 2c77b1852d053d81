"""The audit of one episode, which any process or machine can run."""

from concurrent.futures import ThreadPoolExecutor

import cv2

from rigd.audit.figures import figures_of
from rigd.audit.inputs import AuditInput, open_input
from rigd.audit.jobs import Job
from rigd.audit.pictures import analyse_pictures, with_analyses
from rigd.audit.plugins import WorkerPluginsError
from rigd.audit.results import CameraResult, EpisodeAudit, EpisodeResult, Figures
from rigd.errors import RigdError
from rigd.gates.judge import judge
from rigd.gates.plugin_gates import PluginGates
from rigd.timing.results import Skew
from rigd.timing.window import Window
from rigd_drivers.datasets import DatasetError


def audit_episode(job: Job) -> EpisodeAudit:
    """Audits one episode. Whatever is wrong with it is in the result, and is not raised."""
    cv2.setNumThreads(1)
    try:
        gates = job.options.plugins.gates_in_worker()
        with open_input(job) as opened:
            return _audit(job, opened, gates)
    except WorkerPluginsError:
        raise
    except (DatasetError, RigdError) as error:
        return job.damaged(str(error))
    except Exception as error:  # Files break in more ways than their libraries name.
        return job.unreadable(f"{type(error).__name__}: {error}")


def _audit(job: Job, opened: AuditInput, gates: PluginGates) -> EpisodeAudit:
    bare, frames = opened.recording, opened.frames
    with ThreadPoolExecutor(job.threads) as threads:
        analysed = threads.map(lambda name: analyse_pictures(bare, name, frames[name]), frames)
        analyses = dict(zip(frames, analysed, strict=True))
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
            name: CameraResult.of(recording.skews.get(name, Skew()), skews[name], bare.start_ns)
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
    return EpisodeAudit(result=result, figures=figures, windows=windows)
