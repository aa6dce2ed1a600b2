"""What `detect` and `footprints` return."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar

from roofdiff.errors import needs_extra
from roofdiff.imagery.pixels import Image
from roofdiff.outputs.pictures import data_uri
from roofdiff.runs.names import FOOTPRINTS, LAYERS
from roofdiff.runs.record import Record
from roofdiff.runs.summary import licence


@dataclass(frozen=True)
class Result:
    folder: Path | None
    record: dict[str, Any]
    _layers: Path | bytes = field(repr=False)  # the GeoPackage, or its contents
    _overview: Image = field(repr=False, compare=False)

    FILE: ClassVar[str]
    LAYER: ClassVar[str]

    @staticmethod
    def stored(record: Record) -> dict[str, Any]:
        """Return a run's record as its JSON file holds it."""
        return record.as_dict()

    @property
    def files(self) -> list[Path]:
        """The paths of the files that were written. Empty if there is no output folder."""
        return [self.folder / name for name in self.record["files"]] if self.folder else []

    @property
    def counts(self) -> dict[str, int]:
        """The number of buildings of each change type, or under "buildings" for footprints."""
        return dict(self.record["counts"])

    @cached_property
    def buildings(self) -> Any:
        """The buildings as a GeoDataFrame. Raises `RoofdiffError` if geopandas is missing."""
        with needs_extra("geopandas", "A GeoDataFrame"):
            import geopandas
        source = BytesIO(self._layers) if isinstance(self._layers, bytes) else self._layers
        # GDAL would warn that a file in memory has no .gpkg ending.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return geopandas.read_file(source, layer=self.LAYER)

    def _repr_html_(self) -> str:
        counts = escape(", ".join(f"{count:,} {kind}" for kind, count in self.counts.items()))
        terms = escape(licence(self.record))
        picture = f'<img src="{data_uri(self._overview)}" alt="Overview" style="max-height: 600px">'
        return f"<figure>{picture}<figcaption>{counts}<br>{terms}</figcaption></figure>"


class Detection(Result):
    """The result of `detect`. A notebook displays it as an overview picture.

    Attributes:
        folder: The output folder, or None if the result is only in memory.
        record: The contents of run.json: inputs, settings, counts, areas and notes.
    """

    FILE, LAYER = LAYERS, "buildings"


class Footprints(Result):
    """The result of `footprints`. A notebook displays it as an overview picture.

    Attributes:
        folder: The output folder, or None if the result is only in memory.
        record: The contents of footprints.json: input, settings, counts, areas and notes.
    """

    FILE, LAYER = FOOTPRINTS, "footprints"

    @staticmethod
    def stored(record: Record) -> dict[str, Any]:
        fields = record.as_dict()
        return fields | {"input": fields.pop("inputs")["after"]}
