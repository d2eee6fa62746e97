from datetime import date

import polars as pl
import pytest

from ermlab import InputError
from ermlab.tables.options import ReadOptions
from ermlab.tables.readers import read_table


def read(cells, dates=None, usual=None):
    table = read_table(pl.DataFrame({"day": cells}), ReadOptions(dates=dates))
    days = table.column("day", "date", usual).values
    return pl.Series(days).cast(pl.Int32).cast(pl.Date).to_list()


@pytest.mark.parametrize(
    "cell", ["21-Jun-13", "21 June 13", "21JUN13", "21/Jun/13", "21.Jun.13", "21-06-13"]
)
def test_the_option_settles_whether_the_year_is_first(cell):
    assert read([cell], "ymd") == [date(2021, 6, 13)]
    assert read([cell], "dmy") == read([cell], usual="dmy") == [date(2013, 6, 21)]
    for cells, usual in [([cell], None), (["2021-06-12", cell], None), ([cell], "ymd")]:
        with pytest.raises(InputError, match="--dates dmy or --dates ymd"):
            read(cells, usual=usual)


def test_iso_dates_put_a_short_year_with_slashes_in_doubt():
    assert read(["21/06/13"]) == [date(2013, 6, 21)]
    with pytest.raises(InputError, match="ambiguous"):
        read(["2021-06-12", "21/06/13"])


@pytest.mark.parametrize(
    ("cells", "last"),
    [
        (["3-Jun-13", "21-Jun-13"], date(2013, 6, 21)),
        (["21-Jun-98", "21-Jun-13"], date(2013, 6, 21)),
        (["98-Jun-21", "21-Jun-13"], date(2021, 6, 13)),
        (["Jun 21, 13"], date(2013, 6, 21)),
        (["Jun-13"], date(2013, 6, 1)),
    ],
)
def test_cells_that_settle_the_order_need_no_option(cells, last):
    assert read(cells)[-1] == last


@pytest.mark.parametrize("dates", ["dmy", "mdy", "ymd"])
def test_a_month_with_its_year_is_the_same_in_every_order(dates):
    assert read(["Jun-13", "June 2013", "2013-06"], dates) == [date(2013, 6, 1)] * 3
