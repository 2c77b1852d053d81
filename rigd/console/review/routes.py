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


def review_routes(store: ReviewStore) -> list[Route]:
    def episodes(request: Request) -> Response:
        given = request.query_params
        query = {key: given.getlist(key) for key in given if key != "limit"}
        return reply(store.listing(query, whole_number(request, "limit", PAGE_ROWS)))

    def episode(request: Request) -> Response:
        return reply(store.details(request.path_params["id"]))

    def camera_video(request: Request) -> Response:
        episode_id, camera = request.path_params["id"], request.path_params["camera"]
        return video(store, episode_id, camera, request.headers.get("range", ""))

    async def label(request: Request) -> Response:
        await run_in_threadpool(store.label, request.path_params["id"], await read_object(request))
        return await run_in_threadpool(episode, request)

    def second_reviews(request: Request) -> Response:
        reviewer = request.query_params.get("by", "")
        return reply(second_review.report(store.with_histories(), reviewer))

    def blind_playback(request: Request) -> Response:
        """All that a blind reviewer is sent. It holds no label but the instruction."""
        episode_id = request.path_params["id"]
        state = store.state(episode_id)
        with store.open(episode_id) as file:
            return reply(playback(file, state) | {"id": episode_id, "task": state.meta["task"]})

    return [
        Route("/api/episodes", episodes),
        Route("/api/episodes/{id}", episode),
        Route("/api/episodes/{id}/cameras/{camera}.mp4", camera_video),
        Route("/api/episodes/{id}/labels", label, methods=["POST"]),
        Route("/api/second-review", second_reviews),
        Route("/page/playback/{id}", blind_playback),
    ]
