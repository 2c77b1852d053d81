"""Real pixels through the meter and the gates, live and after a codec."""

import io
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from rigd.gates.continuity import MEASURES
from rigd.gates.judge import final_refusals
from rigd.gates.pictures import PictureMeter, measure_depth
from rigd.gates.rules import Rules
from rigd.timing.results import PictureMatch
from tests.gates import takes as t

SECONDS, FRAMES = 8, 240
WHITENESS = ("clipped", "contrast", "brightness")
RANDOM = np.random.default_rng(0)
TABLE = cv2.resize(RANDOM.uniform(60, 170, (6, 8)), (160, 120), interpolation=cv2.INTER_NEAREST)
NOISE = RANDOM.normal(0, 1, (7, 120, 160))


def scene(time_s, hertz=0.3):
    """A dark tool that swings over a table."""
    picture = TABLE.astype(np.uint8)
    centre = round(16 * (80 + 50 * np.sin(2 * np.pi * hertz * time_s))), 16 * 60
    return cv2.circle(picture, centre, 16 * 14, 15, -1, cv2.LINE_AA, 4).astype(float)


def film(draw):
    return [(draw(i / 30) + NOISE[i % 7]).clip(0, 255).astype(np.uint8) for i in range(FRAMES)]


def through_codec(frames):
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 30, options={"g": "30", "threads": "1"})
        stream.width, stream.height = 160, 120
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())
    file.seek(0)
    with av.open(file) as container:
        return [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]


def complaints(frames, *, foreign=False, is_raw=False):
    meter, is_coded = PictureMeter(), foreign and not is_raw
    rows = [meter.measure(frame) for frame in (through_codec(frames) if is_coded else frames)]
    measures = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    take = t.with_series(t.clean(SECONDS), "top", measures=measures)
    return [name for name, *_ in t.complaints(replace(take, session=None) if foreign else take)]


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (scene, []),
        (lambda s: 0.3 * scene(s), []),
        (lambda s: cv2.GaussianBlur(scene(s), (0, 0), 0.8), []),
        (lambda s: scene(s) * (1 if s < 4 else 1.3), []),
        (lambda s: 0.03 * scene(s), ["covered_lens"]),
        (lambda s: 3 * scene(s), ["clipped_exposure"]),
        (lambda s: (3 * scene(s)).clip(max=235), ["clipped_exposure"]),
        (lambda s: cv2.GaussianBlur(scene(s), (0, 0), 3), ["blur"]),
        (lambda s: scene(s) * (1 + 0.2 * np.sin(2 * np.pi * s)), ["hunting_exposure"]),
    ],
)
def test_what_the_camera_sees(draw, expected):
    assert complaints(film(draw)) == expected


@pytest.mark.parametrize("foreign", [False, True])
class TestRepeats:
    @pytest.mark.parametrize(("first", "after"), [(50, 80), (200, FRAMES)])
    def test_a_frozen_picture(self, foreign, first, after):
        frames = film(scene)
        frames[first:after] = [frames[first - 1]] * (after - first)
        assert complaints(frames, foreign=foreign)[:1] == ["frozen_picture"]

    @pytest.mark.parametrize("every", [2, 10])
    def test_repeated_frames(self, foreign, every):
        frames = film(scene)
        frames[1::every] = frames[::every]
        assert complaints(frames, foreign=foreign) == ["repeated_frames"]

    def test_wiping_is_not_repeating(self, foreign):
        def wiping(time_s):
            return scene(0.02 * np.sin(2 * np.pi * 1.5 * (time_s + 1 / 60)))

        assert complaints(film(wiping), foreign=foreign) == []

    def test_an_arm_that_works_out_of_view_is_not_a_freeze(self, foreign):
        def leaving(time_s):
            return scene(max(0, abs(time_s - 4) - 1.5) ** 2 / 2)

        assert complaints(film(leaving), foreign=foreign) == []

    def test_a_light_that_comes_on_over_a_still_scene_is_not_a_thaw(self, foreign):
        frames = film(lambda time_s: scene(0) ** (1 if time_s < 4 else 1.07) + 9 * (time_s >= 4))
        assert complaints(frames, foreign=foreign) == []


@pytest.mark.parametrize("first", [1, 60, 73, 122, 170])
def test_another_recorders_raw_pictures_that_freeze_for_good(first):
    frames = film(scene)
    frames[first:] = [frames[first - 1]] * (FRAMES - first)
    assert complaints(frames, foreign=True, is_raw=True) == ["frozen_picture"]


@pytest.mark.parametrize("shape", [(1, 1), (3, 320), (181, 320), (240, 2)])
def test_any_size_is_measured_and_a_new_size_starts_anew(shape):
    meter = PictureMeter()
    meter.measure(np.zeros((240, 320), np.uint8))
    picture = np.full(shape, 77, np.uint8)
    assert np.isnan(meter.measure(picture)["change"])
    second = meter.measure(picture)
    assert (second["brightness"], second["identical"], second["change"]) == (77, 1, 0)


