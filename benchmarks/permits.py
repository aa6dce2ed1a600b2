"""The time that 500,000 permits on 200,000 parcels add to a run with 5,000 changes.

The numbers in the table are spelled differently from the layer's, and every date has a time.
"""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import shapely
from common import CRS, ORIGIN, conclude

from roofdiff.buildings.building import Building, Evidence
from roofdiff.buildings.geopackage import opened
from roofdiff.buildings.polygonisation import Strip
from roofdiff.geo.grid import Grid
from roofdiff.geo.layer_files import write_layer
from roofdiff.geo.layout import Layout
from roofdiff.outputs.layers import write_layers
from roofdiff.parcels.joins import Joins

PERMITS, COLUMNS, ROWS, CHANGES = 500_000, 500, 400, 5000
LOT_PX, MAX_SECONDS = 64, 30


def write_records(grid: Grid, permits: int, folder: Path) -> tuple[np.ndarray, Path, Path]:
    """Cover a grid with square lots. Return those, their layer and a table of their permits."""
    rng, parcels, table = np.random.default_rng(0), folder / "lots.gpkg", folder / "permits.csv"
    boxes = np.array(grid.window.blocks(LOT_PX))
    lots = shapely.box(*boxes.T)
    numbers = np.array([f"{y + 1:04}-{x + 1:04}" for x, y in boxes[:, :2] // LOT_PX], object)
    write_layer(parcels, "parcels", lots, {"apn": numbers}, grid)
    times = np.datetime64("2005-01-01") + rng.integers(0, 6e8, permits).astype("m8[s]")
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Permit", "APN", "Issued", "Type", "Sq Ft", "Owner"])
        for n, (lot, at) in enumerate(zip(rng.choice(numbers, permits), times, strict=True)):
            issued, area = at.item().strftime("%m/%d/%Y %H:%M"), f"{200 + n % 4000:,}"
            writer.writerow([f"B{n}", lot.replace("-", "").lstrip("0"), issued, "New", area, n])
    return lots, parcels, table


def main() -> None:
    rng, grid = np.random.default_rng(0), Grid(COLUMNS * LOT_PX, ROWS * LOT_PX, ORIGIN, CRS)
    with tempfile.TemporaryDirectory() as folder:
        lots, parcels, table = write_records(grid, PERMITS, Path(folder))
        roofs = shapely.buffer(rng.choice(lots, CHANGES, replace=False), -18, join_style="mitre")
        changes = [Building(roof, roof.area / 4, Evidence(1, 1, 1, 0, 90, 8100)) for roof in roofs]
        path = Path(folder, "run.gpkg")
        seconds, layout = [], Layout(grid, grid, 0.5, shapely.box(*grid.window))
        for permits in None, table:
            path.unlink(missing_ok=True)
            write_layers([Strip(changes, [layout.overlap], 0)], grid, path)
            started = time.process_time()
            joins = Joins.open(parcels, None, permits, None, None, None, None)
            notes = joins.apply(path, layout, None, ("2019", "2024"))
            seconds.append(time.process_time() - started)
        with opened(path, grid) as layers:
            query = "SELECT permitted, count(*) FROM buildings GROUP BY 1"
            print(*notes, dict(layers.database.execute(query)), sep="\n")
    added = seconds[1] - seconds[0]
    print(f"Parcels take {seconds[0]:.1f} CPU seconds, and permits {added:.1f} more")
    conclude({f"500,000 permits in under {MAX_SECONDS} seconds": added < MAX_SECONDS})


if __name__ == "__main__":
    main()
