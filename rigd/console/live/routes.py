"""The routes that need a daemon."""

import functools
import mimetypes
from collections.abc import Sequence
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
from rigd.episode.ids import ID_PATTERN, day_of, time_of
from rigd.gates.verdict import Verdict
from rigd.shift.status_types import JudgedTake, UnjudgedTake
from rigd.store.state import current_state
from rigd.store.store import Store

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
        shift, episodes = status["shift"], status["episodes"]
        tally = shift and shift_tally(self._store, shift["id"], episodes)
        return reply({**status, "likely_cause": likely_cause(episodes), "tally": tally})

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


def shift_tally(store: Store, shift_id: str, episodes: Sequence[JudgedTake | UnjudgedTake]) -> Json:
    """How many of a shift's takes are saved and refused now. `episodes` are the status's."""
    days = tuple(day for day in store.days() if day >= day_of(shift_id))
    filed = [episode["id"] for episode in episodes if episode["saved"] is not None]
    logs = [store.backend.versions(f"labels/{day}") for day in days]
    return _count_since(store, shift_id, days, str([filed, logs]))


@functools.lru_cache(maxsize=1)
def _count_since(store: Store, shift_id: str, days: tuple[str, ...], version: str) -> Json:
    """Counts the takes by their latest verdicts, opening none, once for each `version`."""
    verdicts = []
    for day in days:
        histories = store.histories(day)
        for key in store.keys(day):
            if (take := Path(key).stem) > shift_id and ID_PATTERN.fullmatch(take):
                filed = Verdict(saved=key.startswith("episodes/"), gates=())
                meta = {"started_at": time_of(take).isoformat()}
                verdicts.append(current_state(meta, filed, None, histories.get(take, ())).verdict)
    saved = sum(verdict.saved for verdict in verdicts)
    return {"saved": saved, "refused": len(verdicts) - saved}
