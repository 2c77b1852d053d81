"""The audit of one episode: text in and bytes out, so that any process or machine can run it."""

from concurrent.futures import ThreadPoolExecutor

import cv2

from rigd.audit.answers import Answer, damaged, with_damage
from rigd.audit.figures import figures_of
from rigd.audit.jobs import Job
from rigd.audit.results import Audited, CameraResult, EpisodeResult, Figures
from rigd.audit.subjects import open_subject
from rigd.audit.viewing import view, with_viewings
from rigd.errors import RigdError
from rigd.gates.judge import judge
from rigd.timing.results import Skew
from rigd_drivers.datasets import DatasetError


def audit_episode(job_json: str) -> bytes:
    """A packed `Answer`. Whatever is wrong with the episode is in that answer."""
    job = Job.model_validate_json(job_json)
    cv2.setNumThreads(1)
    try:
        return _audit(job).pack()
    except (DatasetError, RigdError) as error:
        return damaged(job, str(error)).pack()
    except Exception as error:  # Files break in more ways than their libraries name.
        return damaged(job, f"It could not be read ({type(error).__name__}: {error}).").pack()


def _audit(job: Job) -> Answer:
    subject = open_subject(job.source, job.options)
    unseen, names = subject.recording, list(subject.films)
    with ThreadPoolExecutor(job.options.threads) as threads:
        seen = threads.map(lambda name: view(unseen, name, subject.films[name]), names)
        viewings = dict(zip(names, seen, strict=True))
    windows = {n: v.windows for n, v in viewings.items() if v.series.stream.kind == "camera"}
    recording = with_viewings(unseen, viewings)
    verdict = judge(recording, subject.rules)
    skews = {finding.stream: finding for finding in verdict.gates if finding.name == "skew"}
    copied = any(f.name == "copied_command" and f.verdict == "fail" for f in verdict.gates)
    lags_ms = [f.value for f in verdict.gates if f.name == "lag" and f.value is not None]
    result = EpisodeResult(
        episode=job.episode,
        id=job.id,
        saved=verdict.saved,
        lag_ms=None if copied else max(lags_ms, default=None),
        cameras={
            name: CameraResult.of(recording.skews.get(name, Skew()), skews[name], unseen.start_ns)
            for name in recording.streams
            if name in skews
        },
        gates=verdict.gates,
        duration_s=(recording.stop_ns - recording.start_ns) / 1e9,
        task=subject.task,
        notes=subject.notes,
        stored=subject.stored,
    )
    if subject.unopened:
        result = with_damage(result, " ".join(subject.unopened.values()), subject.unopened)
    figures = figures_of(recording, viewings) if job.options.illustrate else Figures()
    return Answer(Audited(result=result, figures=figures), windows)
