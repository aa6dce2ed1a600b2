"""Writing CSV and XLSX tables whose text a spreadsheet will not run as formulas."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyogrio.raw


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_escape_formula, header))
        writer.writerows(map(_escape_formula, row) for row in rows)


def write_workbook(path: Path, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Write an .xlsx file, in which IDs keep the leading zeros that a CSV import would drop."""
    columns = []
    for cells in zip(*rows, strict=True) if rows else [()] * len(header):
        # Spreadsheets keep only 15 digits of a number, so larger numbers are written as text.
        if all(
            cell is None or (isinstance(cell, int | float) and abs(cell) < 1e15) for cell in cells
        ):
            columns.append(np.array(cells, float))
        else:
            columns.append(np.array([None if c is None else str(c) for c in cells], object))
    pyogrio.raw.write(path, None, columns, header, layer=path.stem, driver="XLSX")


def _escape_formula(cell: object) -> object:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
