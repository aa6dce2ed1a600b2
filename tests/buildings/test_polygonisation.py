from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from roofdiff.buildings import polygonisation
from roofdiff.buildings.outlines import painted
from roofdiff.geo.box import PixelBox
from roofdiff.inference.maps import Maps


def traced(percent, block, threshold=0.5, min_area=0):
    whole = PixelBox(0, 0, *percent.shape[:0:-1])
    layout = SimpleNamespace(
        output=SimpleNamespace(window=whole), pixel_area=lambda _: 1.0, covers=bool
    )
    rules = polygonisation.Rules(threshold, min_area)
    with patch.object(polygonisation, "BLOCK", block):
        strips = list(
            polygonisation.trace(
                lambda window: Maps(percent).part(window.within(whole)), layout, rules
            )
        )
    return [building for strip in strips for building in strip.buildings]


@given(st.integers(0, 1000), st.integers(3, 40), st.sampled_from([0, 6]))
def test_blocks_give_the_patches_of_the_whole_raster(seed, block, min_area):
    """Noise holds every awkward shape: holes, spirals, and pixels that meet at a corner."""
    percent = np.random.default_rng(seed).integers(0, 72, (2, 30, 37), np.uint8)
    _, labels = cv2.connectedComponents(np.uint8(percent.max(axis=0) >= 50), connectivity=4)
    kept = np.flatnonzero(np.bincount(labels.ravel())[1:] >= max(min_area, 1)) + 1
    buildings = traced(percent, block, min_area=min_area)
    assert len(buildings) == len(kept)
    assert all(shapely.is_valid([building.outline for building in buildings]))
    union = painted([b.outline for b in buildings], [1] * len(buildings), PixelBox(0, 0, 37, 30))
    assert np.array_equal(union > 0, np.isin(labels, kept))
    for building in buildings:
        x, y = building.outline.point_on_surface().coords[0]
        own = labels == labels[int(y), int(x)]
        assert building.area_m2 == building.outline.area == own.sum()
        assert building.confidence == pytest.approx(percent.max(axis=0)[own].mean() / 100)


@pytest.mark.parametrize(("new", "kind"), [(9, "new"), (5, "changed"), (1, "demolished")])
def test_a_building_takes_the_kind_of_most_of_its_pixels(new, kind):
    percent = np.zeros((2, 10, 10), np.uint8)
    percent[0, :, :new], percent[1, :, new:] = 90, 90
    assert [building.change for building in traced(percent, 4)] == [kind]


def test_the_threshold_is_inclusive():
    percent = np.full((1, 4, 4), 57, np.uint8)
    assert [len(traced(percent, 4, threshold)) for threshold in (0.57, 0.58)] == [1, 0]
