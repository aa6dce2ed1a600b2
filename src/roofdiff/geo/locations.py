"""Parsing the paths, URLs and layer names that users pass, for GDAL."""

import os
import re
import zipfile
from pathlib import Path, PurePosixPath, PureWindowsPath

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError

LAYER = "|layername="  # as QGIS writes it


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def is_remote(location: str) -> bool:
    return bool(re.search(r"(https?|s3|gs|az)://|/vsi(curl|s3|gs|az)", location))


def is_virtual(location: str) -> bool:
    """Return whether only GDAL can open it: a URL, a `/vsi` path or a subdataset."""
    return bool(re.match(r"/vsi|[\w+]{2,}://|[A-Z][A-Z0-9_]+:", location))


def absolute(source: StrPath) -> str:
    location = os.fspath(source)
    return location if is_virtual(location) else str(Path(location).expanduser().absolute())


def split_layer(source: StrPath) -> tuple[str, str | None]:
    """Split "FILE|layername=NAME" into the absolute location and the name, or None."""
    location, _, name = os.fspath(source).partition(LAYER)
    return absolute(location), name.partition("|")[0] or None


def archive_members(archive: str) -> list[str]:
    """Return the `/vsizip/` paths of a zip's files and their folders, except hidden ones."""
    try:
        with zipfile.ZipFile(archive) as opened:
            files = list(map(PurePosixPath, opened.namelist()))
    except (OSError, zipfile.BadZipFile) as error:
        cause = f"cannot be read as a zip ({error})"
        raise RoofdiffError(archive, cause, "Copy it again.") from error
    members = {member for file in files for member in (file, file.parent)}  # a .gdb is a folder
    return sorted(f"/vsizip/{archive}/{m}" for m in members if m.name and m.name[0] != ".")


def public(text: str) -> str:
    """Return the text with credentials and query strings removed from any URL in it."""
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s?]*=\S*", "", text)


def short_name(source: StrPath) -> str:
    """Return the last part of a path or URL, which does not reveal the user's folders."""
    return PureWindowsPath(public(os.fspath(source))).name or "."  # it splits on both slashes
