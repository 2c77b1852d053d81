"""The routes that need a daemon."""

import functools
import mimetypes
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from rigd.config.location import run_dir
from rigd.console.live.causes import likely_cause
from rigd.console.live.daemon_client import AsyncClient
from rigd.console.live.previews import Previews
from rigd.console.messages import Json, read_object, reply, whole_number
from rigd.episode.ids import day_of
from rigd.shift.status_types import Status
from rigd.store.store import SHELVES, Store

PUBLIC_COMMANDS = ("start", "stop", "mark")
PHOTO_TYPES = ("image/jpeg", "image/png", "image/webp", "image/gif")
PREVIEWS_STATUS_FRESH_S = 0.5


class LiveRoutes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._daemon = AsyncClient(run_dir(store.root))
        self._previews = Previews(run_dir(store.root))
        self.routes = [
            Route("/api/status", self._status),
            *(Route(f"/api/{name}", self._command, methods=["POST"]) for name in PUBLIC_COMMANDS),
            Route("/page/commands/{name}", self._command, methods=["POST"]),
            Route("/page/status", self._status_for_page),
            Route("/page/previews", self._newest_previews),
            Route("/page/photos/{step:int}", self._photo),
        ]

    async def _status(self, request: Request) -> Response:
        return reply(await self._daemon.status())

    async def _command(self, request: Request) -> Response:
        name = request.scope["path"].rpartition("/")[2]
        return reply(await self._daemon.command(name, await read_object(request)))

    async def _status_for_page(self, request: Request) -> Response:
        status = await self._daemon.status()
        extras = {"likely_cause": likely_cause(status["episodes"]), "tally": self._tally(status)}
        return reply({**status, **extras})

    async def _newest_previews(self, request: Request) -> Response:
        status = await self._daemon.status(PREVIEWS_STATUS_FRESH_S)
        body = await self._previews.after(whole_number(request, "after_us", 0), status)
        return Response(body, media_type="application/octet-stream")

    async def _photo(self, request: Request) -> Response:
        """A reset step's photo. Only a picture that the current task card names is served."""
        card, index = (await self._daemon.status())["card"], request.path_params["step"]
        steps = card["reset_steps"][index : index + 1] if card else []
        photo = steps[0]["photo"] if steps else None
        if not (photo and mimetypes.guess_type(photo)[0] in PHOTO_TYPES and Path(photo).is_file()):
            raise HTTPException(404, "The task card has no such photo.")
        return FileResponse(photo)

    def _tally(self, status: Status) -> Json | None:
        filed = tuple(e["id"] for e in status["episodes"] if e["saved"] is not None)
        return _count_since(self._store, status["shift"]["id"], filed) if status["shift"] else None


@functools.lru_cache(maxsize=1)
def _count_since(store: Store, shift_id: str, filed: tuple[str, ...]) -> Json:
    """Counts a shift's takes by their folders, opening none. `filed` says when to count again."""
    saved, refused = (
        sum(
            episode.stem > shift_id
            for day in (store.root / shelf).glob("*")
            if day.name >= day_of(shift_id)
            for episode in day.glob("*.h5")
        )
        for shelf in SHELVES
    )
    return {"saved": saved, "refused": refused}
