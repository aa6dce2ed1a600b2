"""A model's per-pixel outputs, as named arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from roofdiff.rasters.tiles import NODATA

T = TypeVar("T", bound=np.generic)
U = TypeVar("U", bound=np.generic)

NOT_ASSESSED = NODATA  # in place of a percentage
ROOF = 50  # the probability, in percent, from which a pixel is a roof
ROOF_BANDS = "before", "after"


@dataclass(frozen=True)
class Maps(Generic[T]):
    """Each array has axes band, height, width. Only `change` is required."""

    change: NDArray[T]  # one band for each change type
    roofs: NDArray[T] | None = None  # before, after
    hidden: NDArray[T] | None = None  # one band: cloud in either image
    obscured: NDArray[T] | None = None  # one band: footprints that trees or shade hide

    def named(self) -> dict[str, NDArray[T]]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def map(self, function: Callable[[NDArray[T]], NDArray[U]]) -> "Maps[U]":
        return Maps(**{name: function(array) for name, array in self.named().items()})

    def part(self, where: tuple[slice, slice]) -> "Maps[T]":
        """Return a view of these rows and columns."""
        return self.map(lambda array: array[:, *where])

    def fill_from(self, other: "Maps[T]") -> None:
        for name, array in self.named().items():
            array[:] = getattr(other, name)


Probabilities = Maps[np.float32]
Percent = Maps[np.uint8]  # whole percent, rounded down, or NOT_ASSESSED; as runs store them


def in_percent(maps: Probabilities) -> Percent:
    return maps.map(lambda bands: (bands * 100).astype(np.uint8))


def all_new(roofs: NDArray[np.uint8]) -> Percent:
    """Return change maps in which every roof of a single image is new."""
    nothing = np.where(roofs == NOT_ASSESSED, roofs, 0)
    return Maps(np.stack([roofs, nothing]), np.stack([nothing, roofs]))
