"""The routes that need only a store. Starlette runs those that read files in threads."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rigd.console.messages import read_object, reply, whole_number
from rigd.console.review import second_review
from rigd.console.review.filters import open_choices, select
from rigd.console.review.labelling import label
from rigd.console.review.playback import playback
from rigd.console.review.review_store import ReviewStore
from rigd.console.review.video import video
from rigd.store.backends import StoreBackend

PAGE_ROWS = 200


class ReviewRoutes:
    def __init__(self, place: StoreBackend) -> None:
        self._library = ReviewStore(place)
        self.routes = [
            Route("/api/episodes", self._episodes),
            Route("/api/episodes/{id}", self._episode),
            Route("/api/episodes/{id}/cameras/{camera}.mp4", self._video),
            Route("/api/episodes/{id}/labels", self._label, methods=["POST"]),
            Route("/api/second-review", self._second_review),
            Route("/page/playback/{id}", self._playback),
        ]

    def _episodes(self, request: Request) -> Response:
        rows, problems = self._library.rows()
        query = {key: value for key, value in request.query_params.items() if key != "limit"}
        found = select(rows, query)
        return reply(
            {
                "episodes": found[: whole_number(request, "limit", PAGE_ROWS)],
                "found": len(found),
                "choices": open_choices(rows),
                "unreadable": problems,
            }
        )

    def _episode(self, request: Request) -> Response:
        return reply(self._library.details(request.path_params["id"]))

    def _video(self, request: Request) -> Response:
        episode_id, camera = request.path_params["id"], request.path_params["camera"]
        return video(self._library, episode_id, camera, request.headers.get("range", ""))

    async def _label(self, request: Request) -> Response:
        episode_id, change = request.path_params["id"], await read_object(request)
        await run_in_threadpool(label, self._library, episode_id, change)
        return await run_in_threadpool(self._episode, request)

    def _second_review(self, request: Request) -> Response:
        reviewer = request.query_params.get("by", "")
        return reply(second_review.report(self._library.with_histories(), reviewer))

    def _playback(self, request: Request) -> Response:
        """It holds no label but the instruction, and so is all that a blind reviewer is sent."""
        episode_id = request.path_params["id"]
        task = self._library.details(episode_id)["meta"]["task"]
        with self._library.open(episode_id) as file:
            return reply(playback(file) | {"id": episode_id, "task": task})
