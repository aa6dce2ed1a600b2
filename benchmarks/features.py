"""What each kind of input and record adds to `detect`, as a command and in Python.

Times are CPU seconds. A call in Python is timed once roofdiff is imported. The map service is a
folder of tiles that is served from this machine, so it shows no delay of a real server.
"""

import argparse
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from common import CRS, JPEG, ORIGIN, conclude, measure, read, tiled_pair
from forms import save
from permits import LOT_PX, write_records
from rasterio.vrt import WarpedVRT

import roofdiff
from roofdiff.geo.box import PixelBox
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_files import write_layer
from roofdiff.imagery.services import EDGE

PLAIN, TOWNS = "JPEG GeoTIFFs", ("pardubice/val", "chateaugiron/train")
FINE_M, FINE_TILE_M = 0.15, 300
ZOOM, TILE_PX = 18, 256
MAX_RATIO = 2  # to the time of the plain pair

Case = tuple[list[Any], dict[str, Any]]  # the arguments and keywords of `detect`


def fine_tiles(image: Path) -> Path:
    """Return a folder of the image as 15 cm JPEG tiles, with no overviews."""
    (folder := image.with_suffix(".fine")).mkdir()
    pixels, scale = np.dstack(read(image)), ORIGIN.a / FINE_M
    whole = PixelBox(0, 0, *pixels.shape[1::-1])
    for index, window in enumerate(whole.blocks(round(FINE_TILE_M / ORIGIN.a))):
        fine = cv2.resize(pixels[window.within(whole)], None, None, scale, scale, cv2.INTER_CUBIC)
        place = ORIGIN @ Affine.translation(*window[:2]) @ Affine.scale(1 / scale)
        save(folder / str(index), fine.transpose(2, 0, 1), place, tiled=True, **JPEG)
    return folder


def as_cog(image: Path) -> Path:
    path = image.with_suffix(".cog.tif")
    rasterio.shutil.copy(image, path, driver="COG", compress="jpeg", quality=90)
    return path


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def served(image: Path) -> Iterator[str]:
    """Yield the XYZ template of a server that has the image at one zoom level."""
    (folder := image.with_suffix(".xyz")).mkdir()
    size = 2 * EDGE / TILE_PX / 2**ZOOM
    world = Grid(*(TILE_PX * 2**ZOOM,) * 2, Affine(size, 0, -EDGE, 0, -size, EDGE), "EPSG:3857")
    with rasterio.open(image) as file:
        outline = Grid(file.width, file.height, file.transform, CRS).outline_on(world)
        for tile in PixelBox.around(*outline.bounds).snapped(TILE_PX).blocks(TILE_PX):
            with WarpedVRT(file, resampling=2, **vars(world.cropped(tile))) as view:
                name = f"{ZOOM}-{tile.left // TILE_PX}-{tile.top // TILE_PX}.jpg"
                cv2.imwrite(folder / name, np.dstack(view.read()[::-1]))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{{z}}-{{x}}-{{y}}.jpg"
        server.shutdown()


def cases(pair: list[Path], side: int, service: str) -> dict[str, Case]:
    grid, folder = Grid(side, side, ORIGIN, CRS), pair[0].parent
    _, parcels, permits = write_records(grid, 3 * (side // LOT_PX) ** 2, folder)
    wards = shapely.box(*np.transpose(grid.window.blocks(side // 4)))
    write_layer(zones := folder / "wards.gpkg", "wards", wards, {"ward": np.arange(16)}, grid)
    dates = {"dates": ("2019", "2024")}
    return {
        PLAIN: (pair, {}),
        "COGs": (list(map(as_cog, pair)), {}),
        "15 cm tiles": (list(map(fine_tiles, pair)), {}),
        "a map service": ([pair[0], service], {"aoi": zones}),
        "parcels and permits": (pair, dates | {"parcels": parcels, "permits": permits}),
        "zones": (pair, {"zones": zones}),
        "history": (pair, dates | {"history": {"2021": pair[0]}}),
    }


def as_flags(options: dict[str, Any]) -> Iterator[object]:
    for name, value in options.items():
        yield f"--{name}"
        if isinstance(value, dict):
            yield from (f"{date}={image}" for date, image in value.items())
        else:
            yield from value if isinstance(value, tuple) else [value]


def timed(name: str, case: Case, output: Path) -> float:
    """Print a row of the table, and return the command's time."""
    inputs, options = case
    command = measure("detect", *inputs, *as_flags(options), "-o", output / "command").cpu_seconds
    started = time.process_time()
    roofdiff.detect(*inputs, output / "python", **options)
    python = time.process_time() - started
    export = measure("export", output / "command", "-o", output / "export").cpu_seconds
    print(f"| {name} | {command:.1f} | {python:.1f} | {export:.1f} |", flush=True)
    return command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders levir and towns")
    parser.add_argument("--sides", type=int, nargs="+", default=[1024, 4096], help="in pixels")
    options, targets = parser.parse_args(), {}
    print("| Input | Command | Python | `export` |\n|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        for side in options.sides:
            pair = tiled_pair(options.data / "levir", side, folder := Path(scratch, str(side)))
            with served(pair[1]) as service:
                seconds = {
                    name: timed(f"{side} px, {name}", case, folder / name)
                    for name, case in cases(pair, side, service).items()
                }
            worst = max(seconds, key=seconds.__getitem__)
            ratio = seconds[worst] / seconds[PLAIN]
            title = f"{side} px: at most {ratio:.2f} times as long, with {worst}; of {MAX_RATIO}"
            targets[title] = ratio <= MAX_RATIO
        for town in TOWNS:
            inputs = [options.data / "towns" / town / name for name in ("footprints.gpkg", "image")]
            timed(f"{town}, against its footprints", (inputs, {}), Path(scratch, town))
    conclude(targets)


if __name__ == "__main__":
    main()
