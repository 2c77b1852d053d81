"""The routes that need only a store. Starlette runs those that read files in threads."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rigd.console.messages import Json, read_object, reply, whole_number
from rigd.console.review import second_review
from rigd.console.review.filters import open_choices, select
from rigd.console.review.labelling import label
from rigd.console.review.library import Library
from rigd.console.review.playback import playback
from rigd.console.review.video import video
from rigd.episode.reader import open_episode
from rigd.episode.store import Store

PAGE_ROWS = 200


class ReviewRoutes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._library = Library(store)
        self.routes = [
            Route("/api/episodes", self._episodes),
            Route("/api/episodes/{id}", self._episode),
            Route("/api/episodes/{id}/cameras/{camera}.mp4", self._video),
            Route("/api/episodes/{id}/labels", self._label, methods=["POST"]),
            Route("/api/second-review", self._second_review),
            Route("/page/playback/{id}", self._playback),
        ]

    def _episodes(self, request: Request) -> Response:
        episodes, problems = self._library.listing()
        rows = [episode.row for episode in episodes]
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
        return reply(self._details(request.path_params["id"]))

    def _video(self, request: Request) -> Response:
        path = self._library.path(request.path_params["id"])
        return video(path, request.path_params["camera"], request.headers.get("range", ""))

    async def _label(self, request: Request) -> Response:
        episode_id, change = request.path_params["id"], await read_object(request)
        await run_in_threadpool(label, self._store, self._library.path(episode_id), change)
        return reply(await run_in_threadpool(self._details, episode_id))

    def _second_review(self, request: Request) -> Response:
        episodes, _ = self._library.listing()
        return reply(second_review.report(episodes, request.query_params.get("by", "")))

    def _playback(self, request: Request) -> Response:
        """It holds no label, and so is all that a blind reviewer is sent."""
        path = self._library.path(request.path_params["id"])
        with open_episode(path) as episode:
            task = episode.meta["task"]
        return reply(playback(path) | {"id": path.stem, "task": task})

    def _details(self, episode_id: str) -> Json:
        with open_episode(self._library.path(episode_id)) as episode:
            entries = self._library.history(episode_id)
            history = [entry.model_dump(mode="json", exclude_unset=True) for entry in entries]
            return {"meta": episode.meta, "verdict": episode.verdict, "history": history}
