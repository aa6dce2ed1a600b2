"""What can be scored: a model, or the masks that another tool made."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roofdiff._support.types import Device, StrPath
from roofdiff.buildings.polygonisation import Rules
from roofdiff.datasets.folders import by_stem
from roofdiff.datasets.masks import read_mask
from roofdiff.datasets.pairs import LabelledPair
from roofdiff.errors import RoofdiffError, require_range
from roofdiff.imagery.access import read_file
from roofdiff.imagery.bands import extent
from roofdiff.imagery.pixels import Mask
from roofdiff.inference.maps import Percent
from roofdiff.inference.model import Model
from roofdiff.kinds import DEFAULT_MIN_AREA
from roofdiff.scoring.scenes import building_mask, predict


@dataclass(frozen=True)
class Answer:
    """The prediction for one pair, from a model or from a folder of masks."""

    found: Mask
    percent: Percent | None = None
    pixel_size: float | None = None


@dataclass(frozen=True)
class ModelRun:
    """A model, with the settings that it is scored under."""

    model: Model
    rules: Rules
    pixel_size: float | None
    register: bool
    crop: int | None

    @classmethod
    def load(
        cls,
        model: StrPath,
        device: Device,
        pixel_size: float | None,
        crop: int | None,
        *,
        threshold: float | None = None,
        min_area: float = DEFAULT_MIN_AREA,
        square: bool = True,
        register: bool = True,
        first_look: bool = True,
    ) -> "ModelRun":
        """Load a model to score. The defaults are those of `detect`."""
        loaded = Model.load(model, device, first_look)
        rules = Rules.of(loaded.description, threshold, min_area, square)
        return cls(loaded, rules, pixel_size, register, crop)

    def __post_init__(self) -> None:
        require_range("crop", self.crop, 32, 8192)

    def answer(self, labelled: LabelledPair, threads: int) -> Answer:
        sizes = self.model.description.pixel_sizes
        pair = labelled.open(sizes, self.pixel_size, register=False).pair
        pair = pair.registered(threads) if self.register else pair
        percent = predict(pair, self.model, self.crop, threads)
        found = building_mask(percent, pair.layout, self.rules, threads)
        return Answer(found, percent, round(pair.layout.pixel_size, 3))

    @property
    def protocol(self) -> dict[str, Any]:
        return {
            "method": f"{self.crop} px crops" if self.crop else "whole images",
            "model": self.model.name,
            "model_sha256": self.model.sha256,
            "first_look": self.model.prescreen is not None,
            "threshold": self.rules.threshold,
            "min_area_m2": self.rules.min_area,
            "squared": self.rules.square,
            "registration": self.register,
        }


@dataclass(frozen=True)
class Masks:
    """A folder of masks from another tool, named like the labels."""

    folder: Path
    files: dict[str, Path]

    @classmethod
    def open(cls, folder: StrPath, pairs: list[LabelledPair]) -> "Masks":
        folder = Path(folder).expanduser()
        files = by_stem(folder)
        if missing := [p.name for p in pairs if not {p.name, p.label.stem} & files.keys()]:
            listed = ", ".join(missing[:20]) + (" and more" if len(missing) > 20 else "")
            fix = "Pass a folder with a mask for each pair, named like its label."
            raise RoofdiffError(folder, f"has no mask for {listed}", fix)
        return cls(folder, files)

    def answer(self, pair: LabelledPair, threads: int) -> Answer:
        """Return the pair's mask: its own file, or its window in the whole raster's mask."""
        own = pair.name in self.files
        path = self.files[pair.name if own else pair.label.stem]
        size = read_file(path, extent).shape
        wanted = (pair.extent if own else pair.whole).shape
        if size != wanted:
            cause = "is {1} × {0} pixels, but its label is {3} × {2}".format(*size, *wanted)
            raise RoofdiffError(path, cause, "Make each mask the same size as its label.")
        return Answer(read_mask(path, None if own else pair.window).changed)

    @property
    def protocol(self) -> dict[str, Any]:
        return {"method": "existing masks", "predictions": os.fspath(self.folder)}
