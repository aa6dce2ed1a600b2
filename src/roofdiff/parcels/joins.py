"""The user's records that a run's changes are joined to: parcels, permits and zones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from roofdiff._support.types import StrPath
from roofdiff.buildings.geopackage import opened
from roofdiff.errors import RoofdiffError
from roofdiff.geo.grid import Grid
from roofdiff.geo.layout import Layout
from roofdiff.imagery.registration import Correction
from roofdiff.parcels.assignment import assign_parcels
from roofdiff.parcels.layer import Parcels
from roofdiff.parcels.numbers import ParcelNumbers
from roofdiff.parcels.permit_table import PermitTable
from roofdiff.parcels.permits import match_permits, store_permits
from roofdiff.parcels.zones import Zones, copy_zones


@dataclass(frozen=True)
class Joins:
    parcels: Parcels | None = None
    permits: PermitTable | None = None
    zones: Zones | None = None

    @classmethod
    def open(
        cls,
        parcels: StrPath | None,
        parcel_field: str | None,
        permits: StrPath | None,
        permit_field: str | None,
        permit_format: Mapping[str, str] | None,
        zones: StrPath | None,
        zone_field: str | None,
    ) -> "Joins":
        """Open those that are passed. The arguments are the keywords of `roofdiff.detect`."""
        if not permits and (permit_field or permit_format):
            option = "`permit_field`" if permit_field else "`permit_format`"
            raise RoofdiffError(option, "needs a table of permits", "Pass `permits` too.")
        if not zones and zone_field:
            raise RoofdiffError("`zone_field`", "needs a layer of zones", "Pass `zones` too.")
        layer, table = Parcels.open(parcels, parcel_field) if parcels else None, None
        if permits and not layer:
            raise RoofdiffError("`permits`", "needs a parcel layer", "Pass `parcels` too.")
        if permits and layer:
            numbers = ParcelNumbers(layer.labels())
            table = PermitTable.read(permits, numbers, permit_field, permit_format or {})
        return cls(layer, table, Zones.open(zones, zone_field) if zones else None)

    def checked_on(self, grid: Grid) -> list[str]:
        """Return notes for the user, or raise an error if a layer lies off the grid."""
        layers = [layer for layer in (self.parcels, self.zones) if layer]
        return [note for layer in layers for note in layer.checked_on(grid)]

    def apply(
        self, path: Path, layout: Layout, correction: Correction | None, dates: Sequence[str | None]
    ) -> list[str]:
        """Join them to a run's GeoPackage, and return notes. Without permits, it keeps its own."""
        notes = assign_parcels(path, self.parcels, layout, correction) if self.parcels else []
        with opened(path, layout.output, writing=True) as layers:
            notes += store_permits(layers, self.permits, dates) if self.permits else []
            layers.update_all({"permitted": None, "permit_ids": None}, "permitted NOT NULL")
            match_permits(layers)
        if self.zones:
            copy_zones(path, self.zones, layout.output)
        return notes
