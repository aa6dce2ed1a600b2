"""Finding the imagery of STAC items, passed as pystac objects or as JSON."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urljoin
from xml.etree.ElementTree import Element, ElementTree, SubElement

from rasterio.dtypes import dtype_rev, typename_fwd

from roofdiff.errors import RoofdiffError
from roofdiff.geo.locations import is_url, is_virtual
from roofdiff.imagery.access import read_file

Item = Mapping[str, Any]

IMAGE_ASSETS = "visual", "image", "rgb", "data", "analytic"  # keys and roles of assets, best first
MAX_ITEM_BYTES = 2**22  # a larger JSON file is assumed to be a vector layer, and is not parsed
COLOURS = "red", "green", "blue"


def items_of(given: Any) -> list[Item]:
    """Return the STAC items in an item, an item collection or a JSON file; otherwise []."""
    if isinstance(given, str | os.PathLike):
        return _items_in(Path(given).expanduser().absolute())
    if type(given).__module__.startswith("pystac"):
        given = given.to_dict(transform_hrefs=False)
    found = given.get("features", [given]) if isinstance(given, Mapping) else []
    return [item for item in found if "assets" in item]


def _items_in(path: Path) -> list[Item]:
    with suppress(OSError, ValueError, TypeError):
        if path.suffix.lower().endswith("json") and path.stat().st_size < MAX_ITEM_BYTES:
            own = {"links": [{"rel": "self", "href": str(path)}]}
            return [{**item, **own} for item in items_of(dict(json.loads(path.read_bytes())))]
    return []


def image_of(item: Item, stack: Path) -> str | Path:
    """Return the item's RGB image. If each colour is its own asset, writes a VRT to `stack`."""
    own = next((link["href"] for link in item.get("links", ()) if link["rel"] == "self"), "")
    assets = {key.lower(): asset for key, asset in item["assets"].items()}
    files = {key: _located(asset["href"], own) for key, asset in assets.items()}
    if "visual" not in files and set(COLOURS) <= files.keys():
        return _stacked([files[colour] for colour in COLOURS], stack)
    for name in IMAGE_ASSETS:
        keys = [name] if name in files else [k for k in files if name in assets[k].get("roles", ())]
        if len(keys) == 1:
            return files[keys[0]]
    if len(files) == 1:
        return files.popitem()[1]
    cause = f"has no asset that is clearly its image, among {', '.join(files) or 'none'}"
    raise RoofdiffError(f"STAC item {item.get('id')}", cause, "Give that asset's href.")


def _located(href: str, item: str) -> str:
    """Return an asset's location, resolving a relative `href` against that of its item."""
    if is_virtual(href):
        return href
    return urljoin(item, href) if is_url(item) else str(Path(item).parent / href)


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
        name.text = f"/vsicurl/{file}" if is_url(file) else file
    ElementTree(root).write(path, encoding="utf-8")
    return path
