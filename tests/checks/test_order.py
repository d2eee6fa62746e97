import numpy as np
import pandas as pd
import polars as pl
import pytest

from ermlab import InputError
from ermlab.checks import sequences


@pytest.fixture
def series(table):
    frame, days = table(), np.arange(600)
    return frame.with_columns(y=frame["y"] + 3 * np.sin(days / 15), day=days.astype("M8[D]"))


def test_errors_that_are_related_by_position(series, serious):
    found = serious(series.drop("day"))["order"]
    assert found.evidence["by"] == "position"
    assert found.evidence["correlation"] > 0.4
    assert not serious(series.drop("day").sample(fraction=1, shuffle=True, seed=0))


@pytest.mark.parametrize("drop", [[], ["day"]])
def test_a_date_shows_the_order_of_a_shuffled_file(drop, series, serious):
    found = serious(series.sample(fraction=1, shuffle=True, seed=0), drop=drop)["order"]
    assert found.columns == ("day",)
    assert 'time="day"' in found.message


TIMES = {
    "serials": lambda days: 44_000 + days,
    "seconds": lambda days: 1.6e9 + 3600.5 * days,
    "counter": lambda days: days,
}


@pytest.mark.parametrize("kind", TIMES)
def test_a_model_that_copies_its_neighbours_in_time(kind, table, serious, rng):
    days = rng.permutation(900)
    frame = table(900).with_columns(sold=TIMES[kind](days), y=pl.col("y") + 3 * np.sin(days / 9))
    found = serious(frame.drop("c", "d"))["order"]
    assert found.columns == ("sold",)
    assert found.evidence["error_on_stretches"] > found.evidence["error"]
    assert "order" not in serious(frame, time="sold")


def test_dates_in_the_index(series, serious):
    frame = pd.DataFrame(series.to_dict(as_series=False)).sample(frac=1, random_state=0)
    frame = frame.set_index(pd.to_datetime(frame.pop("day")).rename(None))
    assert serious(frame)["order"].columns == ("index",)
    assert not serious(frame, time="index")


def test_groups_hide_no_date(series, serious):
    shuffled = series.sample(fraction=1, shuffle=True, seed=0)
    assert serious(shuffled, stretch=25)["order"].columns == ("day",)
    assert serious(shuffled, group="day")["order"].columns == ("day",)


def test_a_dropped_cause_is_no_time(table, serious, rng):
    age = rng.integers(18, 90, 1500)
    assert not serious(table(1500).with_columns(age=age, y=pl.col("y") + age / 10), drop="age")


@pytest.fixture
def batches(table, rng):
    """Runs of 10 rows share a setting with an effect of its own, and no column names them."""

    def draw(n):
        first, second, effect = rng.normal(size=(3, n // 10)).repeat(10, axis=1)
        frame = table(n)
        return frame.select("a", first=first, second=second, y=frame["a"] + 2 * effect)

    return draw


def test_stretches_give_the_error_on_new_batches(batches, audited, serious):
    frame = batches(1200)
    length = serious(frame)["order"].evidence["stretch"]
    honest = audited(frame, batches(3000), stretch=10).metrics["rmse"].empirical
    result = audited(frame, stretch=length, folds=5)
    assert result
    assert (result.data.test_groups, result.metrics["rmse"].unit) == (1200 // length, "group")
    assert audited(frame).metrics["rmse"].empirical < result.metrics["rmse"].lower < honest
    assert honest < result.metrics["rmse"].upper
    assert f"stretch={length}" in result.command


def test_a_smaller_rise_is_serious_only_if_it_would_undo_a_pass(batches, audited, found, rng):
    frame = batches(1200).with_columns(y=pl.col("y") + 1.6 * rng.normal(size=1200))
    assert not found(frame)["order"].is_serious
    upper = audited(frame).metrics["rmse"].upper
    assert not audited(frame, require=f"rmse<={1.02 * upper}", approximate=True).passed
    assert audited(frame, require=f"rmse<={1.5 * upper}", approximate=True).passed


def test_too_short_a_stretch_settles_nothing(batches, serious):
    assert "order" in serious(batches(1200), stretch=2)


def test_a_stretch_keeps_groups_whole(table, audited):
    frame = table().with_columns(patient=np.arange(600) // 7)
    result = audited(frame, group="patient", stretch=50, folds=3)
    assert result.data.test_groups == 12
    assert result.data.features == list("abcd")


@pytest.mark.parametrize("options", [{"stretch": 1}, {"stretch": 5, "time": "day"}])
def test_stretches_that_make_no_sense(options, series, audited):
    with pytest.raises(InputError, match="stretch"):
        audited(series, **options)


def test_a_calendar_column_does_not_excuse_the_order(series, serious):
    rows = np.arange(600)
    assert "order" in serious(series.drop("day").with_columns(year=rows // 365, hod=rows % 24))


def test_a_backtest_settles_it(series, serious):
    assert not serious(series[:450], series[450:], time="day")


@pytest.mark.parametrize("key", ["y", "a"])
@pytest.mark.parametrize("classes", [False, True])
def test_sorting_independent_rows_is_harmless(key, classes, table, serious):
    assert not serious(table(classes=classes).sort(key, descending=True))


def test_a_file_sorted_by_many_classes_is_harmless(table, serious):
    frame = table()
    labels = np.char.add("c", ((frame["y"].rank() - 1) // 40).to_numpy().astype(str))
    assert not serious(frame.with_columns(y=labels).sort("y"))


def test_the_correlation_is_that_of_the_ranks(rng):
    values = np.convolve(rng.normal(size=2000), [1, 1], "valid")
    ranks = values.argsort().argsort()
    expected = np.corrcoef(ranks[1:], ranks[:-1])[0, 1]
    assert sequences.neighbour_correlation(np.exp(values)) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("rate", [0.003, 0.02, 0.3])
def test_independent_errors_seldom_look_related(rate, rng):
    samples = (rng.random((500, 400)) < rate).astype(float)
    assert sum(sequences.neighbour_correlation(errors) > 0 for errors in samples) <= 1
