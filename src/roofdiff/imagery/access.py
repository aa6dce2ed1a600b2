"""Reading files through GDAL: from any thread, with few open, and with advice when it fails."""

import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from roofdiff._support.parallel import usable_cores
from roofdiff.errors import RoofdiffError
from roofdiff.imagery.discovery import PROPRIETARY, is_url, public

T = TypeVar("T")

GDAL_ERRORS = (RasterioError, CPLE_BaseError)
RETRY_SECONDS = (0.2, 1, 3)


def expect_plain_images() -> None:
    """Silence rasterio's warning about images with no georeference, which roofdiff handles.

    The filter stays once an image was opened: one around each call is not safe across threads.
    """
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")


def gdal_settings(location: str = "") -> rasterio.Env:
    """The GDAL configuration for reading a file or URL."""
    return rasterio.Env(
        GDAL_CACHEMAX=128 * 2**20,
        VRT_SHARED_SOURCE=0,
        GDAL_MAX_DATASET_POOL_SIZE=24 + 4 * usable_cores(),  # files behind VRTs, each with buffers
        GDAL_PNG_WHOLE_IMAGE_OPTIM="NO",  # that shortcut does not notice a truncated file
        GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR" if is_url(location) else "FALSE",
        CPL_VSIL_CURL_NON_CACHED="/vsicurl/",  # or half a reply would outlive its connection
        GDAL_HTTP_MAX_RETRY=3,
        GDAL_HTTP_RETRY_DELAY=1,
        GDAL_HTTP_TIMEOUT=120,
    )


def read_file(location: str | Path, reader: Callable[[DatasetReader], T]) -> T:
    """Open a file, apply `reader` to it, and close it."""
    return Handles(kept=0).read(str(location), reader)


class Handles:
    """A few open files, each lent to one thread at a time, as GDAL requires."""

    def __init__(self, kept: int = 16) -> None:
        self._kept = kept
        self._idle: list[tuple[tuple[str, int | None], DatasetReader]] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type["Handles"], tuple[int]]:
        return Handles, (self._kept,)  # another process opens its own

    def read(
        self, location: str, reader: Callable[[DatasetReader], T], overview: int | None = None
    ) -> T:
        pauses = list(RETRY_SECONDS) if is_url(location) else []
        while True:
            try:
                with gdal_settings(location):
                    return self._lend((location, overview), reader)
            except GDAL_ERRORS as error:
                if not pauses or "response code: 4" in str(error):
                    raise _explained(location, error) from None  # the cause may hold a password
                time.sleep(pauses.pop(0))

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    def _lend(self, key: tuple[str, int | None], reader: Callable[[DatasetReader], T]) -> T:
        with self._lock:
            places = [place for place, (other, _) in enumerate(self._idle) if other == key]
            dataset = self._idle.pop(places[-1])[1] if places else None
        if dataset is None:
            expect_plain_images()
            level = {} if key[1] is None else {"overview_level": key[1]}
            dataset = rasterio.open(key[0], sharing=False, **level)
        try:
            result = reader(dataset)
        except BaseException:
            dataset.close()
            raise
        with self._lock:
            self._idle.append((key, dataset))
            if len(self._idle) > self._kept:
                self._idle.pop(0)[1].close()
        return result


def _explained(location: str, error: Exception) -> RoofdiffError:
    detail = public(str(error.__cause__ or error)).rstrip(". ")
    if kind := PROPRIETARY.get(Path(location).suffix.lower()):
        cause = f"{kind} is a proprietary format that cannot be read here"
        fix = "Convert it to GeoTIFF with QGIS, or with gdal_translate from OSGeo4W."
    elif is_url(location):
        cause = f"cannot be fetched as an image ({detail})"
        fix = "Check the address and the connection, then run the same command again."
    elif "No such file" in detail or "Permission denied" in detail:
        cause = f"cannot be opened ({detail})"
        fix = "Check that it, and every file that it refers to, is there and readable."
    elif "not recognized as" in detail:
        cause = "not an image in a known format"
        fix = "Give a GeoTIFF, VRT, JPEG 2000, IMG, PNG or JPEG; gdal_translate converts others."
    else:
        cause = f"cannot be read; it is truncated or damaged ({detail})"
        fix = "Copy or download it again."
    return RoofdiffError(public(location), cause, fix)
