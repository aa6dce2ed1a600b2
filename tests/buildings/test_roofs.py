"""Decisions by building, for a model that sees the roofs on each date."""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from support import SIZES, built

from roofdiff.buildings import polygonisation
from roofdiff.buildings.confidence import PRIOR, calibrate, confidence
from roofdiff.geo.box import PixelBox
from roofdiff.inference.description import Description
from roofdiff.inference.maps import Maps

NOTHING = np.zeros((120, 160), np.uint8)
HOUSE, WEST, EAST = (20, 20, 30, 60), (20, 20, 30, 40), (20, 60, 30, 20)
PLAIN = polygonisation.Rules(0.5, 10)


def traced(new, before=(), after=(HOUSE,), rules=PLAIN, block=1024, swapped=False):
    change = np.stack([new, NOTHING])
    roofs = np.stack([built(NOTHING, boxes, 90) for boxes in (before, after)])
    maps, whole = (
        Maps(change, roofs).map(lambda a: a[::-1] if swapped else a),
        PixelBox(0, 0, 160, 120),
    )
    layout = SimpleNamespace(
        output=SimpleNamespace(window=whole), pixel_area=lambda _: 0.25, covers=bool
    )
    with patch.object(polygonisation, "BLOCK", block):
        strips = list(
            polygonisation.trace(lambda window: maps.part(window.within(whole)), layout, rules)
        )
    return sorted((b for strip in strips for b in strip.buildings), key=lambda b: b.outline.bounds)


@pytest.mark.parametrize("block", [32, 1024])
@pytest.mark.parametrize("swapped", [False, True])
def test_fragments_become_one_record_with_the_whole_roof(block, swapped):
    fragments = built(built(NOTHING, [HOUSE], 8), [(20, 20, 30, 12), (20, 65, 30, 15)], 90)
    (building,) = traced(fragments, block=block, swapped=swapped)
    assert (building.area_m2, building.scope) == (450, "whole")
    assert building.change == ("demolished" if swapped else "new")


def test_a_roof_with_no_sure_change_is_no_building():
    assert traced(built(NOTHING, [HOUSE], 40)) == []


@pytest.mark.parametrize("block", [32, 1024])
def test_an_addition_is_a_part_without_the_rest_of_its_house(block):
    (building,) = traced(built(built(NOTHING, [HOUSE], 30), [EAST], 90), before=[WEST], block=block)
    assert (building.change, building.scope, building.area_m2) == ("new", "part", 150)


def test_a_house_beside_a_standing_one_is_whole():
    neighbour = (20, 85, 30, 30)
    (building,) = traced(built(NOTHING, [HOUSE], 90), [neighbour], [HOUSE, neighbour])
    assert building.scope == "whole"


@pytest.mark.parametrize("block", [48, 1024])
def test_neighbours_come_apart_where_the_model_saw_a_boundary(block):
    joined = built(built(NOTHING, [HOUSE], 90), [(20, 48, 24, 3)], 10)
    assert [round(b.area_m2, -1) for b in traced(joined, block=block)] == [210, 220]
    assert len(traced(built(NOTHING, [HOUSE], 90), block=block)) == 1


def test_a_weak_patch_is_dropped_until_the_threshold_is_lowered():
    facts = {"network": "", "directions": (), "pixel_sizes": SIZES}
    model = Description(**facts, calibration=PRIOR, min_confidence=0.5)
    weak = built(NOTHING, [HOUSE], 55)
    found = [len(traced(weak, rules=polygonisation.Rules.of(model, t))) for t in (None, 0.2)]
    assert found == [0, 1]
    assert len(traced(built(NOTHING, [HOUSE], 95), rules=polygonisation.Rules.of(model))) == 1


def test_calibrated_confidence_is_the_share_that_is_real():
    weak, strong = (traced(built(NOTHING, [HOUSE], level))[0] for level in (70, 95))
    real = [True] * 90 + [False] * 210 + [True] * 270 + [False] * 30
    calibration = calibrate([weak] * 300 + [strong] * 300, real)
    assert [confidence(b, calibration) for b in (weak, strong)] == pytest.approx(
        [0.3, 0.9], abs=0.02
    )
    assert calibrate([], []) == PRIOR
