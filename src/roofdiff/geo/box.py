"""Rectangles of pixels."""

import math
from collections.abc import Iterator
from typing import NamedTuple


class PixelBox(NamedTuple):
    """A rectangle of pixels, defined by its edges. `right` and `bottom` are exclusive.

    rasterio's `Window` holds an offset and a size instead. Pass `ranges` to rasterio.
    """

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, left: float, top: float, right: float, bottom: float) -> "PixelBox":
        """Return the smallest box of whole pixels that contains these bounds."""
        slack = 1e-3  # so that rounding error does not add a row
        return cls(
            math.floor(left + slack),
            math.floor(top + slack),
            math.ceil(right - slack),
            math.ceil(bottom - slack),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return max(self.bottom - self.top, 0), max(self.right - self.left, 0)

    @property
    def area(self) -> int:
        return math.prod(self.shape)

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """Rows and columns, for the `window` argument of rasterio."""
        return (self.top, self.bottom), (self.left, self.right)

    def grown(self, margin: int) -> "PixelBox":
        left, top, right, bottom = self
        return PixelBox(left - margin, top - margin, right + margin, bottom + margin)

    def moved(self, x: int, y: int) -> "PixelBox":
        return PixelBox(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def scaled(self, factor: int) -> "PixelBox":
        return PixelBox(*(factor * edge for edge in self))

    def snapped(self, step: int) -> "PixelBox":
        """Return the box grown until each edge is a multiple of `step`."""
        left, top, right, bottom = self
        return PixelBox(
            left - left % step, top - top % step, right + -right % step, bottom + -bottom % step
        )

    def clipped(self, other: "PixelBox") -> "PixelBox":
        return PixelBox(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def relative_to(self, outer: "PixelBox") -> "PixelBox":
        return self.moved(-outer.left, -outer.top)

    def within(self, outer: "PixelBox") -> tuple[slice, slice]:
        """Return the row and column slices of this box in an array that covers `outer`."""
        left, top, right, bottom = self.relative_to(outer)
        return slice(top, bottom), slice(left, right)

    def rows(self, size: int) -> Iterator[list["PixelBox"]]:
        for top in range(self.top, self.bottom, size):
            yield [
                PixelBox(left, top, left + size, top + size).clipped(self)
                for left in range(self.left, self.right, size)
            ]

    def blocks(self, size: int) -> list["PixelBox"]:
        return [block for row in self.rows(size) for block in row]
