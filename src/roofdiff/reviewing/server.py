"""The server and its routes."""

import mimetypes
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import uvicorn
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from roofdiff.errors import ConflictError, DecisionError, RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.reviewing.edits import EDITS
from roofdiff.reviewing.exporting import ExportOptions
from roofdiff.reviewing.guard import Guard
from roofdiff.reviewing.queries import Filter, Queue
from roofdiff.reviewing.session import Key, Place, Row, Session, Tab
from roofdiff.reviewing.tiles import ZOOMS, Tiles
from roofdiff.reviewing.view import Box
from roofdiff.runs.names import OVERVIEW, PROBABILITY

M = TypeVar("M", bound=BaseModel)
Offset = Annotated[int, Field(gt=-(2**30), lt=2**30)]
STATUSES: dict[type, int] = {ConflictError: 409, DecisionError: 400}
CACHED = {"Cache-Control": "max-age=600"}


class Square(BaseModel):
    layer: str
    zoom: Annotated[int, Field(ge=-20, le=ZOOMS[-1])]
    left: Offset
    top: Offset
    side: Annotated[int, Field(gt=0, le=768)]


@dataclass
class Activity:
    """Middleware that keeps an event set while no request is being answered."""

    app: ASGIApp
    idle: threading.Event
    requests: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.requests += 1
        self.idle.clear()
        try:
            await self.app(scope, receive, send)
        finally:
            self.requests -= 1
            if not self.requests:
                self.idle.set()


def application(session: Session, token: str) -> Starlette:
    run = session.run
    tiles = Tiles(session.comparison, run.folder / PROBABILITY)
    # Windows may map these suffixes to text/plain, which a browser then refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")

    def tile(request: Request) -> Response:
        at = Square.model_validate(request.path_params)
        window = PixelBox(at.left, at.top, at.left + at.side, at.top + at.side)
        if at.layer == "unassessed":
            return Response(tiles.unassessed(at.zoom, window), 200, CACHED, "image/png")
        if at.layer not in tiles.views.get(at.zoom, ()):
            raise HTTPException(400, "That image is not served at this zoom.")
        return Response(tiles.picture(at.layer, at.zoom, window), 200, CACHED, "image/jpeg")

    def route(name: str, form: type[M], act: Callable[[M], Any], method: str = "GET") -> Route:
        async def respond(request: Request) -> Response:
            if request.path_params["run"] != run.record.id:  # ids differ between runs
                raise HTTPException(410, "The run has been replaced. Reload this page.")
            if method == "POST":
                message = form.model_validate_json(await request.body())
            else:
                message = form.model_validate(dict(request.query_params))
            return JSONResponse(await run_in_threadpool(act, message))

        return Route(f"/runs/{{run}}/{name}", respond, methods=[method])

    routes = [
        Route("/run", lambda _: JSONResponse(session.facts())),
        Route("/runs/{run}/overview.jpg", lambda _: FileResponse(run.folder / OVERVIEW)),
        Route("/runs/{run}/tiles/{layer}/{zoom}/{left}/{top}/{side}", tile),
        route("queue", Queue, session.queue, "POST"),
        route("count", Filter, session.count),
        route("selection", Filter, session.selection),
        route("totals", Tab, session.totals),
        route("view", Box, session.in_view),
        route("lines", Box, session.lines),
        route("search", Key, session.search),
        route("at", Place, session.at),
        route("building", Row, session.building),
        route("parcel", Row, session.parcel),
        route("footprint", Key, session.footprint),
        route("hidden", Key, session.next_hidden),
        route("export", ExportOptions, session.exporter.write, "POST"),
        *(route(name, form, partial(session.edit, name), "POST") for name, form in EDITS.items()),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes, middleware=[Middleware(Activity, session.idle)])],
        middleware=[Middleware(Guard, token=token)],
        exception_handlers={ValidationError: _explained, RoofdiffError: _explained},
    )


@contextmanager
def serving(app: Starlette, listener: socket.socket) -> Iterator[None]:
    """Serve the application from the start of the block, and after its end until Ctrl-C.

    The server has a thread of its own, because a notebook's thread already has an event loop.
    """
    config = uvicorn.Config(app, log_level="warning", proxy_headers=False, ws="none")
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    with suppress(KeyboardInterrupt), server.capture_signals():
        try:
            yield
            while thread.is_alive():
                thread.join(0.2)  # on Windows, an endless wait would not notice Ctrl-C
        finally:
            server.should_exit = True
            thread.join()


def _explained(_: Request, error: Exception) -> Response:
    if not isinstance(error, RoofdiffError):
        return PlainTextResponse(str(error), 400)
    return PlainTextResponse(error.for_command_line(), STATUSES.get(type(error), 503))
