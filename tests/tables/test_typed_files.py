"""Workbooks and Parquet files, whose cells have types."""

import base64
import re
from datetime import UTC, date, datetime, time, timedelta
from zipfile import ZipFile

import pandas as pd
import polars as pl
import pytest
from xlsxwriter import Workbook

from ermlab import InputError
from ermlab.core.findings import messages
from ermlab.tables.options import ReadOptions
from ermlab.tables.readers import read_table


@pytest.fixture
def book(tmp_path):
    path = tmp_path / "book.XLSX"
    with Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Empty")
        book.add_worksheet("Read me").write_column(0, 0, ["About", "this file"])
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, ["x", "typed", "when", "ok", 2020])
        sheet.write_row(4, 1, [1.234, "1,5", date(2024, 1, 2), True, 1 / 3])
        sheet.write_row(5, 1, [2.345, "2,5", date(2024, 1, 3), False, 1e-20])
        sheet.write_row(7, 1, ["n/a", "3", None, True, 7])
        sheet.write_blank(40, 9, None, book.add_format({"bold": True}))
        book.add_worksheet("Other").write_column(0, 0, ["z", 5, "five", 6, 7])
    return path


@pytest.mark.parametrize("options", [{}, {"wanted": ["X"]}, {"options": ReadOptions(sheet="3")}])
def test_a_workbook(book, cells, options):
    assert cells(read_table(book, **options)) == {
        "x": [1.234, 2.345, None],
        "typed": [1.5, 2.5, 3],
        "when": [19724, 19725, None],
        "ok": ["TRUE", "FALSE", "TRUE"],
        "2020": [pytest.approx(1 / 3, rel=1e-15), 1e-20, 7],
    }


def test_the_sheet_is_chosen_and_named(book):
    table = read_table(book, wanted=["z"])
    assert messages(table.grid.findings) == [
        "Of 4 sheets, only 'Other' is read; --sheet chooses another."
    ]
    with pytest.raises(InputError, match="row 3 has 'five'"):
        table.column("z", table.kind("z"))
    assert read_table(book, ReadOptions(sheet="read me")).names == ["About"]
    with pytest.raises(InputError, match="no sheet 'Dat'; it has 'Empty', 'Read me'"):
        read_table(book, ReadOptions(sheet="Dat"))
    with pytest.raises(InputError, match="is empty"):
        read_table(book, ReadOptions(sheet="Empty"))


def test_merged_cells_durations_and_a_typed_comma(tmp_path, cells):
    with Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Dictionary").write_row(0, 0, ["x", "a length"])
        sheet = book.add_worksheet()
        sheet.write_row("B1", ["site", "x", "took"])
        sheet.merge_range("B2:B4", "north")
        sheet.write_column("C2", [1.125, "3,5", 4.625])
        sheet.write_column(
            "D2", [1.25, 1.25, 1.8 / 86400], book.add_format({"num_format": "[h]:mm"})
        )
    table = read_table(tmp_path / "t.xlsx", wanted=["x"])
    assert table.spelled("site").values.tolist() == ["north"] * 3
    assert table.column("took", table.kind("took")).values.tolist() == [30, 30, 0.0005]
    with pytest.raises(InputError, match="row 3 has '3,5'"):
        table.column("x", "number")


@pytest.mark.parametrize("sheet", [None, "Data"])
def test_an_ods_workbook(tmp_path, cells, sheet):
    word = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    number = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = [word.format("site") + word.format("x")]
    rows += [word.format(site) + number.format(x) for site, x in [("north", 1.125), ("south", 4)]]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Data">{body}</table:table>')
    table = read_table(tmp_path / "t.ods", ReadOptions(sheet=sheet))
    assert cells(table) == {"site": ["north", "south"], "x": [1.125, 4]}


