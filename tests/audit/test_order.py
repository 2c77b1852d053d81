"""When an audit learns a camera, and from which episodes. The workers here only keep a record."""

from pathlib import Path

import pytest

from rigd.audit import order
from rigd.audit.jobs import AuditOptions, Job
from rigd.audit.opened import AuditInput, Origin
from rigd.audit.results import EpisodeAudit, EpisodeResult
from rigd.audit.rigs import Learning
from rigd.audit.tracked import TrackedEpisode, TrackedPictures
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.timing.rig.learned import CameraModel, LearnedCamera, Lens
from rigd_drivers.series import Series
from rigd_drivers.streams import CameraStream

MODEL = CameraModel(lens=Lens(size=(4, 4), focal_px=1, centre_px=(2, 2)), arms={})
PICTURES = {"top": TrackedPictures(Series(CameraStream(name="top", width=4, height=4), {}))}


class Workers:
    """A dataset with a letter for each episode's camera pose. `!` is damaged, `=` has its model."""

    def __init__(self, monkeypatch, poses, seconds=20, rigs=None):
        self.poses, self.seconds, self.rigs = poses, seconds, rigs or "a" * len(poses)
        self.tracked, self.lessons = [], []
        for name in ("track", "learn", "judge"):
            monkeypatch.setattr(order, f"_{name}", getattr(self, name))
        jobs = [Job(n, str(n), Path(), AuditOptions()) for n in range(len(poses))]
        results = [audit.result for audit in order.audit_in_order(jobs, map)]
        assert [result.episode for result in results] == list(range(len(poses)))
        self.timed_by = "".join(result.task or "!" for result in results)

    def track(self, job):
        self.tracked.append(job.episode)
        if (pose := self.poses[job.episode]) == "!":
            return job.damaged("It is cut short.")
        stored = {"top": LearnedCamera(model=MODEL)} if pose == "=" else {}
        origin = Origin(rig=self.rigs[job.episode], learned=stored)
        recording = Recording(0, self.seconds * 10**9, {}, {}, {})
        return TrackedEpisode(
            job.id, AuditInput(recording, Rules(), {}, pose, origin=origin), PICTURES
        )

    def learn(self, lesson):
        self.lessons.append([int(each.id) for each in lesson.episodes])
        poses = [each.opened.task for each in lesson.episodes]
        return Learning("top", LearnedCamera(model=MODEL), (max(poses, key=poses.count),), True)

    def judge(self, turn):
        episode = turn.tracked or self.track(turn.job)
        if isinstance(episode, EpisodeAudit):
            return episode
        key, pose = (episode.opened.origin.rig, "top"), episode.opened.task
        learned = "=" if pose == "=" else turn.rigs[key].episodes[0] if key in turn.rigs else "?"
        result = EpisodeResult(episode=turn.job.episode, id=episode.id, saved=True, task=learned)
        return EpisodeAudit(result=result, **{"fitted" if learned == pose else "lost": {key}})


def test_one_rig_is_learned_once_and_each_episode_is_read_once(monkeypatch):
    workers = Workers(monkeypatch, "a" * 30)
    assert workers.lessons == [[0, 1, 2, 3]]
    assert workers.tracked == list(range(30))


@pytest.mark.parametrize(
    ("poses", "seconds", "lessons"),
    [
        ("a", 20, [[0]]),
        ("!!!!!aaaaa", 20, [[5, 6, 7]]),
        ("a" * 20, 6, [list(range(8))]),
        ("a" * 20, 1, [list(range(12))]),
        ("!" * 13 + "aa", 20, [[13, 14]]),
        ("======", 20, []),
        ("======aa", 20, [[6, 7]]),
    ],
)
def test_the_first_sound_episodes_without_a_stored_model_are_learned_from(
    monkeypatch, poses, seconds, lessons
):
    workers = Workers(monkeypatch, poses, seconds)
    assert (workers.lessons, workers.timed_by) == (lessons, poses)


@pytest.mark.parametrize("poses", ["aaaaaabbbbbb", "aaaabbbb", "".join(30 * p for p in "abcadefg")])
def test_each_rig_of_a_merged_dataset_is_timed_by_its_own_model(monkeypatch, poses):
    assert Workers(monkeypatch, poses).timed_by == poses


@pytest.mark.parametrize("poses", ["aaaaaxaaaxa", "aaaaaaax"])
def test_one_odd_episode_is_no_reason_to_learn_again(monkeypatch, poses):
    assert len(Workers(monkeypatch, poses).lessons) == 1


def test_a_camera_that_never_stays_is_learned_ever_more_seldom(monkeypatch):
    workers = Workers(monkeypatch, "".join(chr(200 + n) for n in range(2000)))
    assert len(workers.lessons) <= 6
    assert len(workers.tracked) <= 2000 + 2 * 6


def test_stations_that_take_turns_are_learned_apart(monkeypatch):
    workers = Workers(monkeypatch, "abababcabc", rigs="abababcabc")
    assert workers.timed_by == "abababcabc"
    assert workers.lessons == [[0, 2], [1, 3], [6, 9]]
