"""Migrating buildings.gpkg from an earlier format version to the current one."""

from contextlib import closing
from pathlib import Path

import numpy as np
import shapely

from roofdiff.buildings import geopackage
from roofdiff.buildings.geopackage import AS_WRITTEN, GeoPackage, opened
from roofdiff.buildings.polygonisation import Rules
from roofdiff.footprint_layers.findings import observe
from roofdiff.footprint_layers.inventory import Inventory, write_inventory
from roofdiff.footprint_layers.layer import FootprintLayer
from roofdiff.footprint_layers.placed import PlacedFootprints, onto_image
from roofdiff.geo.gpkg import Table, has_table
from roofdiff.geo.layer_files import VERSION_KEY, write_layer
from roofdiff.geo.layout import Layout
from roofdiff.geo.polygons import centres, moved
from roofdiff.imagery.registration import Correction
from roofdiff.parcels import totals
from roofdiff.runs import names
from roofdiff.runs.predictions import Predictions
from roofdiff.runs.record import Record


def upgrade(path: Path, folder: Path, record: Record, layout: Layout) -> None:
    """Migrate the run's file, or a copy of it, in place. If interrupted, it can be run again."""
    with opened(path, layout.output) as layers:
        if layers.is_current:
            return
        has_parcels = has_table(layers.database, totals.LAYER)
    if record.footprints:
        _add_inventory(path, folder, record, layout)
    if record.settings.parcels and not has_parcels:  # version 1 had no parcel layer
        write_layer(path, totals.LAYER, [], {}, layout.output)
    with opened(path, layout.output, writing=True) as layers:
        layers.add_current_columns()
        if record.settings.parcels:
            Table(layers.database, totals.LAYER).add_columns(totals.TOTALS | totals.DETAILS)
            _locate_on_parcels(layers)
        if inventory := Inventory.of(layers, layout.pixel_size):
            _onto_image(inventory, record.layer_correction)
            inventory.link_detections("hidden")
            inventory.follow_all()
        for version in range(1, geopackage.FORMAT_VERSION):
            old, new = (f'"{VERSION_KEY}">{n}<' for n in (version, geopackage.FORMAT_VERSION))
            layers.database.execute(
                "UPDATE gpkg_metadata SET metadata = replace(metadata, ?, ?)", (old, new)
            )


def _locate_on_parcels(layers: GeoPackage) -> None:
    """Fill in `located_on`, from the parcel table if it lists the building, else from `parcel`."""
    rows = layers.database.execute(f"SELECT parcel, building_ids FROM {totals.LAYER}")
    listed = {int(number): label for label, ids in rows for number in (ids or "").split()}
    for building in list(layers.buildings("source != 'drawn'")):
        layers.update(building.id, {"located_on": listed.get(building.id, building.parcel)})


def _add_inventory(path: Path, folder: Path, record: Record, layout: Layout) -> None:
    """Add the inventory, which version 2 lacked, by computing findings from the stored maps."""
    assert record.footprints
    layer = FootprintLayer.of_copy(folder / names.LAYER_COPY, record.footprints.field, "")
    footprints = PlacedFootprints.read(layer, layout).aligned(record.layer_correction)
    rasters = {"change": folder / names.PROBABILITY, "roofs": folder / names.ROOFS}
    with closing(Predictions({name: p for name, p in rasters.items() if p.exists()})) as maps:
        # The file already has its demolitions, so an infinite minimum confidence adds no more.
        seen = observe(
            maps.read, footprints, layout, Rules(0.5, 0, min_confidence=np.inf), threads=1
        )
    write_inventory(seen, layout.output, path)


def _onto_image(inventory: Inventory, correction: Correction | None) -> None:
    """Move version 2's demolitions onto the image, and link each to its footprint.

    Version 2 stored them at their layer position, unless they were edited in review. Each takes
    whichever of the two positions has the higher IoU with a footprint that has its label.
    """
    layers, remembered = inventory.layers, has_table(inventory.layers.database, AS_WRITTEN)
    for building in list(layers.buildings("detected = 'demolished' AND footprint NOT NULL")):
        given = shapely.make_valid([building.outline])
        places = given[0], moved(given, onto_image(centres(given), correction))[0]
        _, outline, key = max(
            (
                ((place & f.outline).area / (place | f.outline).area, place, f.key)
                for place in places
                for f in inventory.near(place)
                if (f.label or "") == building.footprint
            ),
            key=lambda fit: fit[0],
            default=(0, places[0], None),
        )
        if remembered:  # update the stored copy too, or the move would count as a GIS edit
            query = f"""UPDATE {AS_WRITTEN} SET geom = ?1
                WHERE id = ?2 AND geom = (SELECT geom FROM buildings WHERE fid = ?2)"""
            layers.database.execute(
                query, (layers.table.as_blob(layers.on_the_map(outline)), building.id)
            )
        layers.update(building.id, {"footprint_keys": key}, outline)
