import struct

import pytest
import shapely
from support import save_layer
from town import curved

from roofdiff.geo.gpkg import Table, connected


def test_a_curve_with_no_envelope_is_indexed(tmp_path):
    path = save_layer(tmp_path / "a.gpkg", [shapely.box(0, 0, 1, 1)], geometry_type="Unknown")
    blob = struct.pack("<2sBBi", b"GP", 0, 1, 32614) + curved(shapely.box(50, 50, 60, 70))
    with connected(path, writing=True) as database:
        Table(database, "a").update(1, {"geom": blob})
        (bounds,) = database.execute("SELECT minx, miny, maxx, maxy FROM rtree_a_geom")
    assert bounds == pytest.approx((50, 50, 60.2, 70), abs=0.05)
