"""Converting GeoParquet to a GeoPackage, because pyogrio's GDAL is built without that driver."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio.raw
import shapely
from pyproj import CRS

from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import LONGITUDE_LATITUDE
from roofdiff.geo.wkb import from_wkb

Bounds = tuple[float, float, float, float]
KEY = "parquet_row"  # the feature ID: a row's number in the file, from 1


class GeoParquet:
    def __init__(self, path: str) -> None:
        fix = "Save it as GeoParquet with WKB geometries, or convert it to a GeoPackage."
        try:
            self.file = pq.ParquetFile(path)
            geo = json.loads((self.file.metadata.metadata or {})[b"geo"])
        except (KeyError, pa.ArrowException) as error:
            raise RoofdiffError(path, "is damaged, or has no geometry metadata", fix) from error
        self.geometry, self.spatial = geo["primary_column"], list(geo["columns"])
        facts = geo["columns"][self.geometry]
        if facts["encoding"] != "WKB":
            raise RoofdiffError(path, f"stores geometries as GeoArrow {facts['encoding']}", fix)
        crs = facts.get("crs", LONGITUDE_LATITUDE)
        self.crs: str | None = crs and CRS(crs).to_wkt()
        self.count: int = self.file.metadata.num_rows
        self.covering = {
            k: ".".join(v) for k, v in facts.get("covering", {}).get("bbox", {}).items()
        }

    def write(self, path: Path, name: str, bbox: Bounds | None, metadata: dict[str, str]) -> None:
        """Write the features whose bounds meet `bbox`, or all, as a layer of a GeoPackage."""
        schema = self._flat(self.file.schema_arrow.empty_table(), np.zeros(0, int)).schema
        pyogrio.raw.write_arrow(
            pa.RecordBatchReader.from_batches(schema, self._batches(bbox)),
            path,
            name,
            "GPKG",
            self.geometry,
            "Unknown",
            self.crs,
            layer_metadata=metadata or None,
            layer_options={"FID": KEY},
        )

    def _batches(self, bbox: Bounds | None) -> Iterator[Any]:
        start = 1
        for index in range(self.file.num_row_groups):
            group = self.file.metadata.row_group(index)
            if bbox and self._lies_outside(group, bbox):
                start += group.num_rows
                continue
            for batch in self.file.iter_batches(row_groups=[index]):
                rows = np.arange(len(batch))
                if bbox:
                    shapes = from_wkb(batch[self.geometry].to_numpy(zero_copy_only=False))
                    rows = rows[shapely.intersects(shapely.envelope(shapes), shapely.box(*bbox))]
                yield from self._flat(pa.table(batch.take(rows)), start + rows).to_batches()
                start += len(batch)

    def _lies_outside(self, group: Any, bbox: Bounds) -> bool:
        """Return whether the statistics of a row group's bounding boxes rule it out."""
        columns = map(group.column, range(group.num_columns))
        known = {
            c.path_in_schema: c.statistics
            for c in columns
            if c.is_stats_set and c.statistics.has_min_max
        }
        sides = [known.get(self.covering.get(side)) for side in ("xmin", "ymin", "xmax", "ymax")]
        if None in sides:
            return False
        extent = (
            *(side.min for side in sides[:2] if side),
            *(side.max for side in sides[2:] if side),
        )
        return not shapely.box(*extent).intersects(shapely.box(*bbox))

    def _flat(self, table: Any, numbers: Any) -> Any:
        """Return the rows with their numbers, one geometry column, and nested values as JSON."""
        columns = {
            KEY: pa.array(numbers, pa.int64()),
            self.geometry: table[self.geometry].cast(pa.binary()),
        }
        derived = {*self.spatial, *(name.partition(".")[0] for name in self.covering.values())}
        for field in (field for field in table.schema if field.name not in derived):
            column = table[field.name]
            if pa.types.is_nested(field.type) or pa.types.is_null(field.type):
                texts = (json.dumps(v, default=str) if v else None for v in column.to_pylist())
                column = pa.array(texts, pa.string())
            columns[field.name] = column
        return pa.table(columns)
