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

from roofdiff.errors import DecisionError, MissingBuildingError, RoofdiffError
from roofdiff.outputs.style import COLOURS
from roofdiff.reviewing import edits, queries
from roofdiff.reviewing.guard import Guard
from roofdiff.reviewing.tiles import ZOOMS, Tiles
from roofdiff.runs.comparison import Compared
from roofdiff.runs.folder import SavedRun
from roofdiff.runs.geopackage import GeoPackage
from roofdiff.runs.gis_edits import take_up_edits
from roofdiff.runs.names import OVERVIEW

M = TypeVar("M", bound=BaseModel)
Place = Annotated[int, Field(gt=-(2**30), lt=2**30)]


class Square(BaseModel):
    date: Literal["before", "after"]
    zoom: Annotated[int, Field(ge=ZOOMS[0], le=ZOOMS[-1])]
    left: Place
    top: Place
    side: Annotated[int, Field(gt=0, le=768)]


def application(run: SavedRun, compared: Compared) -> Starlette:
    tiles, pair = Tiles(compared), compared.pair
    # Windows' registry may call these plain text, which a browser then refuses to run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    with run.layers(writing=True) as layers:
        take_up_edits(layers, run.layout)
        queries.prepare(layers)

    def describe(_: Request) -> Response:
        return JSONResponse(
            {
                "id": run.record.id,
                "name": run.folder.resolve().name,
                "dates": [one.date or Path(one.source).name for one in run.record.inputs.both],
                "size": run.grid.window[2:],
                "pixel_size_m": pair.layout.pixel_size,
                "zooms": [ZOOMS[0], ZOOMS[-1]],
                "colours": COLOURS,
            }
        )

    def tile(request: Request) -> Response:
        at = Square.model_validate(request.path_params)
        picture = tiles.picture(at.date == "after", at.zoom, at.left, at.top, at.side)
        return Response(picture, headers={"Cache-Control": "max-age=600"}, media_type="image/jpeg")

    def route(name: str, form: type[M], act: Callable[[GeoPackage, M], Any], writes: bool) -> Route:
        def transaction(message: M) -> Any:
            with run.layers(writes) as layers:  # on disk before the reply leaves
                return act(layers, message)

        async def respond(request: Request) -> Response:
            if request.path_params["run"] != run.record.id:  # its ids mean other buildings
                raise HTTPException(409, "The run has been replaced. Reload this page.")
            if writes:
                message = form.model_validate_json(await request.body())
            else:
                message = form.model_validate(dict(request.query_params))
            return JSONResponse(await run_in_threadpool(transaction, message))

        return Route(f"/runs/{{run}}/{name}", respond, methods=["POST" if writes else "GET"])

    return Starlette(
        routes=[
            Route("/run", describe),
            Route("/runs/{run}/overview.jpg", lambda _: FileResponse(run.folder / OVERVIEW)),
            Route("/runs/{run}/tiles/{date}/{zoom}/{left}/{top}/{side}.jpg", tile),
            route("queue", queries.Queue, queries.queue, writes=False),
            route("totals", queries.Queue, lambda layers, _: queries.totals(layers), writes=False),
            route("view", queries.Box, queries.in_view, writes=False),
            route("decide", edits.Decision, edits.decide, writes=True),
            route("draw", edits.Drawing, partial(edits.draw, layout=pair.layout), True),
            route("erase", edits.Erasure, edits.erase, writes=True),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
        ],
        middleware=[Middleware(Guard)],
        exception_handlers={
            ValidationError: lambda _, error: PlainTextResponse(str(error), 400),
            MissingBuildingError: lambda _, error: PlainTextResponse(str(error), 404),
            DecisionError: lambda _, error: PlainTextResponse(str(error), 400),
            RoofdiffError: lambda _, error: PlainTextResponse(str(error), 503),
        },
    )