def test_depth():
    depth = np.zeros((480, 640), np.uint16)
    depth[:120] = 700
    assert measure_depth(depth) == {"valid": 0.25}


def test_a_white_backdrop_is_only_flagged():
    frames = film(lambda time_s: np.where(scene(time_s) > 85, 300, scene(time_s)))
    measured = PictureMeter().measure(frames[0])
    take = t.with_measures(t.clean(), "top", 0, 10, **{key: measured[key] for key in WHITENESS})
    assert measured["clipped"] > 0.6
    assert t.complaints(take) == [("clipped_exposure", "top", "flag")]


def test_an_episode_without_the_newer_measures_is_judged_on_the_rest():
    take = t.clean()
    older = {k: v for k, v in take.streams["top"].measures.items() if k not in MEASURES}
    take = replace(t.with_series(take, "top", measures=older), matches={})
    assert t.complaints(take) == []
    assert t.finding(take, "torn_frames", "top").verdict == "unknown"


def with_cut(take, followed_s, unfollowed_s):
    """The scene jumps at 5 s."""
    followed, unfollowed = (tuple(t.ns(each).tolist()) for each in (followed_s, unfollowed_s))
    take = t.with_measures(take, "top", 5, 5.03, leap=0.1)
    return replace(take, matches={"top": PictureMatch(followed + unfollowed, followed, unfollowed)})


@pytest.mark.parametrize(
    ("take", "gate"),
    [
        (t.with_measures(t.clean(), "top", 2, 4, tear=np.arange(300) % 6 == 0), "torn_frames"),
        (t.with_measures(t.clean(), "top", 2, 6, identical=np.arange(300) % 2), "repeated_frames"),
        (with_cut(t.clean(), [2.5, 3.5, 4.5], [6.5, 7.5, 8.5]), "foreign_video"),
        (with_cut(t.clean(), [2.5, 3.5, 4.5], [6.5, 7.5]), None),
        (t.with_measures(t.clean(), "top", 2, 2.03, tear=1), None),
    ],
)
def test_the_operator_is_told_at_once_only_what_is_sure(take, gate):
    going = t.with_session(take, termination=None)
    assert next((finding.name for finding in final_refusals(going, Rules())), None) == gate


def test_a_picture_that_jumps_with_the_joints_is_a_stalled_loop_and_no_cut():
    take = with_cut(t.clean(), [2.5, 3.5, 4.5], [6.5, 7.5, 8.5])
    assert t.finding(take, "foreign_video", "top").verdict == "fail"
    take = t.with_joint(take, "state", "base", lambda s, q: q + 0.1 * (s > 4.985))
    assert t.finding(take, "foreign_video", "top").verdict == "pass"


@pytest.mark.parametrize("row", [0, 100, 200, FRAMES - 1])
def test_a_stray_picture_in_a_still_scene_is_no_freeze(row):
    frames = film(lambda _: scene(0))
    frames[row] = frames[row][::-1].copy()
    assert complaints(frames, foreign=True) == ["stray_frames"]


def test_a_gripper_that_snaps_shut_is_no_stray_picture():
    take = t.with_measures(t.clean(), "wrist", 3, 3.06, leap=0.1)
    assert t.complaints(take) == [("stray_frames", "wrist", "flag")]
    take = t.with_joint(take, "state", "gripper", lambda s, q: np.where(s < 3, q, 0.03))
    assert t.finding(take, "stray_frames", "wrist").verdict == "pass"


def test_a_take_that_opens_on_the_end_of_a_quick_movement_has_no_stray_picture():
    take = t.with_measures(t.clean(), "wrist", 0.03, 0.06, leap=0.04)
    assert t.complaints(take) == [("stray_frames", "wrist", "flag")]
    assert t.complaints(t.with_measures(take, "wrist", 0.06, 0.09, leap=0.008)) == []


def test_steps_back_refuse_only_a_camera_that_sees_an_arm():
    take = t.with_measures(
        t.clean(), "top", 0, 10, turn=np.where(np.arange(300) % 6 < 2, 0.9, -0.5)
    )
    assert t.complaints(take) == [("frame_order", "top", "refuse")]
    assert t.complaints(replace(take, matches={})) == []


@pytest.mark.parametrize(
    ("camera", "leap", "flags"), [("wrist", 0.05, 0), ("wrist", 0.5, 1), ("top", 0.05, 1)]
)
def test_quick_fingers_explain_only_a_small_leap_on_a_wrist(camera, leap, flags):
    take = t.with_measures(t.clean(), camera, 6.2, 6.26, leap=leap)
    assert t.complaints(take) == [("stray_frames", camera, "flag")] * flags
