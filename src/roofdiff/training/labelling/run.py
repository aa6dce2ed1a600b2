"""The stages of labelling: fit the teacher, run it on every pair, and write a dataset."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff._support.reporting import Reporter
from roofdiff._support.types import StrPath
from roofdiff.buildings.outlines import draw_lines, outlines
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.datasets.roof_classes import ROOF_CLASSES
from roofdiff.datasets.survey import refuse_faults, survey
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.imagery.pixels import Image, jpeg
from roofdiff.training.data.cache import Cache
from roofdiff.training.data.corpus import Subset, list_folders
from roofdiff.training.data.sampling import Batches
from roofdiff.training.hardware import Hardware
from roofdiff.training.labelling.decisions import roof_classes
from roofdiff.training.labelling.fitting import CROP, fit_teacher
from roofdiff.training.labelling.teacher import BACKBONE, Teacher
from roofdiff.training.recipe import Recipe

RECIPE = Recipe(crop=CROP, interpolation="cubic", relight=0.7, rate=3e-3)
PARTS, RECORD = ("A", "B", "roofs", "preview"), "labels.json"
PREVIEW_COLOURS = {"standing": (255, 0, 255), "new": (0, 200, 255), "demolished": (255, 90, 30)}


def taught(
    roofs: Sequence[StrPath], crops: int, scratch: Path, hardware: Hardware, reporter: Reporter
) -> Teacher:
    """Return a teacher that is fitted to these folders of footprint tiles."""
    subsets = []
    for listing in list_folders(roofs, RECIPE):
        if not listing.footprints:
            fix = "Pass folders that hold `image` and `label`, with masks of every building."
            raise RoofdiffError(listing.name, "is not a folder of footprint tiles", fix)
        tiles, faults = survey(listing.train, RECIPE.pixel_sizes, None, listing.name, reporter)
        refuse_faults(listing.name, faults)
        # The square root keeps one large town from crowding out the others.
        weight = sum(tile.marked_m2 for tile in tiles) ** 0.5
        folder = listing.folder.model_copy(update={"weight": weight})
        subsets.append(Subset(listing.name, folder, tiles, [], [], footprints=True))
    if not any(subset.folder.weight for subset in subsets):
        raise RoofdiffError("`roofs`", "show no building", "Pass tiles whose masks mark some.")
    return fit_teacher(Batches(subsets, RECIPE, Cache(scratch, False)), crops, hardware, reporter)


def label_pair(
    teacher: Teacher, pair: LabelledPair, pixel_size: float | None, changed: bool, folder: Path
) -> None:
    """Write the pair's aligned images, its mask of roof classes and a preview into the folder."""
    opened = pair.open(RECIPE.pixel_sizes, pixel_size, True).pair
    *images, valid = opened.read(opened.layout.working.window)
    classes = roof_classes(np.stack([teacher.roofs(image) for image in images]), valid, changed)
    write_pair(pair.name, images, classes, folder)


def write_pair(name: str, images: list[Image], classes: NDArray[np.uint8], folder: Path) -> None:
    previews, window = [image.copy() for image in images], PixelBox(0, 0, *classes.shape[::-1])
    for kind, colour in PREVIEW_COLOURS.items():
        shapes = outlines(classes == ROOF_CLASSES.number(kind), window)
        for preview in previews:
            draw_lines(preview, shapes, window, colour, 1)
    before, after = (cv2.cvtColor(image, cv2.COLOR_RGB2BGR) for image in images)
    files = {f"preview/{name}.jpg": jpeg(np.hstack(previews))}
    for part, pixels in {"A": before, "B": after, "roofs": classes}.items():
        files[f"{part}/{name}.png"] = cv2.imencode(".png", pixels)[1].tobytes()
    for path, contents in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(contents)


def record(roofs: Sequence[StrPath], pairs: int) -> dict[str, object]:
    return {
        "format_version": 1,
        "labels": f"model-labelled by roofdiff, with {BACKBONE}",
        "taught_by": [Path(path).resolve().name for path in roofs],
        "pairs": pairs,
    }
