"""A small labelled dataset of synthetic towns, in the layout of LEVIR-CD."""

from pathlib import Path

import cv2
import numpy as np

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff._support.reporting import Reporter
from roofdiff._support.workspace import Results, claim
from roofdiff.geo.box import PixelBox
from roofdiff.synthetic.painting import paint, roofs_of
from roofdiff.synthetic.town import plan_town

SPLIT_BY_SEED = {1: "train", 2: "train", 3: "train", 4: "val", 5: "test"}  # 0 is the demo's town
TILE = 256  # pixels
TITLE = "# roofdiff's synthetic dataset"
README = f"""{TITLE}

`A` holds the before images and `B` the after images, at 0.5 m/pixel. In `label`, 255 marks a new or
demolished building. Each split has different towns. The images are synthetic, so scores show
that the pipeline works, and say nothing about accuracy on real imagery.
"""
RESULTS = Results(("train", "val", "test"), "README.md", mark=TITLE)


def write_dataset(folder: Path, overwrite: bool, reporter: Reporter) -> Path:
    """Write the dataset into a folder, and return that folder."""
    with claim(folder, RESULTS, overwrite) as space:

        def write(seed: int) -> None:
            _write_town(seed, space.staging / SPLIT_BY_SEED[seed])

        towns = on_threads(write, SPLIT_BY_SEED, usable_cores())
        list(reporter.track(towns, "Generating the dataset", len(SPLIT_BY_SEED)))
        (space.staging / RESULTS.record).write_text(README, "utf-8")
        space.publish()
    return space.folder


def _write_town(seed: int, folder: Path) -> None:
    town = plan_town(seed)
    changed = roofs_of(town, "new") | roofs_of(town, "demolished")
    whole = PixelBox(0, 0, *changed.shape[::-1])
    parts = {"A": paint(town, False), "B": paint(town, True), "label": changed * np.uint8(255)}
    for part, image in parts.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        for index, tile in enumerate(whole.blocks(TILE)):
            bgr = np.atleast_3d(image[tile.within(whole)])[..., ::-1]
            (folder / part / f"{seed}{index}.png").write_bytes(cv2.imencode(".png", bgr)[1].data)
