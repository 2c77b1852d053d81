"""Learns one camera's rig from ordinary motion: a rigid model if one earns its place, or slack."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import ValidationError

from rigd.timing.learning.bounds import with_errors
from rigd.timing.learning.clips import Clip, clip_of
from rigd.timing.learning.earning import objection_to_model, objection_to_trial, strays
from rigd.timing.learning.fit import BETTER_SHARE, Fit, grouped, refine
from rigd.timing.learning.slack.learn import learn_slack
from rigd.timing.learning.start.find import find_starts
from rigd.timing.learning.trial import held_back, try_out
from rigd.timing.rig.footage import Footage, of_first_rig, unbroken
from rigd.timing.rig.learned import ArmModel, CameraModel, LearnedCamera, Lens
from rigd.timing.rig.sight import usual_speed_rad_s
from rigd.timing.window import CANDIDATES_MS

MIN_SPANS = 5  # Enough to fit on some, and to try the fit on the others.
SCREENING_ROUNDS = 5  # By then a start that leads nowhere has fallen behind.


class _NoModel(Exception):
    """Says in a sentence why the camera gets no rigid model."""


def learn_camera(
    footages: Sequence[Footage],
    arms: Mapping[str, ArmModel],
    wrist_of: str | None,
    starts: Sequence[CameraModel] = (),
    lens: Lens | None = None,
) -> LearnedCamera:
    """Learn from `starts`, such as the last shift's model, or else from nothing.

    `wrist_of` names the arm that is thought to carry the camera. `lens` is a calibrated one.
    """
    try:
        return LearnedCamera(model=_learn_model(footages, arms, wrist_of, starts, lens))
    except _NoModel as error:
        why = str(error)
    except (np.linalg.LinAlgError, ValidationError):
        why = "The fit of the arm's model to its view did not settle."
    return LearnedCamera(why_no_model=why, slack=learn_slack(footages, wrist_of is not None))


def _learn_model(
    footages: Sequence[Footage],
    arms: Mapping[str, ArmModel],
    wrist_of: str | None,
    starts: Sequence[CameraModel],
    lens: Lens | None,
) -> CameraModel:
    if not arms:
        raise _NoModel("No arm's model is known.")
    parts = (part for footage in of_first_rig(footages) for part in unbroken(footage))
    pairs = [(part, clip) for part in parts if (clip := clip_of(part, arms))]
    footages, clips = [part for part, _ in pairs], [clip for _, clip in pairs]
    if sum(len(np.unique(clip.pieces.spans)) for clip in clips) < MIN_SPANS:
        raise _NoModel("There was too little motion in its view to learn from.")
    usable = [start for start in starts if _is_for(start, arms, footages[0].size)]
    try:
        return _earned(clips, footages, usable, lens)
    except _NoModel:
        if not (found := [*find_starts(footages, arms, wrist_of, lens)]):
            raise
    return _earned(clips, footages, found, lens)


def _earned(
    clips: Sequence[Clip],
    footages: Sequence[Footage],
    starts: Sequence[CameraModel],
    lens: Lens | None,
) -> CameraModel:
    """The model that the best of these starts leads to, if it earns its place."""
    if not starts:
        raise _NoModel("No pose of the camera was found from which the arm's model fits its view.")
    fit = _best_fit([clip.only(~held_back(clip)) for clip in clips], starts, lens)
    trial = try_out(fit, [clip.only(held_back(clip)) for clip in clips])
    if objection := objection_to_trial(fit, trial, clips):
        raise _NoModel(objection)
    seen = fit.model.model_copy(update={"arms": {arm: fit.model.arms[arm] for arm in trial.arms}})
    timed = [replace(c, skew_ms=own.skew_ms) for c, own in zip(clips, fit.clips, strict=True)]
    model = with_errors(refine(timed, seen, lens is not None))
    speed_rad_s = usual_speed_rad_s(footages, model.arms)
    model = model.model_copy(update={"residual_px": trial.residual_px, "speed_rad_s": speed_rad_s})
    if objection := objection_to_model(model, footages):
        raise _NoModel(objection)
    return model


def _is_for(start: CameraModel, arms: Mapping[str, ArmModel], size: tuple[int, int]) -> bool:
    """Whether an earlier model is one of these arms, in pictures of this size."""

    def shape(model: ArmModel) -> object:
        return model.stream, model.kinematics, [reading.channel for reading in model.readings]

    return start.lens.size == tuple(size) and all(
        arm in arms and shape(view.model) == shape(arms[arm]) for arm, view in start.arms.items()
    )


def _best_fit(clips: Sequence[Clip], starts: Sequence[CameraModel], lens: Lens | None) -> Fit:
    """The fit from the start that does best in its first rounds."""
    starts = [start.model_copy(update={"lens": lens or start.lens}) for start in starts]
    fits = [
        refine([_timed(clip, start) for clip in clips], start, bool(lens), SCREENING_ROUNDS)
        for start in starts
    ]
    best = min(fits, key=lambda fit: (strays(fit, clips), try_out(fit, clips).misfit))
    return refine(best.clips, best.model, bool(lens))


def _timed(clip: Clip, model: CameraModel) -> Clip:
    """The clip at the skew at which a rough model fits it best, unless its skew is known."""

    def misfit(trial: Clip) -> float:
        misfits = np.concatenate([group.misfits for group in grouped(model, [trial])])
        return float(np.quantile(misfits, BETTER_SHARE))

    if clip.is_timed:
        return clip
    return min((replace(clip, skew_ms=float(ms)) for ms in CANDIDATES_MS[1::3]), key=misfit)
