"""The geometries that GEOS cannot parse, or that are no polygons to it: arcs, solids and lines."""

import struct
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np
import pyogrio.raw
import shapely
from numpy.typing import NDArray

# Type codes of ISO WKB, to which Z adds 1000 and M 2000. A multipatch is read as a solid.
LINES, POLYGONS, SOLIDS = (2, 8), (3, 17), (15, 16)
MULTI_POLYGON, MULTI_SURFACE = 6, 12
HEADER_BYTES = 9  # byte order, type and number of parts


def from_wkb(wkb: NDArray[Any]) -> NDArray[Any]:
    """Return the geometries. A solid becomes its ground plan, and a closed line a polygon."""
    shapes = np.asarray(shapely.from_wkb(wkb, on_invalid="fix"))
    for index in np.flatnonzero(shapely.is_missing(shapes)):
        if wkb[index] and type_code(wkb[index]) % 1000 in SOLIDS:
            shapes[index] = _ground_plan(wkb[index])
    lines = shapely.get_dimensions(shapes) == 1
    shapes[lines] = shapely.build_area(shapes[lines])
    return shapes


def linear(wkb: bytes) -> shapely.Geometry:
    """Return a geometry whose arcs GDAL has replaced with short lines."""
    pyogrio.raw.write(
        file := BytesIO(),
        np.array([wkb], object),
        [],
        [],
        driver="GPKG",
        geometry_type="Unknown",
        crs="EPSG:3857",
    )
    return from_wkb(pyogrio.raw.read(file)[2])[0]


def type_code(wkb: bytes) -> int:
    return _number(wkb, 0, 1)


def parts(wkb: bytes) -> list[bytes]:
    """Return the WKB of each member of a collection, exactly as it is stored."""
    starts = [HEADER_BYTES]
    for _ in range(_number(wkb, 0, 5)):
        starts.append(_end(wkb, starts[-1]))
    return [wkb[start:end] for start, end in pairwise(starts)]


def multi_surface(members: list[bytes]) -> bytes:
    """Return polygons, curved or not, as one MultiSurface."""
    code = MULTI_SURFACE + type_code(members[0]) // 1000 * 1000
    return struct.pack("<BII", 1, code, len(members)) + b"".join(members)


def _number(wkb: bytes, start: int, offset: int) -> int:
    """Return an integer of the geometry at `start`, in that geometry's byte order."""
    at = start + offset
    return int.from_bytes(wkb[at : at + 4], "little" if wkb[start] else "big")


def _end(wkb: bytes, start: int) -> int:
    """Return the position after the line or surface at `start`."""
    code, count, at = _number(wkb, start, 1), _number(wkb, start, 5), start + HEADER_BYTES
    point_bytes = 8 * (2, 3, 3, 4)[code // 1000]
    if code % 1000 in LINES:
        return at + count * point_bytes
    for _ in range(count):
        is_ring = code % 1000 in POLYGONS
        at = at + 4 + _number(wkb, start, at - start) * point_bytes if is_ring else _end(wkb, at)
    return at


def _ground_plan(solid: bytes) -> shapely.Geometry:
    # A triangle is stored as a polygon is, under another type.
    faces = [
        struct.pack("<BI", 1, type_code(face) // 1000 * 1000 + 3) + face[5:]
        for face in parts(solid)
    ]
    flat = shapely.force_2d(shapely.from_wkb(faces, on_invalid="ignore"))
    return shapely.union_all(shapely.make_valid(flat, method="structure", keep_collapsed=False))
