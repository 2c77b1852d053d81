"""Gates on what the pictures show. A grasp does most of this briefly, so they judge how long."""

from collections.abc import Callable, Iterator

import numpy as np

from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput, title
from rigd.gates.motion import Floats, Mask, longest_run, most_swings
from rigd.gates.verdict import Finding
from rigd_drivers.series import Series

FLAT_CONTRAST = 2.5  # Grey levels, as are the next two.
DARK_BRIGHTNESS = 35
DARK_CONTRAST = 5
CLIPPED_SHARE = 0.6
BACKDROP_DEPTH = 110  # Grey levels. Things before a white backdrop keep their dark tones.
BACKDROP_SHARE = 0.95
BLURRED_SHARPNESS = 0.4
EMPTY_DEPTH_SHARE = 0.02
THROUGHOUT = 0.9  # A short take that is spoilt for this share of it fails too.
SHORTEST_THROUGHOUT_S = 1.0
HUNTING_SWING = 0.15  # In the logarithm of brightness.
HUNTING_WINDOW_S = 6.0
LIGHT_SHARE = 0.6  # Of a picture's difference, above which the light changed and not the scene.


def covered_lens(inputs: GateInput) -> Iterator[Finding]:
    def covered(brightness: Floats, contrast: Floats, clipped: Floats) -> Mask:
        return _featureless(brightness, contrast) & ~(clipped > CLIPPED_SHARE)

    measures = "brightness", "contrast", "clipped"
    problem, advice = "shows nothing", "Uncover its lens, or turn on the light."
    return _longest_spells(inputs, "covered_lens", "camera", measures, covered, problem, advice)


def clipped_exposure(inputs: GateInput) -> Iterator[Finding]:
    def white(clipped: Floats) -> Mask:
        return clipped > CLIPPED_SHARE

    def washed_out(clipped: Floats, contrast: Floats) -> Mask:
        # How far below white the rest of the picture lies.
        depth = contrast / np.sqrt(clipped * (1 - clipped))
        is_backdrop = (depth > BACKDROP_DEPTH) & (clipped < BACKDROP_SHARE)
        return np.asarray(white(clipped) & ~is_backdrop)

    problem, advice = "is overexposed", "Shorten its exposure, or dim the light."
    gate, measures = "clipped_exposure", ("clipped", "contrast")
    refusals = _longest_spells(inputs, gate, "camera", measures, washed_out, problem, advice)
    problem, advice = "is mostly white", "Unless that is its backdrop, shorten its exposure."
    doubts = _longest_spells(inputs, gate, "camera", measures[:1], white, problem, advice)
    for finding, doubt in zip(refusals, doubts, strict=True):
        if finding.verdict == "pass" and doubt.verdict == "fail":
            builder = inputs.builder(gate, doubt.stream)
            yield builder.unknown(doubt.message, "backdrop", doubt.value, default="flag")
        else:
            yield finding


def blur(inputs: GateInput) -> Iterator[Finding]:
    def blurred(sharpness: Floats, brightness: Floats, contrast: Floats) -> Mask:
        return (sharpness < BLURRED_SHARPNESS) & ~_featureless(brightness, contrast)

    measures = "sharpness", "brightness", "contrast"
    problem, advice = "is blurred", "Clean its lens, and set its focus."
    return _longest_spells(inputs, "blur", "camera", measures, blurred, problem, advice)


def empty_depth(inputs: GateInput) -> Iterator[Finding]:
    def empty(valid: Floats) -> Mask:
        return valid < EMPTY_DEPTH_SHARE

    problem, advice = "has no depth", "Check its projector, and that the scene is within its range."
    return _longest_spells(inputs, "empty_depth", "depth", ("valid",), empty, problem, advice)


def hunting_exposure(inputs: GateInput) -> Iterator[Finding]:
    for name, series in inputs.streams("camera"):
        builder = inputs.builder("hunting_exposure", name)
        measured = inputs.measures(series, "brightness", "difference")
        if measured is None:
            yield builder.unknown(unmeasured(series))
            continue
        time_s, brightness, difference = measured
        steps = np.diff(np.log(brightness.clip(DARK_BRIGHTNESS, 255)), prepend=0)
        light = np.where(light_changed(brightness, difference), steps, 0).cumsum()
        swings, from_s = most_swings(time_s, light, HUNTING_SWING, HUNTING_WINDOW_S)
        yield builder.at_most(
            swings,
            f"{title(series)}'s brightness swings {swings} times in {HUNTING_WINDOW_S:g} s"
            f"{inputs.at(from_s)}. Fix its exposure, and steady the light.",
        )


def light_changed(brightness: Floats, difference: Floats) -> Mask:
    """Which pictures differ from the one before mostly in how bright they are."""
    return np.asarray(np.abs(np.diff(brightness, prepend=np.nan)) > LIGHT_SHARE * difference)


def unmeasured(series: Series) -> str:
    return f"{title(series)}'s pictures were not measured."


def _featureless(brightness: Floats, contrast: Floats) -> Mask:
    dark = (brightness < DARK_BRIGHTNESS) & (contrast < DARK_CONTRAST)
    return dark | (contrast < FLAT_CONTRAST)


def _longest_spells(
    inputs: GateInput,
    gate: str,
    kind: str,
    measures: tuple[str, ...],
    spoilt: Callable[..., Mask],
    problem: str,
    advice: str,
) -> Iterator[Finding]:
    """Judges the longest run of spoilt pictures in each stream."""
    for name, series in inputs.streams(kind):
        builder, measured = inputs.builder(gate, name), inputs.measures(series, *measures)
        if measured is None:
            yield builder.unknown(unmeasured(series))
            continue
        time_s, *columns = measured
        known = ~np.isnan(columns).any(axis=0)  # A picture that was skipped does not end a run.
        length_s, from_s = longest_run(time_s[known], spoilt(*columns)[known])
        whole_s = max(THROUGHOUT * inputs.duration_s, SHORTEST_THROUGHOUT_S)
        throughout = length_s > whole_s and not inputs.live
        how_long = "throughout" if throughout else f"for {length_s:.1f} s{inputs.at(from_s)}"
        failing = length_s > builder.limit or (throughout and not inputs.rules.is_set(gate, name))
        yield builder.fail_if(failing, f"{title(series)} {problem} {how_long}. {advice}", length_s)


COVERED_LENS = Gate("covered_lens", covered_lens, 3, "s", live=True, rank=160)
CLIPPED_EXPOSURE = Gate("clipped_exposure", clipped_exposure, 3, "s", live=True, rank=170)
BLUR = Gate("blur", blur, 5, "s", live=True, rank=270)
EMPTY_DEPTH = Gate("empty_depth", empty_depth, 5, "s", live=True, rank=280)
HUNTING_EXPOSURE = Gate("hunting_exposure", hunting_exposure, 4, "swings", effect="flag", rank=490)
