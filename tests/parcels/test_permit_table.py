"""Permit tables, as people save them."""

import re

import numpy as np
import pyogrio.raw
import pytest

from roofdiff import RoofdiffError
from roofdiff.parcels.numbers import ParcelNumbers
from roofdiff.parcels.permit_table import PermitTable

CLEAN = "Parcel,Permit,Issued,Type,Area (m²)\n12-1,A,2021-03-04,Café,1234.5\n12-2,B,2022-11-25,,\n"
ROWS = [
    ("12-1", "A", "2021-03-04", "Café", 1234.5, None),
    ("12-2", "B", "2022-11-25", None, None, None),
]


@pytest.fixture
def read(tmp_path):
    def rows(text, encoding="utf-8", field=None, **options):
        (path := tmp_path / "permits.csv").write_text(text, encoding)
        return PermitTable.read(path, ParcelNumbers(["12-1", "12-2"]), field, options).rows

    return rows


def dated(first, second):
    return CLEAN.replace("2021-03-04", first).replace("2022-11-25", second)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", ", ").replace("1234.5", '"1,234.5 m2"'),
        f"Permits by parcel; all, 2024\n\n{CLEAN},,,,\nTotal,,,,1234.5\n",
        CLEAN.replace(" (m²)\n", "\n,,,,m2\n"),
        CLEAN.replace("Parcel,Permit,Issued", "PARCEL_NO, Permit #,Date of issue"),
        CLEAN.replace("Type", "Type,Applied,Lot size")
        .replace("é,", "é,x,9,")
        .replace(",,", ",,,,"),
        dated("3/4/2021 1:00 PM", "11/25/22"),
        dated("04/03/2021", "25/11/2022"),
        dated("4 March 2021", '"Nov 25, 2022"'),
        dated("44259", "20221125").replace("1234.5", "1.2345E+03"),
    ],
)
def test_every_spelling_gives_the_same_permits(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_of_excel_are_read(read, encoding):
    assert read(CLEAN, encoding) == ROWS


def test_a_workbook_is_read_from_every_sheet_that_has_the_columns(tmp_path):
    path, names = tmp_path / "permits.xlsx", ["APN", "Issued", "Sq Ft"]
    pyogrio.raw.write(path, None, [np.array(["Read me"], object)], ["Notes"], layer="About")
    for year, parcel in ((2021, 121), (2022, 122)):
        cells = [np.array([parcel]), np.array([f"{year}-03-04"], "M8[D]"), np.array([1000.125])]
        pyogrio.raw.write(path, None, cells, names, layer=str(year), append=True)
    rows = PermitTable.read(path, ParcelNumbers(["0121", "0122"]), None, {}).rows
    assert [(row.parcel, row.date, round(row.area_m2, 1)) for row in rows] == [
        ("0121", "2021-03-04", 92.9),
        ("0122", "2022-03-04", 92.9),
    ]


@pytest.mark.parametrize(
    ("text", "message", "answer"),
    [
        (dated("04/03/2021", "2022-11-25"), "order=day-first or", {"order": "day-first"}),
        (CLEAN.replace(" (m²)", ""), "unit=m2 or --permit-format unit=ft2", {"unit": "m2"}),
        (CLEAN.replace("1234.5", "1.234"), "decimal=point or", None),
        (CLEAN.replace("Parcel", "Key"), '--permit-field to one of its columns: "Key"', None),
        (CLEAN.replace("Permit,", "Issue date,"), '"Issue date", "Issued"', None),
        (CLEAN.replace("Issued", "Date").replace("Type", "Year"), "date=NAME", None),
        (dated("soon", "2022-11-25"), '"soon" in row 2', None),
        (CLEAN.replace("1234.5", "12 x 30"), '"12 x 30" in row 2', None),
        ("", "it has none", None),
        ("Parcel,Permit\n", "lists no permit", None),
    ],
)
def test_what_is_ambiguous_stops_with_the_choices(read, text, message, answer):
    with pytest.raises(RoofdiffError) as error:
        read(text)
    assert re.search(re.escape(message), error.value.for_command_line())
    if answer:
        assert read(text, **answer) == ROWS


def test_a_row_of_totals_is_no_permit(tmp_path):
    (path := tmp_path / "permits.csv").write_text("Parcel,Permit\n7,5001.0\n8,5002.0\nTotal,2\n")
    table = PermitTable.read(path, ParcelNumbers(["7"]), None, {})
    assert [row.number for row in table.rows] == ["5001"]
    assert "Permits that match no parcel: 1 of 2." in table.notes


def test_columns_can_be_named_or_switched_off(read):
    text = CLEAN.replace("Parcel", "Key").replace("Issued", "When")
    assert read(text, field="key", date="When", area="") == [(*r[:4], None, None) for r in ROWS]
