"""The published tables, and how to build each of their methods."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from roofdiff.errors import RoofdiffError

_PUBLISHED = tomllib.loads(Path(__file__).with_name("published.toml").read_text("utf-8"))

METHODS: dict[str, dict[str, Any]] = _PUBLISHED["methods"]  # each method's recipe overrides


@dataclass(frozen=True)
class Table:
    title: str
    data: str  # what the paper measured on
    recipe: str
    reference: str  # the method that the others are tested against
    columns: list[str]
    rows: list[list[str]]

    @property
    def published(self) -> dict[str, dict[str, str]]:
        """The published figures, by method and column."""
        return {name: dict(zip(self.columns, row, strict=True)) for name, *row in self.rows}

    @property
    def methods(self) -> dict[str, dict[str, Any]]:
        """The recipe overrides of each row that can be trained."""
        return {name: METHODS[name] for name in self.published if name in METHODS}

    def with_rows(self, names: Sequence[str]) -> "Table":
        """Return the table with further rows, which have no published figures."""
        blank = ["-"] * len(self.columns)
        return replace(self, rows=[*self.rows, *([name, *blank] for name in names)])


TABLES = {name: Table(**fields) for name, fields in _PUBLISHED["tables"].items()}


def table_named(name: str) -> Table:
    if name not in TABLES:
        raise RoofdiffError(name, "no such table", f"Choose one of: {', '.join(TABLES)}.")
    return TABLES[name]


def rows_named(names: Sequence[str], rows: Sequence[str]) -> list[str]:
    """Return the rows that have these names, in any letter case."""
    known = {row.casefold(): row for row in rows}
    if unknown := [name for name in names if name.casefold() not in known]:
        cause = f"the table has no row {', '.join(unknown)} that can be trained"
        raise RoofdiffError("`only`", cause, f"Choose from: {'; '.join(rows)}.")
    return [name if name in rows else known[name.casefold()] for name in names]


def own_rows(networks: Sequence[str], table: Table) -> dict[str, str]:
    """Return the user's networks by row name: the class name, or all of it if that is ambiguous."""
    short = {network: network.rpartition(":")[2] for network in networks}
    taken = [*table.published, *short.values()]
    rows = {name if taken.count(name) == 1 else network: network for network, name in short.items()}
    for name in rows.keys() & table.published.keys():
        raise RoofdiffError("`network`", f"the table already has the row {name}", "Omit it.")
    return rows
