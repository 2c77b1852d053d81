"""Learns one camera's slack from its footage."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rigd.timing.learning.slack.belief import (
    ALL_KINDS,
    Kinds,
    belief_at,
    broad_scales,
    prior_precision,
)
from rigd.timing.learning.slack.problem import SHAPE, Problem
from rigd.timing.learning.slack.samples import Sample, Survey, scenes_of, survey
from rigd.timing.learning.slack.start import best_start, with_best_noise
from rigd.timing.rig.footage import Footage, of_first_rig
from rigd.timing.slack import FRICTION, Slack
from rigd.timing.smoothing import Floats

# More windows cost time, and soon tell no more than the models of slack can be trusted for.
ENOUGH_WINDOWS, MAX_TRIED_WINDOWS, MAX_SAMPLES = 64, 160, 48
WINDOWS_A_FOOTAGE = 20  # Or more, if there are few footages.
STEPS = 3  # In each of three rounds.
STEP_LENGTHS = (0.5, 1.0, 2.0, 3.0)  # The curvature is too high, as it takes each path for known.
MAX_SHAPE_STEP = 0.5  # Of a logarithm. The slopes say little about a shape that is further off.
CLEARING_ADVANTAGE_NATS = -0.09  # For each row. On a leader's pictures, slack reaches -0.05.
FRICTION_DOUBT = 1.6  # Friction rests on speeds, whose noise makes it seem surer than it is.


def learn_slack(footages: Sequence[Footage], on_wrist: bool = False) -> Slack | None:
    """The slack that the footages share. None if too little of them follows a follower's joints."""
    footages = of_first_rig(footages)
    surveys = _first_surveys(footages)
    if not surveys:
        return None
    problem, vector = _problem(footages, surveys, None)
    problem = with_best_noise(problem, vector)
    rough = problem.slack(_refined(problem, best_start(problem, vector), ALL_KINDS))
    surveys = [
        again
        for first in surveys
        if (again := survey(first.scenes, rough)) and (on_wrist or _shows_a_follower(first, again))
    ]
    if not surveys:
        return None
    problem, vector = _problem(footages, surveys, rough)
    problem = with_best_noise(problem, vector)
    vector = _refined(problem, vector, ALL_KINDS)
    kinds = belief_at(problem, vector).earned()
    for places in problem.sizes.values():
        vector[places] *= np.array(kinds)[:, None]
    vector = _refined(problem, vector, kinds)
    deviation_ms = belief_at(problem, vector).deviation_ms(vector)
    doubt = FRICTION_DOUBT if kinds[FRICTION] else 1.0
    return problem.slack(vector, 1.96 * doubt * deviation_ms)


def _first_surveys(footages: Sequence[Footage]) -> list[Survey]:
    """Enough of the footages, timed with nothing learned."""
    surveys: list[Survey] = []
    tried = 0
    for footage in footages:
        most = max(WINDOWS_A_FOOTAGE, ENOUGH_WINDOWS // len(footages))
        scenes = list(islice(scenes_of(footage), most))
        surveys += filter(None, [survey(scenes, None)])
        tried += len(scenes)
        found = sum(len(own.scenes) for own in surveys if own.is_steady)
        if found >= ENOUGH_WINDOWS or tried >= MAX_TRIED_WINDOWS:
            break
    return surveys


def _shows_a_follower(first: Survey, with_slack: Survey) -> bool:
    """Whether no leader can explain a picture.

    A command passes for links that swing. But flex also undoes a servo's smoothing, and so makes
    a follower pass for its leader. So slack clears a doubt only if it beats the command well.
    """
    is_cleared = with_slack.command_advantage < CLEARING_ADVANTAGE_NATS
    return not with_slack.may_be_a_leaders and (is_cleared or not first.may_be_a_leaders)


def _problem(
    footages: Sequence[Footage], surveys: Sequence[Survey], slack: Slack | None
) -> tuple[Problem, Floats]:
    """The problem of the surveys whose skew was steady, or else of all, and its vector so far."""
    surveys = [own for own in surveys if own.is_steady] or surveys
    samples = [(index, sample) for index, own in enumerate(surveys) for sample in own.samples]
    kept = np.linspace(0, len(samples) - 1, min(len(samples), MAX_SAMPLES)).round().astype(int)
    samples = [samples[index] for index in kept]
    fingers = {sample.arm.stream: _fingers(footages, sample) for _, sample in samples}
    problem = Problem(samples, fingers, {}, len(surveys), footages[0].size[1])
    return problem, problem.vector(slack, [own.skew_ms for own in surveys])


def _fingers(footages: Sequence[Footage], sample: Sample) -> NDArray[np.bool_]:
    streams = (stream for footage in footages for stream, _, _ in footage.streams)
    stream = next(stream for stream in streams if stream.name == sample.arm.stream)
    if stream.kind != "joints":
        return np.zeros(sample.arm.state.position.shape[1], bool)
    return np.array([name in stream.grippers for name in stream.names])


def _refined(problem: Problem, vector: Floats, kinds: Kinds) -> Floats:
    """The vector after some Gauss-Newton steps."""
    precision = prior_precision(problem, broad_scales(kinds))
    for _ in range(STEPS):
        belief = belief_at(problem, vector)
        step = belief.best(kinds) - vector
        step[SHAPE] = step[SHAPE].clip(-MAX_SHAPE_STEP, MAX_SHAPE_STEP)
        tried = vector + np.outer(STEP_LENGTHS, step)
        scores = [
            problem.supports(own, np.zeros(1)).sum() / belief.dispersion - own @ precision @ own / 2
            for own in tried
        ]
        vector = tried[np.argmax(scores)]
    return vector
