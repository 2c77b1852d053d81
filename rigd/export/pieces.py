"""What is left of an episode after trimming, cutting and splitting. Pieces are never joined."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rigd.episode.meta import Segment
from rigd.export.episode import MARK, SUBTASK_KINDS, InputEpisode
from rigd.export.records import SegmentRecord
from rigd.gates.motion import motion_of
from rigd_drivers.series import Series

SHORTEST_PIECE_NS = 500_000_000
IDLE_MARGIN_NS = 100_000_000
SIGNAL_AT_REST = 0.05  # Of its range.


@dataclass(frozen=True)
class Piece:
    """A span of a recorded episode that becomes one episode of the export."""

    start_ns: int
    stop_ns: int
    task: str
    is_last: bool  # Nothing but idle time follows it.


def segments_of(episode: InputEpisode) -> list[Segment]:
    """The episode's segments in order. A mark counts as one that lasts until the next mark."""
    marks = sorted(episode.recorded.marks, key=lambda mark: mark.time_ns)
    stops_ns = [mark.time_ns for mark in marks[1:]] + [episode.recorded.stop_ns]
    hide = episode.names.hidden_in_instruction
    marked = [
        Segment(start_ns=mark.time_ns, stop_ns=stop_ns, kind=MARK, text=hide(mark.text))
        for mark, stop_ns in zip(marks, stops_ns, strict=False)
    ]
    return sorted([*episode.labels.segments, *marked], key=lambda segment: segment.start_ns)


def is_subtask(segment: Segment | SegmentRecord) -> bool:
    """Whether its text says what to do. That of another kind, such as a mistake, is a remark."""
    return bool(segment.text) and segment.kind in SUBTASK_KINDS


def pieces_of(episode: InputEpisode) -> list[Piece]:
    options, segments = episode.options, segments_of(episode)
    start_ns, stop_ns = (
        _active_span_ns(episode)
        if options.trim_idle
        else (episode.recorded.start_ns, episode.recorded.stop_ns)
    )
    cuts = [each for each in segments if each.kind in options.cut]
    splits = [each for each in segments if each.kind in options.split_at]
    edges_ns = {edge for each in cuts + splits for edge in (each.start_ns, each.stop_ns)}
    inside_ns = sorted(edge for edge in edges_ns if start_ns < edge < stop_ns)
    pieces = []
    for from_ns, to_ns in pairwise([start_ns, *inside_ns, stop_ns]):
        is_scrap = to_ns - from_ns < (SHORTEST_PIECE_NS if inside_ns else 1)
        if not is_scrap and not _holding(cuts, from_ns):
            texts = [each.text for each in _holding(splits, from_ns) if is_subtask(each)]
            task = texts[-1] if texts else episode.labels.task
            pieces.append(Piece(from_ns, to_ns, task, stop_ns - to_ns < SHORTEST_PIECE_NS))
    return pieces


def _holding(segments: list[Segment], time_ns: int) -> list[Segment]:
    return [each for each in segments if each.start_ns <= time_ns < each.stop_ns]


def _active_span_ns(episode: InputEpisode) -> tuple[int, int]:
    """The span from the first motion of the robot, or command to it, to the last."""
    start_ns, stop_ns = episode.recorded.start_ns, episode.recorded.stop_ns
    each_stream_ns = [
        found
        for series in episode.streams("joints", "signal").values()
        if (found := _moving_ns(series, start_ns, stop_ns)) is not None
    ]
    if not each_stream_ns:
        return start_ns, stop_ns
    moving_ns = np.concatenate(each_stream_ns)
    if not len(moving_ns):
        return start_ns, start_ns
    first_ns, last_ns = int(moving_ns.min()), int(moving_ns.max())
    return max(start_ns, first_ns - IDLE_MARGIN_NS), min(stop_ns, last_ns + IDLE_MARGIN_NS)


def _moving_ns(series: Series, start_ns: int, stop_ns: int) -> np.ndarray | None:
    """The times at which a stream moves. None if it says nothing about the robot's motion."""
    role = getattr(series.stream, "role", None)
    if role != "leader" and (motion := motion_of(series, start_ns, stop_ns)):
        return start_ns + (motion.grid_s[motion.moving(motion.grid_s)] * 1e9).astype(np.int64)
    if role != "command" or series.stream.kind != "signal":
        return None
    # A base can drive while the arms rest.
    time_ns = series.columns["time_ns"]
    inside = (time_ns >= start_ns) & (time_ns < stop_ns)
    values = np.nan_to_num(series.columns["values"][inside])
    if not len(values):
        return None
    rest = SIGNAL_AT_REST * np.ptp(values, axis=0)
    has_left, will_return = ((np.abs(values - values[end]) > rest).any(axis=1) for end in (0, -1))
    changing = np.maximum.accumulate(has_left) & np.maximum.accumulate(will_return[::-1])[::-1]
    return np.asarray(time_ns[inside][changing])
