"""Type aliases that the command line can import without loading heavy dependencies."""

import os
from collections.abc import Sequence
from typing import Literal

StrPath = str | os.PathLike[str]
Device = Literal["auto", "cpu", "cuda"]
SplitBy = Literal["area", "tiles"]  # how two large rasters are split into train, val and test


def as_paths(given: StrPath | Sequence[StrPath]) -> Sequence[StrPath]:
    return [given] if isinstance(given, str | os.PathLike) else given
