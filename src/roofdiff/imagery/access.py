"""Thread-safe raster reading through GDAL, with few open files and errors that suggest a fix."""

import logging
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio._path import _UnparsedPath
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from roofdiff._support.parallel import usable_cores
from roofdiff.errors import FormatError, RoofdiffError, public
from roofdiff.geo.locations import TIMEOUT_SECONDS, is_remote, is_virtual

T = TypeVar("T")

GDAL_ERRORS = (RasterioError, CPLE_BaseError)
RETRY_SECONDS = (0.2, 1, 3)
NO_RANGES = "Range downloading not supported"  # in GDAL's message
FINAL_ERRORS = f"(response|status) code: 4(?!29)|not recognized as|{NO_RANGES}"  # are not retried
PROPRIETARY = {".sid": "MrSID", ".ecw": "ECW"}
# A local file is not opened with drivers that fetch from servers, or that read tables and pages.
SKIPPED_DRIVERS = {"WMS", "WMTS", "WCS", "STACIT", "STACTA", "KMLSUPEROVERLAY", "XYZ", "PDF"}

_reading = threading.local()  # `complaints` holds the JPEG warnings of this thread's read


def allow_missing_georeference() -> None:
    """Silence rasterio's warning about non-georeferenced images, for the whole process.

    The filter is never removed, because `warnings.catch_warnings` is not thread-safe.
    """
    warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio|roofdiff")


def gdal_settings(location: str = "") -> rasterio.Env:
    """Return the GDAL configuration for reading a file or URL."""
    return rasterio.Env(
        GDAL_CACHEMAX=128 * 2**20,
        VRT_SHARED_SOURCE=0,
        GTIFF_IMPLICIT_JPEG_OVR="YES",  # scaled decoding, which a caller's open dataset turns off
        GDAL_MAX_DATASET_POOL_SIZE=24 + 4 * usable_cores(),  # open VRT sources; each has buffers
        GDAL_PNG_WHOLE_IMAGE_OPTIM="NO",  # that fast path does not detect a truncated file
        GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR" if is_remote(location) else "FALSE",
        CPL_VSIL_CURL_NON_CACHED="/vsicurl/",  # or a truncated response would stay in the cache
        GDAL_HTTP_MAX_RETRY=3,
        GDAL_HTTP_RETRY_DELAY=1,
        GDAL_HTTP_CONNECTTIMEOUT=TIMEOUT_SECONDS,
        GDAL_HTTP_LOW_SPEED_TIME=TIMEOUT_SECONDS,
        GDAL_HTTP_LOW_SPEED_LIMIT=1,
    )


def read_file(location: str | Path, reader: Callable[[DatasetReader], T]) -> T:
    """Open a file, return the result of `reader` on it, and close it."""
    return Handles(kept=0).read(str(location), reader)


class Handles:
    """A small pool of open datasets. Each is used by one thread at a time, as GDAL requires."""

    def __init__(self, kept: int = 16) -> None:
        self._kept = kept
        self._idle: list[tuple[tuple[str, int | None], DatasetReader]] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type["Handles"], tuple[int]]:
        return Handles, (self._kept,)  # open datasets cannot be pickled; start an empty pool

    def read(
        self, location: str, reader: Callable[[DatasetReader], T], overview: int | None = None
    ) -> T:
        """Return `reader(dataset)`. Retries remote reads; GDAL errors become `RoofdiffError`."""
        pauses = list(RETRY_SECONDS) if is_remote(location) else []
        while True:
            started = time.monotonic()
            try:
                with gdal_settings(location):
                    return self._lend((location, overview), reader)
            except GDAL_ERRORS as error:
                stalled = is_remote(location) and time.monotonic() - started >= TIMEOUT_SECONDS
                detail = public(str(error.__cause__ or error)).rstrip(". ")
                if stalled or not pauses or re.search(FINAL_ERRORS, detail):
                    # Drop the original exception, whose text may contain a password.
                    raise _read_error(location, detail, stalled) from None
                time.sleep(pauses.pop(0))

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()

    def _lend(self, key: tuple[str, int | None], reader: Callable[[DatasetReader], T]) -> T:
        with self._lock:
            places = [place for place, (other, _) in enumerate(self._idle) if other == key]
            dataset = self._idle.pop(places[-1])[1] if places else None
        dataset = dataset or _open(*key)
        try:
            with _raising_on_corrupt_jpeg():
                result = reader(dataset)
        except BaseException:
            dataset.close()
            raise
        with self._lock:
            self._idle.append((key, dataset))
            if len(self._idle) > self._kept:
                self._idle.pop(0)[1].close()
        return result


