"""The server's routes."""

import mimetypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from roofdiff.errors import ConflictError, DecisionError, RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.reviewing.edits import EDITS
from roofdiff.reviewing.guard import Guard
from roofdiff.reviewing.queries import Filter, Queue
from roofdiff.reviewing.session import Delivery, Ids, Session
from roofdiff.reviewing.tiles import ZOOMS, Tiles
from roofdiff.reviewing.view import Box
from roofdiff.runs.names import OVERVIEW, PROBABILITY

M = TypeVar("M", bound=BaseModel)
Place = Annotated[int, Field(gt=-(2**30), lt=2**30)]
CACHED = {"Cache-Control": "max-age=600"}


class Square(BaseModel):
    layer: Literal["before", "after", "unassessed"]
    zoom: Annotated[int, Field(ge=-20, le=ZOOMS[-1])]
    left: Place
    top: Place
    side: Annotated[int, Field(gt=0, le=768)]


def application(session: Session) -> Starlette:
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
        if at.zoom not in ZOOMS:
            raise HTTPException(400, "The imagery is not served at this zoom.")
        return Response(
            tiles.picture(at.layer == "after", at.zoom, window), 200, CACHED, "image/jpeg"
        )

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

    return Starlette(
        routes=[
            Route("/run", lambda _: JSONResponse(session.facts())),
            Route("/runs/{run}/overview.jpg", lambda _: FileResponse(run.folder / OVERVIEW)),
            Route("/runs/{run}/tiles/{layer}/{zoom}/{left}/{top}/{side}", tile),
            route("queue", Queue, session.queue),
            route("buildings", Ids, session.buildings),
            route("count", Filter, session.count),
            route("totals", Filter, session.totals),
            route("view", Box, session.in_view),
            route("lines", Box, session.lines),
            route("export", Delivery, session.export, "POST"),
            *(
                route(name, form, partial(session.edit, name), "POST")
                for name, form in EDITS.items()
            ),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
        ],
        middleware=[Middleware(Guard)],
        exception_handlers={
            ValidationError: lambda _, error: PlainTextResponse(str(error), 400),
            ConflictError: lambda _, error: PlainTextResponse(str(error), 409),
            DecisionError: lambda _, error: PlainTextResponse(str(error), 400),
            RoofdiffError: lambda _, error: PlainTextResponse(str(error), 503),
        },
    )
