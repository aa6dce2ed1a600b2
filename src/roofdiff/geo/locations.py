"""The names that users give their data, as GDAL takes them."""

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
    """Whether only GDAL can open it: a URL, a `/vsi` path or a subdataset."""
    return bool(re.match(r"/vsi|[\w+]{2,}://|[A-Z][A-Z0-9_]+:", location))


def absolute(source: StrPath) -> str:
    location = os.fspath(source)
    return location if is_virtual(location) else str(Path(location).expanduser().absolute())


def split_layer(source: StrPath) -> tuple[str, str | None]:
    """The absolute location in "FILE|layername=NAME", and the name if there is one."""
    location, _, name = os.fspath(source).partition(LAYER)
    return absolute(location), name.partition("|")[0] or None


def archive_members(archive: str) -> list[str]:
    """The `/vsizip/` paths of all that a zip file holds, without hidden files."""
    try:
        with zipfile.ZipFile(archive) as opened:
            files = list(map(PurePosixPath, opened.namelist()))
    except (OSError, zipfile.BadZipFile) as error:
        cause = f"cannot be read as a zip ({error})"
        raise RoofdiffError(archive, cause, "Copy it again.") from error
    members = {member for file in files for member in (file, file.parent)}  # a .gdb is a folder
    return sorted(f"/vsizip/{archive}/{m}" for m in members if m.name and m.name[0] != ".")


def public(text: str) -> str:
    """Text without the passwords and signed queries of any address in it."""
    return re.sub(r"(?<=://)[^/\s]*@|\?[^\s?]*=\S*", "", text)


def short_name(source: StrPath) -> str:
    """The last part of a path or address, which says nothing of the computer that it is on."""
    return PureWindowsPath(public(os.fspath(source))).name or "."  # it splits on both slashes