def test_parquet(tmp_path, cells):
    frame = {
        "size": [1.234, float("nan"), -200],
        "colour": pl.Series(["red", "None", None], dtype=pl.Categorical),
        "day": [date(1970, 1, 3), None, date(1969, 12, 31)],
        "moment": pl.Series([datetime(1970, 1, 2, 6, tzinfo=UTC)] * 3).dt.convert_time_zone("CET"),
        "clock": [time(18, 30)] * 3,
        "took": [timedelta(minutes=1)] * 3,
    }
    pl.DataFrame(frame).with_row_index("__index_level_0__").write_parquet(tmp_path / "t")
    assert cells(read_table(tmp_path / "t", ReadOptions(na=["-200"]))) == {
        "size": [1.234, None, None],
        "colour": ["red", "None", None],
        "day": [2, None, -1],
        "moment": [1.25] * 3,
        "clock": [18.5] * 3,
        "took": [60] * 3,
    }


def test_a_pandas_frame(cells):
    frame = pd.DataFrame(
        {
            0: pd.array([1, None], "UInt8"),
            "flag": pd.array([True, None], "boolean"),
            "colour": pd.Categorical(["red", None]),
            "mixed": ["1.5", 2],
            "bytes": [b"red", float("nan")],
            "day": [date(1970, 1, 3), None],
            "moment": pd.to_datetime(["1970-01-02 11:30+05:30", None]),
            "took": pd.to_timedelta([60, None], "s"),
            "nothing": [None, None],
        },
        index=["a", "b"],
    )
    found = cells(read_table(frame))
    assert [column[0] for column in found.values()] == [
        1,
        "true",
        "red",
        1.5,
        "red",
        2,
        1.25,
        60,
        None,
    ]
    assert {name: v[1] for name, v in found.items() if v[1] is not None} == {"mixed": 2}
    assert next(iter(found)) == "0"


def test_a_categorical_column_holds_categories(cells):
    for frame in (
        pd.DataFrame({"zip": pd.Categorical([10, 20])}),
        pl.DataFrame({"zip": ["10", "20"]}).cast(pl.Categorical),
    ):
        assert cells(read_table(frame)) == {"zip": ["10", "20"]}


@pytest.mark.parametrize("how", ["polars", "pandas", "Parquet", "Feather"])
def test_typed_cells_stay_as_they_are(tmp_path, cells, how):
    columns = {
        "clock": [time(0, 0, 1, 800_000), time(18, 30)],
        "day": [date(1, 1, 1), date(9999, 12, 31)],
        "moment": [datetime(1970, 1, 2, 0, 0, 0, 864_000), datetime(1969, 12, 31, 18)],
        "zip": ["01067", "10115"],
    }
    data = pd.DataFrame(columns) if how == "pandas" else pl.DataFrame(columns)
    if how in ("Parquet", "Feather"):
        (data.write_parquet if how == "Parquet" else data.write_ipc)(data := tmp_path / "t")
    assert cells(read_table(data)) == {
        "clock": pytest.approx([0.0005, 18.5], rel=1e-12),
        "day": [-719_162, 2_932_896],
        "moment": pytest.approx([1.00001, -0.25], rel=1e-12),
        "zip": ["01067", "10115"],
    }


def test_typed_moments_have_the_bits_of_their_text(tmp_path, cells, rng):
    frame = pl.DataFrame({"t": rng.integers(0, 2 * 10**15, 500)}).cast(pl.Datetime("us"))
    frame.write_csv(tmp_path / "t.csv")
    assert cells(read_table(frame)) == cells(read_table(tmp_path / "t.csv"))


def test_an_offset_as_the_time_zone(tmp_path, cells):
    """polars cannot write such a file, so a zone's name of equal length is replaced."""
    moment = pl.Series([datetime(1970, 1, 2, 6, tzinfo=UTC)]).dt.convert_time_zone("Poland")
    pl.DataFrame({"t": moment}).write_parquet(path := tmp_path / "t.parquet")
    schema = re.search(rb"/////[A-Za-z0-9+/]{40,}=*", content := path.read_bytes())[0]
    changed = base64.b64encode(base64.b64decode(schema).replace(b"Poland", b"+05:30"))
    assert changed != schema
    path.write_bytes(content.replace(schema, changed))
    assert cells(table := read_table(path)) == {"t": [1.25]}
    assert table.spelled("t").values[0].startswith("1970-01-02 06:00")
