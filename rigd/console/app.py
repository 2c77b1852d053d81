"""The console's routes. Those under /api are public; those under /page change with the page."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from rigd.console.live.routes import LiveRoutes
from rigd.console.messages import explain, reply
from rigd.console.review.review_store import ReviewStore
from rigd.console.review.routes import ReviewRoutes
from rigd.daemon.speaker import TUNES
from rigd.errors import RigdError
from rigd.store.catalog import EVERYTHING
from rigd.store.filters import Filters
from rigd.store.store import Store

PAGE = Path(__file__).with_name("page")


def new_app(store: Store, is_live: bool, filters: Filters = EVERYTHING) -> Starlette:
    """The console of a store. It has Review, and if it `is_live` the views of its daemon."""

    async def page(request: Request) -> Response:
        return FileResponse(PAGE / "index.html")

    async def setup(request: Request) -> Response:
        return reply({"live": is_live, "store": store.address().split("/")[-1], "tunes": TUNES})

    return Starlette(
        routes=[
            Route("/", page),
            Route("/page/setup", setup),
            *(LiveRoutes(store).routes if is_live else []),
            *ReviewRoutes(ReviewStore(store, filters)).routes,
            Mount("/page", StaticFiles(directory=PAGE)),
        ],
        exception_handlers=dict.fromkeys(
            (HTTPException, RigdError, OSError, ClientDisconnect), explain
        ),
    )
