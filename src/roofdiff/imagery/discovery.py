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
from roofdiff.errors import RoofdiffError
from roofdiff.geo.locations import archive_members, is_url, is_virtual, public, split_layer

PROPRIETARY = {".sid": "MrSID", ".ecw": "ECW"}
ENDINGS = {".tif", ".tiff", ".jp2", ".j2k", ".img", ".png", ".jpg", ".jpeg", ".bmp", ".webp"}
TIMEOUT_SECONDS = 20  # how long a server may send nothing


def images_in(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if _is_image(path))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in {*ENDINGS, *PROPRIETARY} and not path.name.startswith(".")


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.name.startswith(".")


def locate(source: str) -> list[str]:
    """Return the image locations in a file, GeoPackage table, zip, folder, glob or URL."""
    location, table = split_layer(source)
    if table:
        return [f'GPKG:"{location}":{table}']
    if is_virtual(location):
        return [location]
    path = Path(location)
    try:
        if path.is_dir():
            found = without_results(images_in(path)) or without_results(images_in(path, "**/*"))
            found = found or sorted(filter(_is_archive, path.glob("**/*")))
            cause = "the folder holds no image"
        elif path.exists():
            found, cause = [path], "the archive holds no image"
        else:
            matches = sorted(map(Path, glob.glob(location, recursive=True)))  # noqa: PTH207
            found = without_results([m for m in matches if _is_image(m) or _is_archive(m)])
            cause = "no such file"
    except OSError as error:
        raise RoofdiffError(source, str(error.strerror), "Check the path.") from error
    if not (images := [image for file in found for image in _unpacked(file)]):
        raise RoofdiffError(source, cause, "Give an image, a folder of tiles, a glob or a URL.")
    return images


def _unpacked(path: Path) -> list[str]:
    if not _is_archive(path):
        return [str(path)]
    return [member for member in archive_members(str(path)) if _is_image(Path(member))]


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
