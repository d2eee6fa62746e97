import gzip

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ermlab import InputError
from ermlab.io.tables import read_table

CLEAN = "size,colour\n1.5,red\n,None\n-2e3,\n"


def read(tmp_path, content, name="table [1].csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


def assert_is_clean(table):
    assert [(name, table.kind(name)) for name in table.names] == [
        ("size", "number"),
        ("colour", "text"),
    ]
    assert_array_equal(table.column("size", "number"), [1.5, np.nan, -2000])
    assert table.column("colour", "text").tolist() == ["red", "None", None]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,\n"),
        "\n" + CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        '"size","colour"\n"1.5","red"\nNA,None\n-2000,N/A\n',
        ",size,colour\n0,1.5,red\n1,?,None\n2,-2000,\n",
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_the_same_table_saved_in_other_ways(tmp_path, content):
    assert_is_clean(read(tmp_path, content))


def test_parquet(tmp_path):
    colours = pl.Series(["red", "None", None], dtype=pl.Categorical)
    frame = pl.DataFrame({"size": [1.5, float("nan"), -2000], "colour": colours})
    frame = frame.with_row_index("__index_level_0__")
    frame.write_parquet(tmp_path / "t.parquet")
    assert_is_clean(read_table(tmp_path / "t.parquet"))


@pytest.mark.parametrize("cell", ["oops", "inf", "1,5", "12%", "1e999"])
def test_a_stray_cell_does_not_turn_numbers_into_categories(tmp_path, cell):
    table = read(tmp_path, f"x;y\n1;1\n\n{cell};2\n3;3\n")
    with pytest.raises(InputError, match=f"Column 'x' .* row 4 has '{cell}'"):
        table.column("x", table.kind("x"))


@pytest.mark.parametrize("header", ['"len, cm";"w, kg"', "len, cm\tw, kg"])
def test_commas_in_names_do_not_decide_the_separator(tmp_path, header):
    separator = "\t" if "\t" in header else ";"
    assert read(tmp_path, f"{header}\n1{separator}2\n").names == ["len, cm", "w, kg"]


@pytest.mark.parametrize("cell", ["1,5", "39.1 mm", "3750 g", "(12)", "12-", "$1,200"])
def test_numbers_spelled_otherwise_are_not_categories(tmp_path, cell):
    table = read(tmp_path, f"x;y\n{cell};1\n{cell};2\n")
    with pytest.raises(InputError, match="decimal point"):
        table.column("x", table.kind("x"))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "empty"),
        ("a,a\n1,2\n", "t.csv", "'a' twice"),
        ("a,b\n1,2\n1,2,3\n", "t.csv", "row 3 of .* has 3"),
        ("a,b,c\n1,2,3\n\n2,3\n", "t.csv", "row 4 of .* has 2"),
        ("a,b\né,2\n".encode("cp1252"), "t.csv", "UTF-8"),
        (CLEAN, "t.parquet", "Save it as Parquet"),
    ],
)
def test_unreadable_files(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


def test_finding_a_column(tmp_path):
    table = read(tmp_path, CLEAN)
    assert table.find("Colour") == "colour"
    with pytest.raises(InputError, match=r"no column 'color'.*Did you mean 'colour'"):
        table.find("color")
