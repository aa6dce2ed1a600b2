"""The published tables, and how to build each of their methods."""

import tomllib
from dataclasses import dataclass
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


TABLES = {name: Table(**fields) for name, fields in _PUBLISHED["tables"].items()}


def table_named(name: str) -> Table:
    if name not in TABLES:
        raise RoofdiffError(name, "no such table", f"Give one of: {', '.join(TABLES)}.")
    return TABLES[name]
