import numpy as np
import shapely
from support import classes

from roofdiff.buildings import polygonisation
from roofdiff.outputs import layers


def test_small_batches_and_blocks_write_the_same_buildings(detect, pair, monkeypatch):
    monkeypatch.setattr(layers, "BATCH_VERTICES", 1)
    monkeypatch.setattr(polygonisation, "BLOCK", 50)
    run = detect(*pair)
    assert list(run.layer()["id"]) == [1, 2, 3, 4]
    assert list(shapely.get_num_coordinates(run.layer()["geometry"])) == [5] * 4
    assert shapely.area(run.layer("assessed")["geometry"]).sum() == 128 * 160
    assert np.array_equal(run.raster(), classes())
