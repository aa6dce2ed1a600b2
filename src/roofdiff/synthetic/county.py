"""The synthetic county's records: footprints, parcels, wards and permits."""

from pathlib import Path

import numpy as np
import shapely

from roofdiff._support.spreadsheet import write_csv
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_files import write_layer
from roofdiff.synthetic.town import BEFORE, BETWEEN, SIDE, Town

LAYER_OFFSET_M = 1.5, -1.0
WARDS = {  # the last lies beyond the imagery, and the one before it partly so
    "North": shapely.Polygon([(0, 0), (SIDE, 0), (SIDE, 100), (0, 215)]),
    "West": shapely.Polygon([(0, 215), (130, 176), (190, SIDE), (0, SIDE)]),
    "East": shapely.Polygon([(130, 176), (SIDE, 100), (470, 100), (470, SIDE), (190, SIDE)]),
    "Hills": shapely.box(SIDE, 0, 580, SIDE) - shapely.box(SIDE, 100, 470, SIDE),
}
PERMIT_TYPES = {"new": "New dwelling", "extended": "Addition", "demolished": "Demolition"}


def write_layers(town: Town, grid: Grid, path: Path) -> None:
    """Write the layers, from a grid of 1 m pixels. The footprints follow walls and are offset."""
    standing = [house.footprint for house in town.houses if house.stands(BEFORE)]
    walls = shapely.buffer(standing, -0.4, join_style="mitre")
    walls = shapely.transform(walls, lambda points: points + LAYER_OFFSET_M)
    numbers = np.array([f"{n:05}" for n in range(1, len(town.houses) + 1)], object)
    write_layer(path, "footprints", walls, {"building_id": numbers[: len(walls)]}, grid)
    addresses = np.array([f"{2 * n + 1} Drawn Street" for n in range(len(numbers))], object)
    lots = [house.yard for house in town.houses]
    write_layer(path, "parcels", lots, {"parcel_id": numbers, "address": addresses}, grid)
    write_layer(path, "wards", list(WARDS.values()), {"name": np.array([*WARDS], object)}, grid)


def write_permits(town: Town, path: Path) -> None:
    """Write the permits. Of every six changes, one has none and one is larger than permitted."""
    changed = [(n, house) for n, house in enumerate(town.houses, 1) if house.fate != "unchanged"]
    rows = []
    for index, (parcel, house) in enumerate(changed):
        year, floor_m2 = 2020 if house.has_changed(BETWEEN) else 2022, 0.9 * house.change.area
        issued, area = f"{year}-{index % 12 + 1:02}-15", floor_m2 / (3 if index % 6 == 4 else 1)
        if index % 6 != 1:  # the permit office omits the parcel numbers' leading zeros
            rows.append(
                [f"B{year}-{index:03}", parcel, issued, PERMIT_TYPES[house.fate], round(area)]
            )
    write_csv(path, ["Permit No", "Parcel", "Issued", "Type", "Area (m2)"], rows)
