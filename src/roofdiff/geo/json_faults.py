"""Faults in a JSON layer for which GDAL silently returns too few features."""

import gzip
import re
import zipfile
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from roofdiff.errors import RoofdiffError
from roofdiff.geo.locations import TIMEOUT_SECONDS, is_url
from roofdiff.geo.polygons import Layer

CHUNK_BYTES, OVERLAP_BYTES = 2**24, 1000  # the text is searched in overlapping chunks
FAULTS = {
    rb'"exceededTransferLimit"\s*:\s*true': (
        "is incomplete: the server cut it off (exceededTransferLimit)",
        "Download the whole layer with ogr2ogr or QGIS.",
    ),
    rb'"type"\s*:\s*"(feature|FEATURE)"\s*(,\s*"(geometry|properties|id)"|}\s*(,\s*{|]))': (
        'has a feature whose "type" is misspelt, which GDAL would skip',
        'Change it to "Feature", with a capital F.',
    ),
}


def require_complete(layer: Layer) -> None:
    """Raise an error if the layer's text has one of the faults, or cannot be searched."""
    if not (is_url(layer.location) or Path(layer.source).is_file()):
        return  # only GDAL can read it
    text = b""
    try:
        with _opened(layer) as file:
            while chunk := file.read(CHUNK_BYTES):
                text = text[-OVERLAP_BYTES:] + chunk
                for pattern, (cause, fix) in FAULTS.items():
                    if re.search(pattern, text):
                        raise RoofdiffError(layer.source, cause, fix)
    except (OSError, EOFError, HTTPException):  # the error's text may hold a password
        cause, fix = "cannot be checked for completeness", "Download it, and pass the file."
        raise RoofdiffError(layer.source, cause, fix) from None


def _opened(layer: Layer) -> Any:
    """Return the JSON text as a binary file: at a URL, in a zip, gzipped or plain."""
    if is_url(layer.location):
        return urlopen(layer.location, timeout=TIMEOUT_SECONDS)
    if (member := layer.location.removeprefix(f"/vsizip/{layer.source}/")) != layer.location:
        return zipfile.Path(layer.source, member).open("rb")
    opener = gzip.open if "/vsigzip/" in layer.location else open
    return opener(layer.source, "rb")
