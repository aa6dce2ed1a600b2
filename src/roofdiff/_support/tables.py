"""Reading the rows of a CSV file or a workbook, below any title."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from roofdiff.errors import RoofdiffError

WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those in which Excel saves text
MAX_TITLE_ROWS = 30
MAX_BYTES = 2**30

Score = Callable[[list[str]], float]  # how much a row looks like the header


class Sheet(NamedTuple):
    header: list[str]
    score: float
    rows: Iterator[tuple[int, Sequence[object]]]  # each with its number, counted from 1


def read_sheets(path: Path, score: Score) -> list[Sheet]:
    """Return each sheet of a workbook, or a CSV file as one sheet.

    The header is the row with the highest score. So a CSV file's separator is the one that gives
    the best header.
    """
    import charset_normalizer  # these two would slow the start of every command
    import python_calamine

    fix = "Pass a CSV file or an Excel workbook."
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RoofdiffError(path, "is over the limit of 1 GB", "Export fewer years or columns.")
        if path.suffix.lower() in WORKBOOKS:
            with python_calamine.load_workbook(io.BytesIO(path.read_bytes())) as book:
                sheets = (
                    book.get_sheet_by_name(name, load_merged_cells=False)
                    for name in book.sheet_names
                )
                return [_below_header(s.to_python(skip_empty_area=False), score) for s in sheets]
        text = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=1).best()
    except OSError as error:
        raise RoofdiffError(path, f"cannot be read ({error.strerror})", fix) from error
    except python_calamine.CalamineError as error:
        raise RoofdiffError(path, f"cannot be read as a workbook ({error})", fix) from error
    if text is None:
        raise RoofdiffError(path, "is not text", fix)
    readings = (_below_header(_csv_rows(path, str(text), one), score) for one in SEPARATORS)
    return [max(readings, key=lambda sheet: sheet.score)]


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error as error:
        cause = f"cannot be read as CSV at line {reader.line_num} ({error})"
        raise RoofdiffError(path, cause, "Check its quotation marks.") from error


def _below_header(rows: Iterable[Sequence[object]], score: Score) -> Sheet:
    numbered = enumerate(rows, start=1)
    top = list(islice(numbered, MAX_TITLE_ROWS + 1))
    headers = [[" ".join(str(cell).split()) for cell in row] for _, row in top] or [[]]
    header = max(headers, key=score)
    below = (row for part in (top[headers.index(header) + 1 :], numbered) for row in part)
    return Sheet(header, score(header), below)
