"""Pairs decoded once, kept on disk and mapped, so that a data set need not fit in memory."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from roofdiff.buildings.building import CODES
from roofdiff.datasets.survey import Item
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.extremes import Extremes
from roofdiff.imagery.pixels import Image


class Arrays(NamedTuple):
    before: Image
    after: Image
    masks: Image  # changed, known, new, demolished; each from 0 to 255


@dataclass(frozen=True)
class Decoded:
    folder: Path
    min_max: bool

    def load(self, index: int, item: Item) -> Arrays:
        paths = [self.folder / f"{index}-{name}.npy" for name in Arrays._fields]
        if not paths[-1].exists():
            self.folder.mkdir(exist_ok=True)
            partial = self.folder / f"{os.getpid()}.npy"
            for path, array in zip(paths, self._read(item), strict=True):
                np.save(partial, array)
                partial.replace(path)
        return Arrays(*(np.load(path, mmap_mode="r") for path in paths))

    def _read(self, item: Item) -> Arrays:
        """The pair as `detect` reads it; coarse ones are enlarged only crop by crop."""
        example = item.open()
        views, label = example.pair.at_most_native(), example.label
        whole = views[0].grid.window
        before, after = (without_collars(view.read, whole) for view in views)
        layers = [label.changed, label.known]
        layers += [label.classes == CODES[kind] for kind in ("new", "demolished")]
        masks = np.dstack(layers) * np.uint8(255)
        masks = np.asarray(cv2.resize(masks, whole[2:], interpolation=cv2.INTER_AREA), np.uint8)
        masks[..., 1] *= before.valid & after.valid
        images = [before.rgb, after.rgb]
        if self.min_max:
            images = list(map(Extremes.stretched, map(Extremes.of, views), images))
        return Arrays(images[0], images[1], masks)
