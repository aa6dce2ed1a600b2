"""A run's own copy of its register, which keeps it whole whatever becomes of the user's file."""

import hashlib
from pathlib import Path

from roofdiff.buildings.register import PlacedRegister
from roofdiff.buildings.register_offset import aligned
from roofdiff.geo.gpkg import Table, connected, quoted
from roofdiff.geo.grid import Grid
from roofdiff.geo.keyed import FOOTPRINTS, Register
from roofdiff.geo.locations import public
from roofdiff.geo.polygons import Layer
from roofdiff.imagery.registration import NOT_MEASURED, Offset
from roofdiff.inference.blocks import Plan
from roofdiff.runs.names import REGISTER
from roofdiff.runs.provenance import crs_name
from roofdiff.runs.record import Origin, Record, RegisterFacts, StoredCorrection


def take_in(
    register: Register, folder: Path, grid: Grid, roofs: Plan | None, record: Record
) -> PlacedRegister:
    """Copy the register into the folder, and record it. `roofs` measures its offset."""
    record.notes += register.checked_on(grid)
    placed, offset = PlacedRegister(register.copied(folder / REGISTER), grid), NOT_MEASURED
    location = public(register.path)
    if roofs:
        placed, offset = aligned(placed, roofs, location, record.settings.threads)
    record.notes.append(_summary(offset))
    record.footprints = RegisterFacts(
        location=location,
        field=register.field,
        sha256=_digest(folder / REGISTER),
        offset=offset,
        correction=StoredCorrection.of(placed.correction),
    )
    return placed


def as_earlier_date(register: Register, record: Record) -> None:
    assert record.footprints
    location, crs = record.footprints.location, crs_name(register.layer.info["crs"])
    date = record.inputs.before.date
    record.inputs.before = Origin(
        source=public(register.layer.source), location=location, date=date, crs=crs
    )
    record.registration = record.footprints.offset


def reopened(folder: Path, grid: Grid, facts: RegisterFacts) -> PlacedRegister:
    path = str(folder / REGISTER)
    register = Register(Layer(path, path, FOOTPRINTS), facts.field, facts.location)
    return PlacedRegister(register, grid, facts.correction.restored() if facts.correction else None)


def _summary(offset: Offset) -> str:
    if offset.corrected:
        gap = f"{offset.median_m} m off the imagery (at most {offset.max_m} m"
        return f"The register lies {gap}; correlation {offset.confidence}), which was allowed for."
    cause = "It has too few buildings here to measure" if offset.windows else "Nothing measured"
    return f"The register was compared where it lies. {cause} its offset."


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with connected(path) as database:
        geometry = quoted(Table(database, FOOTPRINTS).geometry)
        for (blob,) in database.execute(f"SELECT {geometry} FROM {FOOTPRINTS}"):
            digest.update(blob or b"")
    return digest.hexdigest()
