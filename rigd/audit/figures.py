"""The numbers and pictures that illustrate an episode in the HTML report."""

import base64
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from rigd.audit.pictures import PictureAnalysis
from rigd.audit.results import Figures, Point, Trace
from rigd.gates.gate_input import GateInput
from rigd.gates.recording import Recording
from rigd.gates.rules import Rules
from rigd.timing.estimate import estimate
from rigd.timing.window import Window

PICTURE_WIDTH_PX = 200
TRACE_POINTS = 240
WINDOWS_A_POINT = 4
SKEW_POINTS = 24


def figures_of(recording: Recording, analyses: Mapping[str, PictureAnalysis]) -> Figures:
    middles = {name: each.middle for name, each in analyses.items() if each.middle is not None}
    return Figures(
        pictures={name: _jpeg(middle) for name, middle in middles.items()},
        skews={n: _skew_over_time(analyses[n].windows, recording.start_ns) for n in middles},
        traces=_traces(GateInput(recording, Rules())),
    )


def _jpeg(grey: NDArray[np.uint8]) -> str:
    size = PICTURE_WIDTH_PX, max(1, grey.shape[0] * PICTURE_WIDTH_PX // grey.shape[1])
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    _, encoded = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, 70))
    return base64.b64encode(encoded.tobytes()).decode()


def _skew_over_time(windows: Sequence[Window], start_ns: int) -> list[tuple[float, float, Point]]:
    """The skew of a few windows at a time."""
    size = max(WINDOWS_A_POINT, 2 * len(windows) // SKEW_POINTS)
    points = []
    for first in range(0, len(windows) - size + 1, size // 2):
        stretch = windows[first : first + size]
        found = estimate(stretch)
        if found.skew_ms is not None and found.interval_ms:
            middle_s = ((stretch[0].start_ns + stretch[-1].stop_ns) // 2 - start_ns) / 1e9
            points.append((middle_s, found.skew_ms, found.interval_ms))
    return points


def _traces(inputs: GateInput) -> dict[str, Trace]:
    """The path of the joint that moved most, for each arm that moved."""
    traces = {}
    for lead in (motion for motion in inputs.robot if motion.moving(motion.grid_s).any()):
        joint = lead.stream.names[(np.ptp(lead.position, axis=0) * ~lead.is_gripper).argmax()]
        time_s, roles = np.linspace(lead.time_s[0], lead.time_s[-1], TRACE_POINTS), {}
        for motion in inputs.motions.values():
            if motion.stream.arm == lead.stream.arm and joint in motion.stream.names:
                raw = motion.at(time_s) * motion.scale + motion.zero
                values = raw[:, motion.stream.names.index(joint)].tolist()
                roles[str(motion.stream.role)] = list(zip(time_s.tolist(), values, strict=True))
        traces[lead.stream.arm] = Trace(joint=joint, roles=roles)
    return traces
