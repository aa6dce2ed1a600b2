"""A synthetic town, and a footprint layer of it that is out of date."""

import sqlite3
import struct
from contextlib import closing, contextmanager

import numpy as np
import pyogrio.raw
import shapely
from shapely.affinity import translate
from support import UTM, Run, box_in_pixels, box_on_map, built, decide, ground

import roofdiff
from roofdiff.reviewing.edits import EDITS
from roofdiff.reviewing.session import Session
from roofdiff.runs.decisions import state_of
from roofdiff.runs.folder import SavedRun

SHAPE = 420, 420
STANDING = [
    (20 + 63 * (n // 4) + 5 * (n % 3), 20 + 95 * (n % 4) + 7 * (n // 4), 24, 32) for n in range(12)
]
TERRACE = (230, 40, 24, 60)
UNLISTED, GONE, WOODED = (300, 60, 24, 32), (300, 200, 24, 32), (360, 320, 24, 32)
ADDITION = (STANDING[0][0] + 24, STANDING[0][1] + 4, 14, 16)
OFFSET = 2.5, -1.5  # metres


def walls(box, offset=OFFSET):
    return translate(box_on_map(box).buffer(-0.5, join_style="mitre"), *offset)


def image(*more):
    picture = built(ground(SHAPE), [*STANDING, TERRACE, *more])
    leaves = np.random.default_rng(0).integers(40, 120, (10, 12, 1)).repeat(5, 0).repeat(5, 1)
    picture[345:395, 305:365] = leaves * [0.6, 1, 0.6]
    return picture


def footprints(offset=OFFSET):
    row, column, height, _ = TERRACE
    homes = [(row, column + 20 * n, height, 20) for n in range(3)]
    return [walls(box, offset) for box in (*STANDING, *homes, GONE, WOODED)]


def fields(count=17, floors=(2, None)):
    numbers = {"bldg_id": [f"{n:04}" for n in range(count)]}
    return numbers | {"floors": [*floors, *[1] * (count - 2)]} if floors else numbers


def changes(run):
    layer = run.layer()
    return sorted(zip(layer["change"], layer["scope"], layer["footprint"], strict=True), key=str)


EXPECTED = [("demolished", "whole", "0015"), ("new", "part", "0000"), ("new", "whole", None)]


def findings(run):
    layer = run.layer("inventory")
    return dict(zip(layer["footprint"], layer["finding"], strict=True))


def accept_all(run):
    decide(run.folder, {int(number): {"status": "accepted"} for number in run.layer()["id"]})


def exported(run, folder, **options):
    return Run(roofdiff.export(run.folder, folder, overwrite=True, **options).folder)


def curved(polygon):
    """ISO WKB of the polygon as a CurvePolygon, with a slight bow in its first wall."""
    ring = np.array(polygon.exterior.coords)
    bow = ring[:2].mean(axis=0) + (ring[1] - ring[0])[::-1] * [0.01, -0.01]
    arc = struct.pack("<BII", 1, 8, 3) + np.array([ring[0], bow, ring[1]]).tobytes()
    compound = struct.pack("<BII", 1, 9, 2) + arc + shapely.LineString(ring[1:]).wkb
    return struct.pack("<BII", 1, 10, 1) + compound


def save_wkb(path, wkb, fields, crs=UTM, kind="Unknown"):
    columns = [np.array(v, object if isinstance(v[0], str) else None) for v in fields.values()]
    pyogrio.raw.write(
        path, np.array(wkb, object), columns, list(fields), crs=crs, geometry_type=kind
    )
    return path


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def stored_wkb(path, layer="footprints", key="bldg_id"):
    """Each feature's geometry exactly as the file has it, without the GeoPackage's header."""
    return {name: blob[40:] for name, blob in query(path, f"SELECT {key}, geom FROM {layer}")}


@contextmanager
def reviewing(run):
    """Yields a function that makes a request of the review page, such as "draw"."""
    saved = SavedRun.open(run.folder)
    saved.upgrade()
    session = Session(saved, saved.comparison(), "analyst", None)

    def edit(action, **request):
        return session.edit(action, EDITS[action].model_validate(request))

    edit.session = session
    yield edit


def shown(run, number):
    """A building as the page would name it in a request."""
    with SavedRun.open(run.folder).layers() as layers:
        (building,) = layers.buildings("fid = ?", [int(number)])
    return {"id": building.id, "seen": state_of(building)}


def rings(box):
    return [list(box_in_pixels(box).exterior.coords)]


def number_of(run, footprint):
    layer = run.layer()
    return int(layer["id"][layer["footprint"] == footprint][0])
