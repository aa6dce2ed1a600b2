"""Finding the imagery of STAC items, passed as pystac objects or as JSON."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import urlopen
from xml.etree.ElementTree import Element, ElementTree, SubElement

from rasterio._path import _parse_path
from rasterio.dtypes import dtype_rev, typename_fwd

from roofdiff.errors import RoofdiffError
from roofdiff.geo.locations import BANDS, TIMEOUT_SECONDS, absolute, is_url, is_virtual
from roofdiff.imagery.access import read_file
from roofdiff.imagery.bands import COLOURS, rgb_named

Item = Mapping[str, Any]

IMAGE_ASSETS = "visual", "image", "rgb", "data", "analytic"  # keys and roles of assets, best first
RENDERED = "visual", "rgb"  # assets that an item's own list of bands does not describe
SNIFFED_BYTES = 2**18  # a JSON file that shows no sign of STAC by then is a vector layer


def items_of(given: Any) -> list[Item]:
    """Return the STAC items in an item, an asset, a collection, or its file or URL; else []."""
    if isinstance(given, str | os.PathLike):
        return _items_at(absolute(given))
    if type(given).__module__.startswith("pystac"):
        if hasattr(given, "get_absolute_href"):  # an asset
            owner = given.owner.to_dict(transform_hrefs=False) if given.owner else {}
            return [owner | {"assets": {"image": given.to_dict()}}]
        given = given.to_dict(transform_hrefs=False)
    found = given.get("features", [given]) if isinstance(given, Mapping) else []
    return [item for item in found if "assets" in item]


def _items_at(location: str) -> list[Item]:
    """Return the items in a JSON file or URL. Relative hrefs then refer to that location."""
    path = urlsplit(location).path if is_url(location) else location
    if not re.search(r"(?i)(json|/items/[^/]+|/[^/.]+)$", path):
        return []
    with suppress(OSError, ValueError, TypeError, HTTPException):
        with (
            urlopen(location, timeout=TIMEOUT_SECONDS)
            if is_url(location)
            else Path(path).open("rb") as file
        ):
            start = file.read(SNIFFED_BYTES)
            document = (
                dict(json.loads(start + file.read()))
                if b'"assets"' in start or b"stac_version" in start
                else {}
            )
        if (items := items_of(document)) and is_url(location) and _link(document, "next"):
            fix = "Narrow the search, raise its limit, or save all of its items as one file."
            raise RoofdiffError(location, "is only the first page of a search", fix)
        own = {"links": [{"rel": "self", "href": location}]}
        return [{**item, **own} for item in items]
    return []


def date_of(item: Item) -> str | None:
    """Return the day on which an item was acquired, or the month or year that its range shares."""
    stated = item.get("properties") or {}
    keys = ["datetime"] if stated.get("datetime") else ["start_datetime", "end_datetime"]
    return shared_date([str(stated[key])[:10] for key in keys if stated.get(key)])


def shared_date(days: Sequence[str]) -> str | None:
    """Return the day, month or year in which all of the ISO dates lie, or None."""
    return next((days[0][:n] for n in (10, 7, 4) if len({day[:n] for day in days}) == 1), None)


def image_of(item: Item, stack: Path) -> str | Path:
    """Return the item's RGB image. If each colour is its own asset, writes a VRT to `stack`."""
    own, name = _link(item, "self"), f"STAC item {item.get('id')}"
    assets = {key.lower(): asset for key, asset in item["assets"].items()}
    files = {key: _located(asset["href"], own) for key, asset in assets.items()}
    names = {key: _band_names(asset) for key, asset in assets.items()}
    single = {bands[0].lower(): files[key] for key, bands in names.items() if len(bands) == 1}
    if "visual" not in files and set(COLOURS) <= (single := single | files).keys():
        return _stacked([single[colour] for colour in COLOURS], stack)
    roles = {key: asset.get("roles") or () for key, asset in assets.items()}
    choices = (
        [one] if one in files else [k for k in files if one in roles[k]] for one in IMAGE_ASSETS
    )
    if (key := next((keys[0] for keys in (*choices, list(files)) if len(keys) == 1), None)) is None:
        cause = f"has no asset that is clearly its image, among {', '.join(files) or 'none'}"
        raise RoofdiffError(name, cause, "Pass the href of the image asset.")
    stated = names[key] or ([] if key in RENDERED else _band_names(item.get("properties") or {}))
    rgb = rgb_named(stated, name) if len(stated) >= 3 else None
    return files[key] + (BANDS + ",".join(map(str, rgb)) if rgb else "")


def _band_names(owner: Item) -> list[str]:
    keys = "eo:common_name", "common_name", "name", "description"
    bands = owner.get("bands") or owner.get("eo:bands") or ()
    return [next((str(band[key]) for key in keys if band.get(key)), "") for band in bands]


def _link(document: Item, relation: str) -> str:
    return next((link["href"] for link in document.get("links", ()) if link["rel"] == relation), "")


def _located(href: str, item: str) -> str:
    """Return an asset's location, resolving a relative `href` against that of its item."""
    if is_virtual(href):
        return absolute(href)
    if not is_virtual(item := absolute(item or "item.json")):
        return str(Path(item).parent / href)
    scheme, _, rest = item.partition("://")  # `urljoin` resolves nothing under s3:// or gs://
    return scheme + urljoin(f"http://{rest}", href).removeprefix("http")


def _stacked(files: list[str], path: Path) -> Path:
    profile = read_file(files[0], lambda file: file.profile)
    root = Element(
        "VRTDataset", rasterXSize=str(profile["width"]), rasterYSize=str(profile["height"])
    )
    SubElement(root, "SRS").text = profile["crs"] and profile["crs"].to_wkt()
    SubElement(root, "GeoTransform").text = ",".join(map(str, profile["transform"].to_gdal()))
    for colour, file in zip(COLOURS, files, strict=True):
        band = SubElement(root, "VRTRasterBand", dataType=typename_fwd[dtype_rev[profile["dtype"]]])
        SubElement(band, "ColorInterp").text = colour
        if profile["nodata"] is not None:
            SubElement(band, "NoDataValue").text = str(profile["nodata"])
        name = SubElement(SubElement(band, "SimpleSource"), "SourceFilename")
        name.text = _parse_path(file).as_vsi()  # a VRT needs /vsis3/ for s3://, and so on
    ElementTree(root).write(path, encoding="utf-8")
    return path
