"""A camera's MP4, whole or in ranges, straight from the episode file."""

import re
from collections.abc import Iterator

from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from rigd.console.review.review_store import ReviewStore
from rigd.episode import layout

# A browser has six connections to a host, and a long reply would hold one while it plays.
MAX_RANGE_BYTES = 4 << 20
ONE_RANGE = re.compile(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))")


def video(library: ReviewStore, episode_id: str, camera: str, range_header: str) -> Response:
    with library.open(episode_id) as file:
        cameras = file[layout.GROUPS["camera"]]
        if camera not in list(cameras):
            raise HTTPException(404, f"No camera '{camera}'. There are: {', '.join(cameras)}.")
        name, size = cameras[camera]["video"].name, len(cameras[camera]["video"])
    status, start, stop, headers = 200, 0, size, {"Accept-Ranges": "bytes"}
    if wanted := ONE_RANGE.fullmatch(range_header):
        first, last, suffix = wanted.groups()
        start = max(0, size - int(suffix)) if suffix else int(first)
        stop = min(size, int(last) + 1 if last else size, start + MAX_RANGE_BYTES)
        if start >= stop:
            return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
        status, headers["Content-Range"] = 206, f"bytes {start}-{stop - 1}/{size}"
    headers["Content-Length"] = str(stop - start)
    chunks = _chunks(library, episode_id, name, start, stop)
    return StreamingResponse(chunks, status, headers, "video/mp4")


def _chunks(
    library: ReviewStore, episode_id: str, name: str, start: int, stop: int
) -> Iterator[bytes]:
    for at in range(start, stop, MAX_RANGE_BYTES):
        with library.open(episode_id) as file:
            chunk = file[name][at : min(stop, at + MAX_RANGE_BYTES)].tobytes()
        yield chunk
