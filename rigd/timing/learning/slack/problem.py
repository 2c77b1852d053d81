"""One camera's samples, as a function of one vector of unknowns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rigd.timing.learning.slack.samples import Sample
from rigd.timing.learning.slack.slopes import slopes
from rigd.timing.model import TrackModel, likelihood, links_of, noise_between
from rigd.timing.slack import ArmSlack, Shape, Slack, readout_shift
from rigd.timing.smoothing import Floats
from rigd.timing.tracks import Tracks
from rigd.timing.window import WHOLE

UNITS = np.array([[1e-3], [1e-3], [2e-4]])  # In which each kind's usual size is about one.
KINDS = len(UNITS)
# Slopes are taken across these steps. Over a smaller one, play only follows the encoder's noise.
SIZE_STEP, SHAPE_STEP, SKEW_STEP_MS = 0.5, 0.02, 2.5
USUAL_READOUT_MS = 15.0  # Between a global shutter's and a webcam's.
# The vector begins with the readout less that, and the logarithms of the shape over its defaults.
READOUT, SHAPE = 0, slice(1, 1 + len(Shape()))


@dataclass(frozen=True)
class Problem:
    """After its shape, the vector holds each arm's sizes in UNITS, and each footage's skew."""

    samples: Sequence[tuple[int, Sample]]  # Each with its footage's number.
    fingers: Mapping[str, NDArray[np.bool_]]  # For each stream, which joints are a gripper's.
    noisiness: Mapping[str, float]
    footages: int
    height_px: int

    @cached_property
    def sizes(self) -> dict[str, NDArray[np.intp]]:
        """Where each stream's sizes are in the vector, as [kind, joint]."""
        places, start = {}, SHAPE.stop
        for stream, fingers in self.fingers.items():
            places[stream] = start + np.arange(KINDS * len(fingers)).reshape(KINDS, -1)
            start += places[stream].size
        return places

    @property
    def skews(self) -> slice:
        start = SHAPE.stop + sum(places.size for places in self.sizes.values())
        return slice(start, start + self.footages)

    @property
    def rows(self) -> float:
        """How many rows the samples have, by their weights."""
        return sum(float((own.tracks.lengths - 1) @ own.weights) for _, own in self.samples)

    def vector(self, slack: Slack | None, skews_ms: Sequence[float]) -> Floats:
        vector = np.zeros(self.skews.stop)
        vector[self.skews] = skews_ms
        if slack:
            vector[READOUT], vector[SHAPE] = (
                slack.readout_ms - USUAL_READOUT_MS,
                np.log(np.divide(slack.shape, Shape())),
            )
            for stream in self.sizes.keys() & slack.arms.keys():
                vector[self.sizes[stream]] = slack.arms[stream].sizes / UNITS
        return vector

    def slack(self, vector: Floats, systematic_ms: float = 0) -> Slack:
        arms = {}
        for stream, places in self.sizes.items():
            play, friction, flex = (vector[places] * UNITS).round(7).tolist()
            arms[stream] = ArmSlack(
                play_rad=play, friction_rad=friction, flex_s2=flex, noisiness=self.noisiness[stream]
            )
        return Slack(
            arms=arms,
            **_shape(vector)._asdict(),
            readout_ms=round(_readout_ms(vector), 2),
            height_px=self.height_px,
            systematic_ms=round(systematic_ms, 2),
        )

    def supports(self, vector: Floats, offsets_ms: Floats, places: Floats | None = None) -> Floats:
        """Each sample's support with its skew moved by each offset, or at `places` between them."""
        total = []
        for (footage, sample), shift in zip(self.samples, self._shifts, strict=True):
            tracks = _straightened(sample.tracks, vector, shift)
            sums = self._model(vector, sample).fit(tracks, vector[self.skews][footage] + offsets_ms)
            total.append(likelihood(sums[WHOLE], tracks.lengths, places) @ sample.weights)
        return np.array(total)

    def slopes(self, vector: Floats) -> tuple[Floats, Floats]:
        """Each sample's gradient of the support, and its curvature."""
        gradients = np.zeros((len(self.samples), len(vector)))
        curvatures = np.zeros((*gradients.shape, len(vector)))
        for index, (footage, sample) in enumerate(self.samples):
            skew, shift = self.skews.start + footage, self._shifts[index]
            joints, moves = self._moves(vector, sample, vector[skew])
            noise = noise_between(self.noisiness[sample.arm.stream])
            tracks = _straightened(sample.tracks, vector, shift)
            own = np.r_[self.sizes[sample.arm.stream].ravel(), SHAPE, skew, READOUT]
            found = slopes(joints, noise, tracks, sample.weights, moves, shift)
            gradients[index, own], curvatures[index][np.ix_(own, own)] = found
        return gradients, curvatures

    @cached_property
    def _shifts(self) -> list[Floats]:
        return [readout_shift(sample.tracks, self.height_px) for _, sample in self.samples]

    def _model(self, vector: Floats, sample: Sample) -> TrackModel:
        stream = sample.arm.stream
        links = links_of(sample.arm.state, vector[self.sizes[stream]] * UNITS, _shape(vector))
        return TrackModel(links, noise_between(self.noisiness[stream]))

    def _moves(self, vector: Floats, sample: Sample, skew_ms: float) -> tuple[Floats, Floats]:
        """The links as [joint, row], and how the sizes, the shape and the skew each move them."""

        def links(places: NDArray[np.intp] | int, step: float) -> Floats:
            moved = vector.copy()
            moved[places] += step
            return np.asarray(self._model(moved, sample).rows(sample.tracks, skews_ms[:1])[0])

        skews_ms = skew_ms + np.array([0, -SKEW_STEP_MS, SKEW_STEP_MS])
        joints, earlier, later = self._model(vector, sample).rows(sample.tracks, skews_ms)
        alone = np.eye(len(joints))[..., None]  # A size moves only its own joint.
        of_sizes = [
            alone * (links(kind, SIZE_STEP) - links(kind, -SIZE_STEP)) / (2 * SIZE_STEP)
            for kind in self.sizes[sample.arm.stream]
        ]
        of_shape = [(links(place, SHAPE_STEP) - joints) / SHAPE_STEP for place in np.r_[SHAPE]]
        of_skew = [(later - earlier) / (2 * SKEW_STEP_MS)]
        return joints, np.concatenate([*of_sizes, of_shape, of_skew])


def _readout_ms(vector: Floats) -> float:
    return USUAL_READOUT_MS + float(vector[READOUT])


def _shape(vector: Floats) -> Shape:
    return Shape(*(np.exp(vector[SHAPE]) * Shape()).tolist())


def _straightened(tracks: Tracks, vector: Floats, shift: Floats) -> Tracks:
    return replace(tracks, xy=tracks.xy - _readout_ms(vector) * shift)
