"""A reviewer's verdicts and notes, each applied within one step of the history."""

import hashlib
from collections.abc import Mapping, Sequence

from roofdiff.buildings.geopackage import Feature, GeoPackage
from roofdiff.errors import ConflictError, DecisionError
from roofdiff.footprint_layers.inventory import Inventory
from roofdiff.footprint_layers.links import Footprint
from roofdiff.geo.layout import Layout
from roofdiff.runs.history import Step


def digest(state: object) -> str:
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


def state_of(building: Feature) -> str:
    """Return a digest of what a verdict or an edit can overwrite: all but the note."""
    return digest((building.status, building.change, building.reviewed_at, building.outline.wkb))


def as_seen(layers: GeoPackage, number: int, seen: str) -> Feature:
    """Return the building, or raise ConflictError if its `state_of` is no longer `seen`."""
    if not (found := list(layers.buildings("fid = ?", [number]))):
        raise ConflictError(
            f"Building {number}", "has been deleted elsewhere", "Continue with the next one."
        )
    (building,) = found
    if state_of(building) != seen:
        by = f" by {building.reviewer}" if building.reviewer else ""
        cause = f"was changed elsewhere{by}, and is now {building.status}"
        raise ConflictError(
            f"Building {number}", cause, "Repeat your decision to replace that one."
        )
    return building


def decide(step: Step, numbers: Sequence[int], fields: Mapping[str, object]) -> None:
    """Set the status or change type of some buildings, with the reviewer and time."""
    for number in numbers:
        step.update(number, {**fields, **step.signature})


def write_note(step: Step, number: int, seen: str, text: str) -> None:
    """Replace the note that the reviewer saw. A note that was written since is kept as well."""
    if not (found := list(step.buildings("fid = ?", [number]))):
        step.remarks.append(f'Building {number} was deleted, so its note is not saved: "{text}".')
        return
    if (stored := found[0].note or "") != seen and stored not in text:
        step.remarks.append(
            f'Building {number} also keeps a note that was written elsewhere: "{stored}".'
        )
        text = joined_notes(stored, text) or ""
    step.update(number, {"note": text or None})


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, notes))) or None


def demolitions_of(layers: GeoPackage, footprint: Footprint) -> list[Feature]:
    """Return the demolitions that name a footprint, including rejected ones."""
    near = layers.buildings(*layers.near(footprint.outline))
    return [one for one in near if one.change == "demolished" and footprint.key in one.named]


def state_of_footprint(layers: GeoPackage, footprint: Footprint) -> str:
    return digest((footprint.finding, [*map(state_of, demolitions_of(layers, footprint))]))


def mark_footprint(step: Step, footprint: Footprint, gone: bool, layout: Layout) -> None:
    """Record that a footprint is gone or standing, by accepting or rejecting its demolition.

    A footprint with no demolition gets one, so the verdict is undone and carried over as any other.
    """
    status, linked = "accepted" if gone else "rejected", demolitions_of(step, footprint)
    counted = [one for one in linked if one.status != "rejected"]
    if shared := [one.id for one in counted if one.named != footprint.keys]:
        cause = f"is one of several that the demolition {shared[0]} covers"
        raise DecisionError("This footprint", cause, "Accept, reject or split that demolition.")
    wholes = [one for one in linked if one.scope != "part" and one.named == footprint.keys]
    if gone:  # one whole demolition takes the place of all others
        wholes = sorted(wholes, key=lambda one: one not in counted)[:1]
        decide(step, others := [o.id for o in counted if o not in wholes], {"status": "rejected"})
        step.remarks += [
            f"Building {number}, which covered part of this footprint, was rejected."
            for number in others
        ]
    decide(step, [one.id for one in wholes if one.status != status], {"status": status})
    inventory = Inventory(step, layout.pixel_size)
    inventory.follow(footprint.outline)
    stands = (now := inventory.by_key(footprint.key)) and now.finding in ("standing", "extended")
    if not (wholes if gone else stands):
        fields = {"change": "demolished", "status": status, "source": "drawn", **step.signature}
        fields |= {"area_m2": layout.area_m2(footprint.outline), "footprint_keys": footprint.key}
        step.insert("buildings", footprint.outline, fields)
