"""What lies between an arm's encoders and one camera's picture, apart from a delay."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, model_validator

from rigd.timing.smoothing import Floats
from rigd.timing.tracks import Tracks

PLAY, FRICTION, FLEX = range(3)  # The kinds of slack.


class Shape(NamedTuple):
    """What all the joints' slack has in common. The defaults are those of a usual arm."""

    knee_rad_s: float = 0.06  # By this speed, friction has taken three quarters of its hold.
    swing_hz: float = 5.5
    damping_ratio: float = 0.15
    onset_s: float = 0.005  # How long friction takes to change its hold.


class LearnedPart(BaseModel):
    """A part of what is learned. It keeps the fields that a later version may have stored."""

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)


class ArmSlack(LearnedPart):
    """How far one arm's links stray from its encoders, with one size for each joint."""

    play_rad: tuple[float, ...]  # A link waits until its motor is this far away.
    friction_rad: tuple[float, ...]  # A moving link is held back by this much.
    flex_s2: tuple[float, ...]  # A link bends this far for an acceleration.
    noisiness: float = 0  # From 0 for a quiet rig, to 1 for a loose arm with poor timing.

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if not len(self.play_rad) == len(self.friction_rad) == len(self.flex_s2):
            raise ValueError("play_rad, friction_rad and flex_s2 need one size for each joint")
        return self

    @property
    def sizes(self) -> Floats:
        """As [kind, joint]."""
        return np.array([self.play_rad, self.friction_rad, self.flex_s2])


class Slack(LearnedPart):
    """The slack that was learned for one camera. It needs no model of the arms."""

    arms: dict[str, ArmSlack]  # By the name of the state's stream.
    knee_rad_s: PositiveFloat
    swing_hz: PositiveFloat
    damping_ratio: PositiveFloat
    onset_s: PositiveFloat
    readout_ms: float  # From the top row's exposure to the bottom row's.
    height_px: PositiveInt  # Of the tracked picture.
    systematic_ms: float = 0  # The 95% bound on what its own errors add to a skew.

    @property
    def shape(self) -> Shape:
        return Shape(self.knee_rad_s, self.swing_hz, self.damping_ratio, self.onset_s)


def without_readout(tracks: Tracks, readout_ms: float, height_px: int) -> Tracks:
    """The tracks as if every row of the picture had been exposed with the middle one."""
    if not readout_ms:
        return tracks
    return replace(tracks, xy=tracks.xy - readout_ms * readout_shift(tracks, height_px))


def readout_shift(tracks: Tracks, height_px: int) -> Floats:
    """How far a millisecond of readout moves each corner, as [row, axis, track]."""
    speeds = np.diff(tracks.xy, axis=0) / np.diff(tracks.row_s)[:, None, None]
    rows = np.arange(len(tracks.row_s))[:, None, None]
    before, after = (
        np.take_along_axis(speeds, np.clip(rows + side, 0, tracks.lengths - 2), axis=0)
        for side in (-1, 0)
    )
    below_middle = (tracks.xy[:, 1:] + tracks.newest_y_px) / height_px - 0.5
    shift = below_middle * (before + after) / 2e3
    return np.asarray(shift - shift[0])
