"""On a real Franka, the right model earns its place. One that only fits some corners does not."""

from dataclasses import replace

import numpy as np
import pytest

from rigd.audit.inputs import open_input
from rigd.audit.jobs import AuditOptions, find_jobs
from rigd.audit.pictures import track_pictures
from rigd.audit.tracked import arms_of, motions_of
from rigd.timing.learning.learn import learn_camera


@pytest.fixture(scope="module")
def franka(shared_data):
    (job,) = find_jobs(shared_data / "real" / "droid_cosmos_v3", AuditOptions())
    with open_input(job) as opened:
        recording, ((name, source),) = opened.recording, opened.frames.items()
        (footage,) = track_pictures(recording.streams[name], source).footages(recording)
        return replace(footage, near_ms=12), arms_of(opened, motions_of(recording), {}).models


def test_a_real_cameras_model_earns_its_place(franka):
    footage, arms = franka
    assert learn_camera([footage], arms, None).model


def test_a_mirrored_picture_gets_no_model(franka):
    footage, arms = franka
    flip, shift = np.float32([[-1, 1], [footage.size[0] - 1, 0]])
    frames = [(ns, replace(points, xy=points.xy * flip + shift)) for ns, points in footage.frames]
    assert learn_camera([replace(footage, frames=frames)], arms, None).model is None
