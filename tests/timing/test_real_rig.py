"""On a real Franka, the right model earns its place."""

from dataclasses import replace

from rigd.audit.inputs import open_input
from rigd.audit.jobs import AuditOptions, find_jobs
from rigd.audit.pictures import track_pictures
from rigd.audit.tracked import arms_of, motions_of
from rigd.timing.learning.learn import learn_camera


def real_franka(shared_data):
    (job,) = find_jobs(shared_data / "real" / "droid_cosmos_v3", AuditOptions())
    with open_input(job) as opened:
        recording, ((name, source),) = opened.recording, opened.frames.items()
        (footage,) = track_pictures(recording.streams[name], source).footages(recording)
        return replace(footage, near_ms=12), arms_of(opened, motions_of(recording), {}).models


def test_a_real_cameras_model_earns_its_place(shared_data):
    footage, arms = real_franka(shared_data)
    assert learn_camera([footage], arms, None).model
