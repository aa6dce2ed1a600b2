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
    folder: Path | None  # None if it was given no output folder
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
        """The paths of all that the run wrote."""
        return [self.folder / name for name in self.record["files"]] if self.folder else []

    @property
    def counts(self) -> dict[str, int]:
        """The number of buildings of each type."""
        return dict(self.record["counts"])

    @cached_property
    def buildings(self) -> Any:
        """The buildings, as a GeoDataFrame."""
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
    """A finished run. Its `record` is the contents of run.json."""

    FILE, LAYER = LAYERS, "buildings"


class Footprints(Result):
    """The buildings in one image. Its `record` is the contents of footprints.json."""

    FILE, LAYER = FOOTPRINTS, "footprints"

    @staticmethod
    def stored(record: Record) -> dict[str, Any]:
        fields = record.as_dict()
        return fields | {"input": fields.pop("inputs")["after"]}
