"""Parsing the paths, URLs and layer names that users pass, for GDAL."""

import os
import re
import zipfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.request import url2pathname

from roofdiff._support.types import StrPath
from roofdiff.errors import RoofdiffError, public

TIMEOUT_SECONDS = 20  # how long a server may send nothing
LAYER = "|layername="  # as QGIS writes it
BANDS = "|bands="  # the red, green and blue bands of one image
OPTION = r"""subset=(?:'[^']*'|"[^"]*"|\|\||[^|])*|[^|]+"""  # SQL may have bars of its own


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def is_remote(location: str) -> bool:
    return bool(re.search(r"(https?|s3|gs|az)://|/vsi(curl|s3|gs|az)", location))


def is_virtual(location: str) -> bool:
    """Return whether only GDAL can open it: a URL, a `/vsi` path or a subdataset."""
    return bool(re.match(r"/vsi|[\w+]{2,}://|[A-Z][A-Z0-9_]+:", location))


def absolute(source: StrPath) -> str:
    if (location := os.fspath(source)).startswith("file://"):
        location = url2pathname(location.removeprefix("file://").removeprefix("localhost"))
    return location if is_virtual(location) else str(Path(location).expanduser().absolute())


def split_options(source: StrPath, known: Collection[str]) -> tuple[str, dict[str, str]]:
    """Split "FILE|KEY=VALUE|..." into the absolute location and its options. Others are errors."""
    location, options = _split(source)
    if unknown := [key for key in options if key not in known]:
        fix = f"Remove it. The options are {', '.join(f'|{key}=' for key in known)}."
        raise RoofdiffError(location, f'the option "|{unknown[0]}" is not understood', fix)
    return location, options


def split_layer(source: StrPath) -> tuple[str, str | None]:
    """Split "FILE|layername=NAME" into the absolute location and the name, or None."""
    location, options = _split(source)
    return location, options.get("layername") or None


def _split(source: StrPath) -> tuple[str, dict[str, str]]:
    if os.path.lexists(whole := absolute(source)):  # a file's own name may contain a bar
        return whole, {}
    location, _, rest = os.fspath(source).partition("|")
    pairs = (option.partition("=") for option in re.findall(OPTION, rest))
    return absolute(location), {key: value for key, _, value in pairs}


def archive_members(archive: str) -> list[str]:
    """Return the `/vsizip/` paths of a zip's files and geodatabases, except hidden ones."""
    try:
        with zipfile.ZipFile(archive) as opened:
            files = [
                PurePosixPath(file.filename) for file in opened.infolist() if not file.is_dir()
            ]
    except (OSError, zipfile.BadZipFile) as error:
        cause = f"cannot be read as a zip ({error})"
        raise RoofdiffError(archive, cause, "Copy it again.") from error
    members = {file.parent if file.parent.suffix == ".gdb" else file for file in files}
    return sorted(f"/vsizip/{archive}/{m}" for m in members if m.name and m.name[0] != ".")


def short_name(source: StrPath) -> str:
    """Return the last part of a path or URL, which does not reveal the user's folders."""
    location, bar, options = public(os.fspath(source)).partition("|")
    return (PureWindowsPath(location).name or ".") + bar + options  # it splits on both slashes
