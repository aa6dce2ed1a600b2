"""Migrating data that an earlier release stored to the current format."""

from collections.abc import Callable, Mapping
from typing import Any

from roofdiff.errors import RoofdiffError

Fields = dict[str, Any]
Migrations = Mapping[int, Callable[[Fields], Fields]]  # key n migrates version n to n + 1


def migrated(fields: Fields, current: int, migrations: Migrations, file: object) -> Fields:
    """Return `fields` migrated to format `current`. A newer format is a `RoofdiffError`.

    Raises KeyError or TypeError if the fields have no usable `format_version`.
    """
    if (stored := fields["format_version"]) > current:
        cause = f"has format version {stored}, which a later roofdiff release wrote"
        raise RoofdiffError(file, cause, "Upgrade roofdiff.")
    for version in range(stored, current):
        fields = migrations[version](fields) | {"format_version": version + 1}
    return fields
