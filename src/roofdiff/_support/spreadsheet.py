"""Writing CSV and XLSX tables whose text a spreadsheet will not run as formulas."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyogrio.raw

MAX_ROWS, MAX_CHARACTERS = 2**20 - 1, 2**15 - 1  # below the header; in one cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_escape_formula, header))
        writer.writerows(map(_escape_formula, row) for row in rows)


def write_workbook(
    path: Path, header: Sequence[str], rows: Sequence[Sequence[object]]
) -> list[str]:
    """Write an .xlsx file, in which IDs keep the leading zeros that a CSV import would drop.

    Returns notes on anything that was cut to fit Excel's limits.
    """
    columns, cuts = [], [f"its first {MAX_ROWS:,} rows"] if len(rows) > MAX_ROWS else []
    # GDAL writes no header unless there is a row.
    for cells in zip(*(rows[:MAX_ROWS] or [[None] * len(header)]), strict=True):
        # Spreadsheets keep only 15 digits of a number, so larger numbers are written as text.
        if all(
            cell is None or (isinstance(cell, int | float) and abs(cell) < 1e15) for cell in cells
        ):
            columns.append(np.array(cells, float))
        else:
            texts = [None if cell is None else str(cell) for cell in cells]
            if any(len(text or "") > MAX_CHARACTERS for text in texts):
                cuts.append(f"{MAX_CHARACTERS:,} characters of a cell")
            columns.append(np.array([text and text[:MAX_CHARACTERS] for text in texts], object))
    pyogrio.raw.write(path, None, columns, header, layer=path.stem, driver="XLSX")
    whole = path.with_suffix(".csv").name
    return [
        f"{path.name} has only {cut}, which is Excel's limit. {whole} is complete."
        for cut in dict.fromkeys(cuts)
    ]


def _escape_formula(cell: object) -> object:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
