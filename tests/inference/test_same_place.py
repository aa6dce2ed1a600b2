from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import SIZES, built, ground, save

from roofdiff.imagery.pair import open_pair
from roofdiff.imagery.registration import Offset
from roofdiff.imagery.single import ImageryOptions
from roofdiff.inference.blocks import Plan
from roofdiff.inference.description import Description
from roofdiff.inference.maps import Maps
from roofdiff.inference.same_place import share_no_roofs

STREET = [(100, 40 + 60 * n, 24, 32) for n in range(13)]
OTHER_STREET = [(500, *box[1:]) for box in STREET]


@dataclass(frozen=True)
class RedRoofs:
    prescreen: None = None
    description = Description(
        network="toy", directions=("changed",), outputs=("change", "roofs"), pixel_sizes=SIZES
    )

    def __call__(self, *dates):
        roofs = np.float32([image[..., 0] > image[..., 2] + 50.0 for image in dates])
        return Maps(0 * roofs[:1], roofs)


@pytest.mark.parametrize(
    ("earlier", "later", "refused"),
    [
        (STREET, OTHER_STREET, True),
        (STREET[:2], OTHER_STREET, False),  # a farm that became an estate
        (STREET + OTHER_STREET, STREET, False),  # a fire
    ],
)
def test_two_towns_are_told_from_a_town_that_changed(tmp_path, earlier, later, refused):
    paths = (
        save(tmp_path / f"{n}.tif", built(ground((850, 850)), b))
        for n, b in enumerate((earlier, later))
    )
    pair = open_pair(*paths, SIZES, ImageryOptions(register=False))
    assert not share_no_roofs(Plan.of(pair, RedRoofs()))
    unmatched = replace(pair, offset=Offset("unreliable", confidence=0))
    assert share_no_roofs(Plan.of(unmatched, RedRoofs())) == refused
