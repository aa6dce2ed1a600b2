"""Pairs decoded once, kept on disk and mapped, so that a data set need not fit in memory."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from roofdiff.datasets.examples import UNKNOWN
from roofdiff.datasets.survey import SurveyedPair
from roofdiff.imagery.collars import without_collars
from roofdiff.imagery.extremes import Extremes
from roofdiff.imagery.pixels import Image, Mask
from roofdiff.kinds import CODES


class Decoded(NamedTuple):
    """Masks run from 0 to 255, and have their layers on the last axis."""

    images: Image  # before, after
    change: NDArray[np.uint8]  # changed, known, new, demolished
    roofs: NDArray[np.uint8]  # before, after, and where each is known; empty if not labelled


@dataclass(frozen=True)
class Cache:
    folder: Path
    min_max: bool

    def load(self, index: int, pair: SurveyedPair) -> Decoded:
        paths = [self.folder / f"{index}-{name}.npy" for name in Decoded._fields]
        if not paths[-1].exists():
            self.folder.mkdir(exist_ok=True)
            partial = self.folder / f"{os.getpid()}.npy"
            for path, array in zip(paths, self._decode(pair), strict=True):
                np.save(partial, array)
                # Another worker may have been first. On Windows, its mapped file must stay.
                try:
                    partial.rename(path)
                except FileExistsError:
                    partial.unlink()
        return Decoded(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))

    def _decode(self, pair: SurveyedPair) -> Decoded:
        """The pair as `detect` reads it; coarse ones are enlarged only crop by crop."""
        example = pair.open()
        views, label = example.pair.at_most_native(), example.label
        whole = views[0].grid.window
        pixels = [without_collars(view, whole) for view in views]
        before, after = pixels[0], pixels[-1]

        def resized(*layers: Mask) -> NDArray[np.uint8]:
            masks = np.dstack(layers) * np.uint8(255)
            return np.asarray(cv2.resize(masks, whole[2:], interpolation=cv2.INTER_AREA), np.uint8)

        kinds = (label.classes == CODES[kind] for kind in ("new", "demolished"))
        change, roofs = resized(label.changed, label.known, *kinds), np.empty(0, np.uint8)
        change[..., 1] *= before.valid & after.valid
        if label.roofs is not None:
            roofs = resized(*(label.roofs == 1), *(label.roofs != UNKNOWN))
            roofs[..., 2:] *= np.dstack([before.valid, after.valid])
        images = [before.rgb, after.rgb]
        if self.min_max:
            images = list(map(Extremes.stretched, map(Extremes.of, (views[0], views[-1])), images))
        return Decoded(np.stack(images), change, roofs)
