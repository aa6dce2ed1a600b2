import numpy as np
import pytest
from support import NEW, SIZES, box_on_map, built, decide, save_layer

from roofdiff import RoofdiffError
from roofdiff.datasets.reviewed import labelled_by_review
from roofdiff.datasets.vectors import labelled_by_layer
from roofdiff.imagery.single import ImageryOptions


def classes_of(blocks):
    classes = np.full((256, 320), 255, np.uint8)
    for block in blocks:
        left, top, right, bottom = block.window
        classes[top:bottom, left:right] = block.open(SIZES, None, False).label.classes
    return classes


def test_a_layer_in_degrees_labels_its_area_alone(pair, tmp_path):
    labels = save_layer(tmp_path / "labels.geojson", map(box_on_map, NEW), crs="EPSG:4326")
    area = save_layer(tmp_path / "area.shp", [box_on_map((0, 0, 160, 180))], crs="EPSG:3857")
    expected = built(built(np.full((256, 320), 255), [(0, 0, 160, 180)], 0), NEW[:2], 3)
    assert np.array_equal(
        classes_of(labelled_by_layer(*pair, labels, area, SIZES, ImageryOptions())), expected
    )

    hull = classes_of(labelled_by_layer(*pair, labels, None, SIZES, ImageryOptions()))
    assert ((hull == 3).sum(), hull[100, 100], hull[250, 5], hull[5, 315]) == (3 * 768, 0, 255, 255)


def test_labels_elsewhere_are_refused(pair, tmp_path):
    labels = save_layer(tmp_path / "labels.gpkg", [box_on_map((900, 900, 9, 9))])
    with pytest.raises(RoofdiffError, match="no polygon where the images overlap"):
        labelled_by_layer(*pair, labels, None, SIZES, ImageryOptions())


def test_a_review_labels_what_was_decided_and_nothing_else(pair, detect):
    run = detect(*pair)
    with pytest.raises(RoofdiffError, match="no accepted or drawn building"):
        labelled_by_review(run.folder, None, None)
    decide(
        run.folder,
        {1: {"status": "accepted"}, 3: {"status": "accepted"}, 4: {"status": "rejected"}},
        drawn=[(10, 250, 20, 20)],
        checked=[(100, 100, 60, 60)],
    )
    classes = classes_of(labelled_by_review(run.folder, None, None))
    places = {
        (50, 60): 1,  # accepted as new
        (200, 70): 2,  # accepted as demolished
        (20, 260): 1,  # drawn
        (210, 250): 0,  # rejected
        (105, 105): 0,  # checked
        (38, 60): 0,  # the rim of an accepted one
        (125, 125): 255,  # unreviewed, though inside the checked area
        (70, 210): 255,  # never looked at
    }
    assert {place: classes[place] for place in places} == places
