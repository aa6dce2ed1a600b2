from python_calamine import CalamineWorkbook

from roofdiff._support.spreadsheet import write_workbook


def cells(path):
    book = CalamineWorkbook.from_path(path)
    return book.get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_a_workbook_with_no_rows_has_its_header(tmp_path):
    assert write_workbook(tmp_path / "a.xlsx", ["parcel", "new"], []) == []
    assert cells(tmp_path / "a.xlsx") == [["parcel", "new"]]


def test_excels_limits_are_kept_and_what_is_cut_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr("roofdiff._support.spreadsheet.MAX_ROWS", 2)
    rows, text = write_workbook(tmp_path / "a.xlsx", ["note"], [["x" * 40_000], ["b"], ["c"]])
    assert cells(tmp_path / "a.xlsx") == [["note"], ["x" * 32_767], ["b"]]
    assert ("first 2 rows" in rows, "32,767 characters" in text) == (True, True)
