"""Finding the files of a source, and noticing when they change."""

import glob
import re
import urllib.request
import uuid
from http.client import HTTPException
from pathlib import Path

import rasterio
from rasterio.io import DatasetReader

from roofdiff.errors import RoofdiffError

PROPRIETARY = {".sid": "MrSID", ".ecw": "ECW"}
ENDINGS = {".tif", ".tiff", ".jp2", ".j2k", ".img", ".png", ".jpg", ".jpeg", ".bmp", ".webp"}


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def public(text: str) -> str:
    """Text without the passwords and signed queries of any address in it."""
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s?]*=\S*", "", text)


def images_in(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if _is_image(path))


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in {*ENDINGS, *PROPRIETARY} and not path.name.startswith(".")


def locate(source: str) -> list[str]:
    """The files that a path, folder, glob or URL stands for."""
    if is_url(source):
        return [source]
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            found = images_in(path) or images_in(path, "**/*")
            cause = "the folder holds no image"
        elif path.exists():
            return [str(path.absolute())]
        else:
            matches = glob.glob(str(path), recursive=True)  # noqa: PTH207 (may be absolute)
            found = sorted(filter(_is_image, map(Path, matches)))
            cause = "no such file"
    except OSError as error:
        raise RoofdiffError(source, str(error.strerror), "Check the path.") from error
    if not found:
        raise RoofdiffError(source, cause, "Give an image, a folder of tiles, a glob or a URL.")
    return [str(path.absolute()) for path in found]


def version(dataset: DatasetReader) -> list[object]:
    """What changes when the pixels do: sizes and times of the file and of those it refers to."""
    if is_url(dataset.name):
        return _remote_version(dataset.name)
    found: list[object] = []
    for name in dataset.files:
        path = Path(name)
        if is_url(address := name.removeprefix("/vsicurl/")):
            found += _remote_version(address)
        # A GIS adds statistics and pyramids beside any file that it shows.
        elif path.is_file() and path.suffix not in (".xml", ".ovr"):
            found.append((path.name, path.stat().st_size, path.stat().st_mtime_ns))
            if path.suffix.lower() == ".vrt" and not path.samefile(dataset.name):
                with rasterio.open(path) as nested:
                    found += version(nested)
    return found


def _remote_version(url: str) -> list[object]:
    request = urllib.request.Request(url, headers={"Range": "bytes=0-0"})
    try:
        with urllib.request.urlopen(request, timeout=120) as reply:
            marks = [reply.headers[name] for name in ("ETag", "Last-Modified", "Content-Range")]
            return [public(url), *marks]
    except (OSError, HTTPException):  # only GDAL has the credentials
        return [uuid.uuid4()]  # unknown, so no earlier block is trusted
