"""Time and peak memory of `detect` and `export` as a footprint layer grows to a million polygons.

The image is a 4096 px pair's later date. The layer is its own footprints, and boxes on the
ground around it, as a Shapefile with no spatial index.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely
from common import CRS, ORIGIN, arguments, conclude, measure, tiled_pair

SIDE, AT_ONCE = 4096, 50_000


def write_footprints(real: np.ndarray, count: int, path: Path) -> None:
    for start in range(0, count, AT_ONCE):
        numbers = np.arange(start, min(start + AT_ONCE, count))
        x, y = ORIGIN.c + SIDE + 30 * (numbers % 1000), ORIGIN.f - 30 * (numbers // 1000)
        shapes = shapely.to_wkb(shapely.box(x, y, x + 12, y + 9))
        if not start:
            shapes[: len(real)] = real
        names = np.char.zfill(numbers.astype(str), 8).astype(object)
        options = {"geometry_type": "Polygon", "crs": CRS, "append": start > 0}
        pyogrio.raw.write(path, shapes, [names], ["bldg_id"], **options)


def main() -> None:
    data, runs = arguments(__doc__).parse_args().data, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _, image = tiled_pair(data, SIDE, folder)
        measure("footprints", image, "-o", folder / "roofs")
        real = pyogrio.raw.read(folder / "roofs/footprints.gpkg", layer="footprints")[2]
        for count in (250_000, 1_000_000):
            write_footprints(real[: -len(real) // 10], count, layer := folder / f"{count}.shp")
            run, out = folder / f"run-{count}", folder / f"out-{count}"
            runs[count] = (
                measure("detect", layer, image, "-o", run),
                measure("export", run, "-o", out),
            )
            print(
                f"{count:,} polygons:",
                *(
                    f"{v} {r.seconds:.0f} s, {r.peak_gb:.2f} GB;"
                    for v, r in zip(("detect", "export"), runs[count], strict=True)
                ),
                flush=True,
            )
    small, large = runs.values()
    conclude(
        {
            "under 1.5 GB": max(run.peak_gb for run in large) < 1.5,
            "time linear": all(
                b.seconds <= 4.4 * a.seconds for a, b in zip(small, large, strict=True)
            ),
        }
    )


if __name__ == "__main__":
    main()
