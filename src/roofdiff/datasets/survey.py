"""Reading every pair once, to report bad files and collect statistics for sampling."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from roofdiff._support.parallel import on_threads, usable_cores
from roofdiff._support.reporting import Reporter
from roofdiff.datasets.examples import Example, Labelled
from roofdiff.errors import RoofdiffError
from roofdiff.geo.box import PixelBox
from roofdiff.geo.layout import PixelSizes

MAX_SPOTS = 512
THUMBNAIL_SIDE = 16


@dataclass(frozen=True)
class SurveyedPair:
    """A labelled pair that was read once, and the facts about it that sampling needs."""

    source: Labelled
    sizes: PixelSizes
    pixel_size: float
    only: tuple[PixelBox, ...] | None  # if set, the rest of its label belongs to another split
    extent: PixelBox
    known_pixels: int
    changed_pixels: int
    scored_pixels: int
    marked_pixels: int  # of buildings that its label shows, changed or standing
    has_roofs: bool  # its label marks standing buildings too
    spots: NDArray[np.float64]  # sampled building pixels: x, y as fractions of the size
    known_spots: NDArray[np.float64] | None  # sampled labelled pixels; None if all are labelled
    encoding: str
    thumbnail: NDArray[np.uint8]  # before/after, height, width; grey
    footprint: shapely.Polygon | None
    digest: str  # of its pixels and its label

    @classmethod
    def of(
        cls,
        source: Labelled,
        sizes: PixelSizes,
        pixel_size: float | None,
        only: tuple[PixelBox, ...] | None = None,
    ) -> "SurveyedPair":
        example = _opened(source, sizes, pixel_size, only, register=False)
        layout, label = example.pair.layout, example.label
        dates = [view.read(view.grid.window).rgb for view in example.pair.at_most_native()]
        dates = [dates[0], dates[-1]]
        digest = hashlib.sha256(label.classes.tobytes())
        for image in dates if label.roofs is None else [*dates, label.roofs]:
            digest.update(image.tobytes())
        small = [cv2.resize(i, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA) for i in dates]
        known, changed, marked = label.known, label.changed, label.marked
        return cls(
            source,
            sizes,
            layout.pixel_size,
            only,
            layout.output.window,
            int(known.sum()),
            int(changed.sum()),
            int(label.scored.sum()),
            int(marked.sum()),
            label.roofs is not None,
            spots_of(marked),
            None if known.all() else spots_of(known),
            label.encoding,
            np.mean(small, axis=-1).astype(np.uint8),
            example.footprint,
            digest.hexdigest(),
        )

    @property
    def area_m2(self) -> float:
        return self.known_pixels * self.pixel_size**2

    @property
    def changed_m2(self) -> float:
        return self.changed_pixels * self.pixel_size**2

    @property
    def marked_m2(self) -> float:
        return self.marked_pixels * self.pixel_size**2

    @property
    def marked_share(self) -> float:
        return self.marked_pixels / max(self.known_pixels, 1)

    def open(self, register: bool = False) -> Example:
        return _opened(self.source, self.sizes, self.pixel_size, self.only, register)

    def restricted(self, windows: Sequence[PixelBox]) -> "SurveyedPair":
        return SurveyedPair.of(self.source, self.sizes, self.pixel_size, tuple(windows))


def survey(
    sources: Sequence[Labelled],
    sizes: PixelSizes,
    pixel_size: float | None,
    title: str,
    reporter: Reporter,
) -> tuple[list[SurveyedPair], list[str]]:
    """Return the pairs that can be read, and the error messages of the others."""

    def check(source: Labelled) -> SurveyedPair | str:
        try:
            return SurveyedPair.of(source, sizes, pixel_size)
        except RoofdiffError as error:
            return str(error)

    results = on_threads(check, sources, usable_cores())
    checked = list(reporter.track(results, f"Checking {title}", len(sources)))
    faults = dict.fromkeys(result for result in checked if isinstance(result, str))
    return [result for result in checked if isinstance(result, SurveyedPair)], list(faults)


def refuse_faults(subject: object, faults: Sequence[str]) -> None:
    if faults:
        listed = "".join(f"\n  {fault}" for fault in faults)
        raise RoofdiffError(subject, f"has {len(faults)} bad pair(s)", f"Repair or remove:{listed}")


def _opened(
    source: Labelled,
    sizes: PixelSizes,
    pixel_size: float | None,
    only: tuple[PixelBox, ...] | None,
    register: bool,
) -> Example:
    example = source.open(sizes, pixel_size, register)
    return example if only is None else replace(example, label=example.label.only(only))


def spots_of(mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return evenly sampled pixels of a mask, as x, y fractions of its width and height."""
    places = np.flatnonzero(mask)
    rows, columns = np.divmod(places[:: math.ceil(len(places) / MAX_SPOTS) or 1], mask.shape[1])
    return np.column_stack([columns / mask.shape[1], rows / mask.shape[0]])
