"""`rigd review` on a real S3 server."""

import h5py

from tests.console.serving import serving


def test_a_bucket_is_listed_played_and_labelled(shelf, bucket):
    path = shelf.add("refused")
    bucket.put(str(path.relative_to(shelf.root)), path.read_bytes())
    with h5py.File(path) as file:
        video = file["cameras/top/video"][()].tobytes()
    episode = f"/api/episodes/{path.stem}"
    with serving("review", bucket.address) as review:
        reply = review.http.get(f"{episode}/cameras/top.mp4", headers={"Range": "bytes=9-"})
        assert reply.content == video[9:]
        assert len(review.http.get(f"/page/playback/{path.stem}").json()["cameras"]) == 1
        review.http.post(f"{episode}/labels", json={"by": "bo", "outcome": "failure"})
        (row,) = review.http.get("/api/episodes").json()["episodes"]
    assert (row["id"], row["outcome"], row["saved"]) == (path.stem, "failure", False)
    assert len(bucket.keys("labels/")) == 1