def _open(location: str, overview: int | None) -> DatasetReader:
    allow_missing_georeference()
    options: dict[str, object] = {} if overview is None else {"overview_level": overview}
    if is_virtual(location.removeprefix("/vsizip/")):
        dataset = rasterio.open(location, sharing=False, **options)
    else:
        dataset = open_with(_file_drivers(), location, **options)
    # Apply a JPEG's EXIF orientation, unless it has a world file, which refers to stored pixels.
    turned = dataset.driver == "JPEG" and dataset.tags().get("EXIF_Orientation", "1") != "1"
    if not (turned and dataset.transform.is_identity):
        return dataset
    dataset.close()
    return rasterio.open(location, sharing=False, APPLY_ORIENTATION="YES", **options)


def open_with(drivers: list[str], name: str, **options: object) -> DatasetReader:
    """Open a dataset with only these drivers. Unlike `rasterio.open`, leaves the name as it is."""
    return DatasetReader(_UnparsedPath(name), driver=drivers, sharing=False, **options)


@cache
def _file_drivers() -> list[str]:
    with rasterio.Env() as gdal:
        return [driver for driver in gdal.drivers() if driver not in SKIPPED_DRIVERS]


def _note_corrupt_jpeg(record: logging.LogRecord) -> bool:
    if "Corrupt JPEG data" in record.getMessage():
        vars(_reading).setdefault("complaints", []).append(record.getMessage())
    return True


# libjpeg decodes damaged data to wrong pixels, and GDAL only logs a warning about it.
logging.getLogger("rasterio._err").addFilter(_note_corrupt_jpeg)


@contextmanager
def _raising_on_corrupt_jpeg() -> Iterator[None]:
    _reading.complaints = complaints = list[str]()
    yield
    if complaints:
        raise RasterioError(complaints[0])


def _read_error(location: str, detail: str, stalled: bool) -> RoofdiffError:
    if kind := PROPRIETARY.get(Path(location).suffix.lower()):
        cause = f"{kind} is a proprietary format that roofdiff cannot read"
        fix = "Convert it to GeoTIFF with QGIS, or with gdal_translate from OSGeo4W."
    elif stalled:
        cause = f"the server stopped answering for {TIMEOUT_SECONDS} seconds"
        fix = "Check the server and the connection, then repeat the command to resume."
    elif NO_RANGES in detail:
        cause = "the server does not send parts of a file (HTTP range requests)"
        fix = "Download the file, and pass its path."
    elif "not recognized as" in detail:
        fix = "Pass a GeoTIFF, VRT, JPEG 2000, IMG, PNG or JPEG; gdal_translate converts others."
        return FormatError(location, "not an image in a known format", fix)
    elif is_remote(location):
        cause = f"cannot be fetched as an image ({detail})"
        fix = "Check the address and the connection, then run the same command again."
    elif re.search("No such file|does not exist|Permission denied", detail):
        cause = f"cannot be opened ({detail})"
        fix = "Check that it, and every file that it refers to, is there and readable."
    else:
        cause = f"cannot be read; it is truncated or damaged ({detail})"
        fix = "Copy or download it again."
    return RoofdiffError(location, cause, fix)
