"""The routes that need only a store. Starlette runs those that read files in threads."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rigd.console.messages import read_object, reply, whole_number
from rigd.console.review.playback import playback, video
from rigd.console.review.review_store import ReviewStore
from rigd.store import second_review

PAGE_ROWS = 200


class ReviewRoutes:
    def __init__(self, store: ReviewStore) -> None:
        self._store = store
        self.routes = [
            Route("/api/episodes", self._episodes),
            Route("/api/episodes/{id}", self._episode),
            Route("/api/episodes/{id}/cameras/{camera}.mp4", self._video),
            Route("/api/episodes/{id}/labels", self._label, methods=["POST"]),
            Route("/api/second-review", self._second_review),
            Route("/page/playback/{id}", self._playback),
        ]

    def _episodes(self, request: Request) -> Response:
        query = {key: request.query_params.getlist(key) for key in request.query_params}
        query.pop("limit", None)
        return reply(self._store.listing(query, whole_number(request, "limit", PAGE_ROWS)))

    def _episode(self, request: Request) -> Response:
        return reply(self._store.details(request.path_params["id"]))

    def _video(self, request: Request) -> Response:
        episode_id, camera = request.path_params["id"], request.path_params["camera"]
        return video(self._store, episode_id, camera, request.headers.get("range", ""))

    async def _label(self, request: Request) -> Response:
        episode_id, change = request.path_params["id"], await read_object(request)
        await run_in_threadpool(self._store.label, episode_id, change)
        return await run_in_threadpool(self._episode, request)

    def _second_review(self, request: Request) -> Response:
        reviewer = request.query_params.get("by", "")
        return reply(second_review.report(self._store.with_histories(), reviewer))

    def _playback(self, request: Request) -> Response:
        """All that a blind reviewer is sent. It holds no label but the instruction."""
        episode_id = request.path_params["id"]
        task = self._store.state(episode_id).meta["task"]
        with self._store.open(episode_id) as episode:
            return reply(playback(episode) | {"id": episode_id, "task": task})
