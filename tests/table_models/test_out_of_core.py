import polars as pl
import pytest

from ermlab import HistogramClassifier, HistogramRegressor, InputError, fit_parquet


@pytest.fixture
def folder(tmp_path):
    for dose, site, y in [("1", "a%20b", 2.0), ("2.5", "c", 7.0)]:
        (part := tmp_path / "job=3" / f"dose={dose}" / f"site={site}").mkdir(parents=True)
        pl.DataFrame({"x": [0.0, 1.0], "y": y}).write_parquet(part / "part-0.parquet")
    return tmp_path / "job=3"


def test_a_partition_of_numbers_is_a_feature(folder):
    with pytest.warns(UserWarning, match="left out: 'site'"):
        fitted = fit_parquet(HistogramRegressor(width=0.5), folder, "y")
    assert fitted.predict(pl.DataFrame({"x": 0, "dose": [1.0, 2.5]})).tolist() == [2, 7]


def test_a_partition_of_text_is_only_a_target(folder):
    fitted = fit_parquet(HistogramClassifier(width=0.5), folder, "site", features="dose")
    assert fitted.predict(pl.DataFrame({"dose": [1.0, 2.5]})).tolist() == ["a b", "c"]
    with pytest.raises(InputError, match="'site' is not"):
        fit_parquet(HistogramRegressor(width=0.5), folder, "y", features="site")


def test_parts_must_agree_on_what_a_column_is(tmp_path):
    pl.DataFrame({"x": [20240102], "y": 1.0}).write_parquet(tmp_path / "000000_0")
    pl.select(x=pl.date(2024, 1, 1), y=2.0).write_parquet(tmp_path / "000001_0")
    with pytest.raises(InputError, match=r"'x' holds Int64 in .*0_0, and Date in .*1_0"):
        fit_parquet(HistogramRegressor(width=0.5), tmp_path, "y")
