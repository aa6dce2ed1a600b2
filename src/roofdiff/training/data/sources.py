"""Where a run's labels come from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from roofdiff._support.types import StrPath
from roofdiff.datasets.footprint_layer import labelled_by_footprints
from roofdiff.datasets.reviewed import labelled_by_review
from roofdiff.datasets.vectors import labelled_by_layer
from roofdiff.errors import RoofdiffError
from roofdiff.geo.locations import short_name
from roofdiff.imagery.single import ImageryOptions
from roofdiff.training.data.corpus import Listing, list_folders, unchanged_listing
from roofdiff.training.recipe import Folder, Recipe


@dataclass(frozen=True)
class Sources:
    datasets: Sequence[StrPath] = ()
    unchanged: Sequence[StrPath] = ()
    before: StrPath | None = None
    after: StrPath | None = None
    labels: StrPath | None = None
    labelled_area: StrPath | None = None
    reviewed: StrPath | None = None
    image: StrPath | None = None
    footprints: StrPath | None = None
    imagery: ImageryOptions = field(default_factory=ImageryOptions)  # for the rasters

    def listings(self, recipe: Recipe, start_from: StrPath | None = None) -> list[Listing]:
        found, anywhere = list_folders(self.datasets, recipe), Folder(path=".")
        found += [unchanged_listing(Path(folder), anywhere) for folder in self.unchanged]
        imagery = replace(self.imagery, pixel_size=recipe.pixel_size)
        if self.image or self.footprints:
            found.append(self._footprints(recipe, imagery, start_from))
        if self.reviewed and not (self.labels or self.labelled_area):
            blocks = labelled_by_review(self.reviewed, self.before, self.after)
            found.append(
                Listing(f"a review of {Path(self.reviewed).resolve().name}", anywhere, blocks)
            )
        elif self.reviewed:
            raise RoofdiffError(
                "`labels`", "cannot be combined with `reviewed`", "Pass only one of them."
            )
        elif self.before and self.after and self.labels:
            files = self.before, self.after, self.labels, self.labelled_area
            blocks = labelled_by_layer(*files, recipe.pixel_sizes, imagery)
            found.append(Listing(Path(self.labels).name, anywhere, blocks))
        elif self.before or self.after or self.labels or (self.labelled_area and not self.image):
            cause = "must be used together, but one is missing"
            raise RoofdiffError("`before`, `after` and `labels`", cause, "Pass all three.")
        if self.imagery != ImageryOptions() and not (self.labels or self.image):
            cause = "applies only to images that are labelled by a polygon layer"
            raise RoofdiffError(
                "`bands`", cause, "Omit it, or pass `before`, `after` and `labels`."
            )
        if not found:
            fix = "Pass a folder of pairs, or one of `labels`, `reviewed` and `footprints`."
            raise RoofdiffError("`datasets`", "none was given", fix)
        return found

    def _footprints(
        self, recipe: Recipe, imagery: ImageryOptions, model: StrPath | None
    ) -> Listing:
        if not (self.image and self.footprints):
            raise RoofdiffError("`image` and `footprints`", "must be used together", "Pass both.")
        files = self.image, self.footprints, self.labelled_area
        blocks = labelled_by_footprints(*files, recipe.pixel_sizes, imagery, model)
        return Listing(short_name(self.footprints), Folder(path="."), blocks, footprints=True)
