"""The order of an audit's work: learn each camera from a few episodes, and time the rest with it.

A camera is learned again where it no longer fits, as after a remount or in a merged dataset.
No result depends on the number of workers.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rigd.audit.jobs import Job
from rigd.audit.moved import with_moves
from rigd.audit.results import EpisodeAudit
from rigd.audit.rigs import CameraKey, Learning, Lesson
from rigd.audit.tracked import TrackedEpisode, arms_of, motions_of
from rigd.errors import RigdError, did_you_mean
from rigd.jobs import CRASH, Runner
from rigd.timing.rig.learned import CameraModel

SAMPLE_EPISODES = 4  # They are tracked at a time, until they last ENOUGH_NS or number MOST_SAMPLED.
ENOUGH_NS, MOST_SAMPLED = 40_000_000_000, 12
# A learning that served fewer episodes makes the next one wait longer, by BACK_OFF times. So a
# dataset whose camera stands anew in every episode costs only a few.
WORTHWHILE_EPISODES, BACK_OFF = 8, 4
MOST_CAMERAS = 64  # Each job is sent them all, and a store has new ones with each rig revision.


@dataclass(frozen=True)
class Turn:
    """One episode to judge."""

    job: Job
    rigs: Mapping[CameraKey, Learning]
    tracked: TrackedEpisode | EpisodeAudit | None = None  # An audit, if it proved to be damaged.


@dataclass
class _Camera:
    """When one camera may be learned again."""

    last: CameraModel | None = None
    served: int = WORTHWHILE_EPISODES  # Episodes that the latest learning fitted.
    wait: int = 0
    next_try: int = 0  # A position among the jobs.

    def note(self, learning: Learning, position: int, is_restless: bool) -> None:
        self.last = learning.learned.model or self.last
        self.wait = SAMPLE_EPISODES if self.served >= WORTHWHILE_EPISODES else BACK_OFF * self.wait
        if is_restless or (learning.has_arms and not learning.learned.model):
            self.wait = max(self.wait, BACK_OFF * SAMPLE_EPISODES)
        self.served, self.next_try = 0, position + self.wait


@dataclass
class _Audit:
    jobs: Sequence[Job]
    run: Runner
    rigs: dict[CameraKey, Learning] = field(default_factory=dict)
    cameras: defaultdict[CameraKey, _Camera] = field(default_factory=lambda: defaultdict(_Camera))
    lost: frozenset[CameraKey] = frozenset()  # Those to learn again.
    done: int = 0

    def results(self) -> Iterator[EpisodeAudit]:
        while self.done < len(self.jobs):
            sample = self._sample()
            self._learn([each for each in sample if isinstance(each, TrackedEpisode)])
            jobs = self.jobs[self.done :]
            kept = (None if isinstance(e, TrackedEpisode) and not e.is_whole else e for e in sample)
            turns = [Turn(job, self.rigs, each) for job, each in zip(jobs, kept, strict=False)]
            turns += [Turn(job, self.rigs) for job in jobs[len(sample) :]]
            for audit in self._until_lost(self.run(_judge, turns), len(sample)):
                self.done += 1
                yield audit

    def _sample(self) -> list[TrackedEpisode | EpisodeAudit]:
        sample: list[TrackedEpisode | EpisodeAudit] = []
        for first in range(self.done, self.done + MOST_SAMPLED, SAMPLE_EPISODES):
            sample += self.run(_track, self.jobs[first : first + SAMPLE_EPISODES])
            tracked = [each for each in sample if isinstance(each, TrackedEpisode)]
            spans_ns = [e.opened.recording.stop_ns - e.opened.recording.start_ns for e in tracked]
            if sum(spans_ns) >= ENOUGH_NS or (tracked and not any(e.cameras for e in tracked)):
                break
        if not self.done:
            _check_named_arms(self.jobs[0], tracked)
        return sample

    def _learn(self, sample: Sequence[TrackedEpisode]) -> None:
        named, wanted = self.jobs[0].options.arms, defaultdict(list)
        for episode in sample:
            origin = episode.opened.origin
            for name in episode.cameras:
                key = origin.rig, name
                if name not in origin.learned and (key in self.lost or key not in self.rigs):
                    wanted[key].append(replace(episode, pictures={name: episode.pictures[name]}))
        lessons = [
            Lesson(key[1], own, named, self.cameras[key].last) for key, own in wanted.items()
        ]
        learnings = list(self.run(_learn, lessons))
        is_restless = any(each.is_restless for each in learnings)  # It makes the others lost too.
        for key, learning in zip(wanted, learnings, strict=True):
            kept = [each for each in self.rigs.items() if each[0] != key][-MOST_CAMERAS:]
            self.rigs = dict([*kept, (key, learning)])  # Turns under way keep the old ones.
            self.cameras[key].note(learning, self.done, is_restless)

    def _until_lost(self, audits: Iterable[EpisodeAudit], sampled: int) -> Iterator[EpisodeAudit]:
        """The audits up to a camera that is new, or that is lost in two episodes in a row."""
        held: EpisodeAudit | None = None
        for count, (position, audit) in enumerate(enumerate(audits, self.done)):
            due = {key for key in audit.lost if position >= self.cameras[key].next_try}
            is_new = not audit.lost <= self.rigs.keys()
            self.lost = frozenset(due & held.lost if held else ())
            if self.lost:
                return
            if held:
                yield held
            if is_new and count >= sampled:
                return
            for key in self.rigs.keys() & audit.fitted:
                self.cameras[key].served += 1
            held = audit if due and count >= sampled else None
            if not held:
                yield audit
        if held:
            yield held


def audit_in_order(jobs: Sequence[Job], run: Runner) -> Iterator[EpisodeAudit]:
    return with_moves(_Audit(jobs, run).results())


def crashed(task: Job | Turn | Lesson) -> EpisodeAudit | Learning:
    """The result of a task that killed its worker."""
    if isinstance(task, Lesson):
        return task.failed(CRASH)
    return (task.job if isinstance(task, Turn) else task).unreadable(CRASH)


def _check_named_arms(job: Job, sample: Sequence[TrackedEpisode]) -> None:
    """Raises if `--arm` names an arm that is not there, or a model that fits none that it names."""
    named = job.options.arms
    known = [arms_of(each.opened, motions_of(each.opened.recording), named) for each in sample]
    modelled = {arm for each in known for arm in each.models}
    why_not = {arm: why for each in known for arm, why in each.why_not.items()}
    arms = sorted({*modelled, *why_not})
    for arm, model in named.items() if arms else ():
        if arm is not None and arm not in arms:
            raise RigdError(f"--arm: There is no arm '{arm}'. {did_you_mean(arm, arms)}")
        meant = [each for each in arms if each == arm or (arm is None and each not in named)]
        if model and meant and modelled.isdisjoint(meant):
            raise RigdError(f"--arm: {why_not[meant[0]]}")


# Only the workers load numba, so these import late.


def _track(job: Job) -> TrackedEpisode | EpisodeAudit:
    from rigd.audit.episode import track_episode

    return track_episode(job, is_sample=True)


def _learn(lesson: Lesson) -> Learning:
    from rigd.audit.learning import learn

    return learn(lesson)


def _judge(turn: Turn) -> EpisodeAudit:
    from rigd.audit.episode import audit_episode

    return audit_episode(turn.job, turn.rigs, turn.tracked)
