"""Sentences that describe a run in summaries and pages, built from its record as JSON."""

from collections.abc import Mapping
from typing import Any

from roofdiff._support.formatting import format_area
from roofdiff.geo.locations import short_name


def findings(record: Mapping[str, Any]) -> list[str]:
    """Return sentences that count any footprints by finding, and the changes by their permits."""
    return _footprints(record) + _permits(record)


def _permits(record: Mapping[str, Any]) -> list[str]:
    if not (counts := record["permitted"]):
        return []
    names = {"no": "not permitted", "exceeds": "larger than permitted", "yes": "permitted"}
    found = ", ".join(f"{counts[key]:,} {name}" for key, name in names.items() if key in counts)
    return [f"Changes: {found}."]


def _footprints(record: Mapping[str, Any]) -> list[str]:
    if not (facts := record["footprints"]):
        return []
    shown = {name: n for name, n in facts["findings"].items() if n or name != "not assessed"}
    counts = ", ".join(f"{count:,} {finding}" for finding, count in shown.items())
    buildings = "building" if facts["unlisted"] == 1 else "buildings"
    lines = [f"Footprints: {counts}; {facts['unlisted']:,} {buildings} not in the layer."]
    if count := facts["already_listed"]:
        listed = f"{count:,} of the new buildings ({format_area(facts['already_listed_m2'])})"
        lines.append(f"The layer already lists {listed}, which net areas leave out.")
    return lines


def licence(record: Mapping[str, Any]) -> str:
    """Return one line with the model's name and licence."""
    model = record["model"]
    return f"Model {short_name(model['name'])}: {model['terms'] or 'No licence is stated.'}"
