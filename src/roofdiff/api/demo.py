"""`demo`: running the real pipeline on a synthetic town."""

from dataclasses import dataclass
from pathlib import Path

import rasterio
from affine import Affine

from roofdiff._support.reporting import Progress, Reporter
from roofdiff._support.types import StrPath
from roofdiff._support.workspace import claim
from roofdiff.api.detect import detect
from roofdiff.api.results import Detection
from roofdiff.geo.grid import Grid
from roofdiff.imagery.pixels import Image
from roofdiff.kinds import CODES
from roofdiff.runs.names import CHANGE, RESULTS
from roofdiff.scoring.counts import Counts, count_objects
from roofdiff.synthetic import county
from roofdiff.synthetic.dataset import write_dataset
from roofdiff.synthetic.painting import PIXEL_SIZE, paint, roofs_of
from roofdiff.synthetic.town import AFTER, BEFORE, BETWEEN, SIDE, plan_town

SEED = 0
CRS = "EPSG:32614"
TRANSFORM = Affine(PIXEL_SIZE, 0, 620_000, 0, -PIXEL_SIZE, 3_370_000)
IMAGES = {"drawn-before.tif": BEFORE, "drawn-between.tif": BETWEEN, "drawn-after.tif": AFTER}
RECORDS = "drawn-county.gpkg"  # the footprints in the before image, the parcels and the wards
PERMITS = "drawn-permits.csv"
NOTE = "These images are synthetic, so the results say nothing about accuracy on real imagery."


@dataclass(frozen=True)
class Demo:
    """The result of `demo`.

    Attributes:
        detection: The run on the synthetic images.
        scores: The building counts `tp`, `fp` and `fn`, under "new" and "demolished".
        dataset: The folder of the labelled dataset, or None if it was not requested.
    """

    detection: Detection
    scores: dict[str, Counts]
    dataset: Path | None = None


def demo(
    output: StrPath = "demo",
    *,
    dataset: bool = False,
    overwrite: bool = False,
    progress: Progress = False,
) -> Demo:
    """Generate a synthetic town, and detect its changes with the bundled model.

    Also writes the town's three images, footprints, parcels, wards and permits into `output`.

    Args:
        output: The folder to write into.
        dataset: Whether to also write `output`/dataset: synthetic labelled pairs for `train`.
        overwrite: Whether to replace finished results in `output`.
        progress: True for bars on standard error, a callback that takes an `Event`, or a
            `Reporter`.

    Returns:
        A `Demo`, with the `detection`, its `scores` against the known changes, and any `dataset`.

    Raises:
        RoofdiffError: If `output` already holds results or cannot be written.
        CancelledError: If `Reporter.cancel` is called.

    Examples:
        >>> result = roofdiff.demo("demo/")
        >>> print(result.detection.counts)
    """
    town = plan_town(SEED)
    with claim(output, RESULTS, overwrite) as space:
        for name, time in IMAGES.items():
            _save(paint(town, time), space.staging / name)
        metres = Grid(int(SIDE), int(SIDE), TRANSFORM @ Affine.scale(1 / PIXEL_SIZE), CRS)
        county.write_layers(town, metres, space.staging / RECORDS)
        county.write_permits(town, space.staging / PERMITS)
        for name in (*IMAGES, RECORDS, PERMITS):
            (space.staging / name).replace(space.folder / name)
    before, between, after = (space.folder / name for name in IMAGES)
    detection = detect(
        before,
        after,
        output,
        dates=(2019, 2024),
        history={2021: between},
        parcels=space.folder / RECORDS,
        permits=space.folder / PERMITS,
        zones=space.folder / RECORDS,
        overwrite=overwrite,
        progress=progress,
        notes=[NOTE],
    )

    with rasterio.open(space.folder / CHANGE) as change:
        found = change.read(1)
    scores = {
        kind: count_objects(found == CODES[kind], roofs_of(town, kind))
        for kind in ("new", "demolished")
    }
    if not dataset:
        return Demo(detection, scores)
    labelled = write_dataset(space.folder / "dataset", overwrite, Reporter.of(progress))
    return Demo(detection, scores, labelled)


def _save(image: Image, path: Path) -> None:
    size, place = image.shape[1::-1], {"crs": CRS, "transform": TRANSFORM}
    with rasterio.open(path, "w", "GTiff", *size, 3, dtype="uint8", **place) as file:
        file.write(image.transpose(2, 0, 1))
