"""Finding the image files of an input, and detecting when they have changed."""

import glob
import re
import urllib.request
import uuid
from http.client import HTTPException
from pathlib import Path

import rasterio
from rasterio.io import DatasetReader

from roofdiff._support.workspace import without_results
from roofdiff.errors import RoofdiffError, public
from roofdiff.geo.locations import (
    BANDS,
    TIMEOUT_SECONDS,
    archive_members,
    is_url,
    is_virtual,
    split_options,
)

FETCHED = "fetched-imagery"  # the folder of a run that holds imagery from map services


def locate(source: str) -> list[str]:
    """Return the files that may be images in a file, GeoPackage table, zip, folder, glob or URL.

    GDAL determines which of them are, when it opens them.
    """
    location, options = split_options(source, ("layername", "bands"))
    bands = f"{BANDS}{options['bands']}" if "bands" in options else ""
    if table := options.get("layername"):
        return [f'GPKG:"{location}":{table}{bands}']
    if is_virtual(location):
        return [location + bands]
    path = Path(location)
    try:
        if path.is_dir():
            found, cause = without_results(_files_in(path)), "the folder holds no image"
        elif path.exists():
            found, cause = [path], "the archive holds no image"
        else:
            matches = sorted(map(Path, glob.glob(location, recursive=True)))  # noqa: PTH207
            found, cause = without_results(list(filter(Path.is_file, matches))), "no such file"
    except OSError as error:
        raise RoofdiffError(source, str(error.strerror), "Check the path.") from error
    loose = {file.name for file in found}
    if not (files := [one + bands for file in found for one in _unpacked(file, loose)]):
        raise RoofdiffError(source, cause, "Pass an image, a folder of tiles, a glob or a URL.")
    return files


def _files_in(folder: Path) -> list[Path]:
    """Return the files at any depth, except hidden ones and those that a run has fetched."""
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(
            part.startswith(".") or part == FETCHED for part in path.relative_to(folder).parts
        )
        and path.is_file()
    )


def _unpacked(path: Path, loose: set[str]) -> list[str]:
    """Return a file, or else the members of a zip that have not been extracted beside it."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    return [member for member in archive_members(str(path)) if Path(member).name not in loose]


def version(dataset: DatasetReader) -> list[object]:
    """Return values that change with the pixels: each source file's path, size and mtime."""
    if is_url(dataset.name):
        return _remote_version(dataset.name)
    found: list[object] = [public(dataset.name)]
    for name in dataset.files:
        # Skip the statistics and overviews that a GIS writes beside a file that it displays.
        if name.endswith((".xml", ".ovr")):
            continue
        if is_url(address := name.removeprefix("/vsicurl/")):
            found += _remote_version(address)
        elif path := _file_on_disk(name):
            found.append((str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns))
            if name.lower().endswith(".vrt") and name != dataset.files[0]:
                with rasterio.open(name) as nested:
                    found += version(nested)
        else:
            found.append(uuid.uuid4())  # unknown version: never reuse blocks from an earlier run
    return found


def _file_on_disk(name: str) -> Path | None:
    """Return the file itself, the archive that contains it, or None."""
    path = Path(re.sub(r"^/vsi(zip|tar|gzip|7z)/\{?|\}", "", name) if is_virtual(name) else name)
    return next((place for place in (path, *path.parents) if place.is_file()), None)


def _remote_version(url: str) -> list[object]:
    request = urllib.request.Request(url, headers={"Range": "bytes=0-0"})
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
            marks = [reply.headers[name] for name in ("ETag", "Last-Modified", "Content-Range")]
            return [public(url), *marks]
    except (OSError, HTTPException):  # GDAL may have credentials that urllib lacks
        return [uuid.uuid4()]
