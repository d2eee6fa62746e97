import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LinearRegression

from ermlab import audit
from ermlab.checks import target_leak

NUMBER_LEAKS = {
    "perfect": lambda y, rng: np.exp(y),
    "echo": lambda y, rng: y + 0.4 * rng.normal(size=len(y)),
    "missing": lambda y, rng: np.where(y > 0.5, np.nan, rng.normal(size=len(y))),
    "derived": lambda y, rng: np.array(["low", "middle", "high"])[np.digitize(y, [-1, 1])],
    "equal": lambda y, rng: np.where(rng.random(len(y)) < 0.5, y, 0),
}


@pytest.mark.parametrize("sign", NUMBER_LEAKS)
def test_each_sign_of_a_leaked_number(sign, table, serious, rng):
    frame = table()
    leak = pl.Series("leak", NUMBER_LEAKS[sign](frame["y"].to_numpy(), rng))
    found = serious(frame.with_columns(leak))
    assert list(found) == ["target_leak"]
    assert found["target_leak"].columns == ("leak",)
    assert found["target_leak"].evidence["sign"] == sign
    assert 'drop="leak"' in found["target_leak"].message


def test_a_leak_that_only_some_rows_have(table, serious, rng):
    frame = table(classes=True)
    leak = np.where(rng.random(len(frame)) < 0.5, frame["y"] == "yes", np.nan)
    evidence = serious(frame.with_columns(leak=leak))["target_leak"].evidence
    assert evidence["sign"] == "partial"
    assert evidence["row_share"] == pytest.approx(np.isfinite(leak).mean())


def test_the_error_left_is_that_of_the_flipped_labels(table, serious, rng):
    frame = table(classes=True)
    is_yes, is_flipped = (frame["y"] == "yes").to_numpy(), rng.random(len(frame)) < 0.05
    found = serious(frame.with_columns(leak=np.where(is_yes ^ is_flipped, "paid", "open")))
    expected = is_flipped.mean() / min(is_yes.mean(), 1 - is_yes.mean())
    assert found["target_leak"].evidence["error_left"] == pytest.approx(expected)


def test_a_dropped_leak_is_harmless(table, serious):
    assert not serious(table().with_columns(leak=pl.col("y")), drop=["leak"])


@pytest.mark.parametrize("others", [0, 0.3])
def test_a_strong_cause_is_no_leak(others, table, serious, rng):
    frame = table()
    y = 3 * frame["a"] + others * frame["b"] + (0.9 - 2.5 * others) * rng.normal(size=len(frame))
    assert not serious(frame.with_columns(y=y))


def test_no_column_of_a_small_wide_table_fits_by_luck(serious, rng):
    frame = pl.DataFrame(rng.normal(size=(40, 150))).with_columns(y=np.arange(40) % 10 == 0)
    assert not serious(frame)


def leaks_in_a_backtest(y, **inputs):
    frame = pl.DataFrame({"date": np.arange(len(y)).astype("M8[D]"), "y": y, **inputs})[2:]
    options = {"twins": False, "rivals": False, "random_state": 0}
    found = audit(frame, target="y", time="date", model=LinearRegression(), **options)
    return [finding for finding in found.findings if finding.kind == "target_leak"]


@pytest.mark.parametrize("slope", [0, 5])
def test_neither_the_time_nor_a_lag_leaks_in_a_backtest(slope, rng):
    y = np.cumsum(slope + rng.normal(size=900))
    assert not leaks_in_a_backtest(y, lag=np.roll(y, 1), row=np.arange(900) / 7)


def test_the_present_value_leaks_in_a_backtest(rng):
    y = np.cumsum(rng.normal(size=500))
    lags = {"lag": np.roll(y, 1), "lag2": np.roll(y, 2)}
    (found,) = leaks_in_a_backtest(y, **lags, mean=((y + sum(lags.values())) / 3).round(3))
    assert (found.is_serious, found.columns) == (True, ("lag", "lag2", "mean"))
    (found,) = leaks_in_a_backtest(y, **lags, cents=100 * y)
    assert (found.is_serious, found.columns) == (True, ("cents",))


def test_a_trend_along_a_date_is_a_matter_of_order(table, serious):
    frame = table().with_columns(
        date=np.arange(600).astype("M8[D]"), y=pl.col("y") + np.arange(600)
    )
    assert list(serious(frame)) == ["order"]


@pytest.mark.parametrize(("levels", "effect"), [(2, 6), (2, 8), (2, 100), (6, 7)])
def test_a_treatment_with_a_large_effect_is_no_leak(levels, effect, table, serious, rng):
    frame, t = table(1000), rng.integers(0, levels, 1000)
    assert not serious(frame.with_columns(t=t, y=frame["a"] + effect * t + rng.normal(size=1000)))


def test_shops_with_levels_of_their_own_are_no_leak(table, serious, rng):
    shop = rng.integers(0, 30, 600)
    y = rng.normal(0, 12, 30)[shop] + rng.normal(size=600)
    assert "target_leak" not in serious(
        table().with_columns(shop=np.char.add("s", shop.astype(str)), y=y)
    )


def test_classes_that_lie_far_apart_are_no_leak(serious):
    for X, y in (
        make_blobs(600, random_state=42),
        make_classification(1000, class_sep=2, random_state=0),
    ):
        assert not serious(pl.DataFrame(X).with_columns(y=y))


def test_two_leaks_do_not_excuse_each_other(table, trial_of, rng):
    frame = table(classes=True)
    is_yes = (frame["y"] == "yes").to_numpy()
    frame = frame.with_columns(refund=is_yes * rng.gamma(2, 9, 600), days=is_yes * rng.random(600))
    found = target_leak.check(trial_of(frame))
    assert {f.columns for f in found if f.is_serious} == {("refund",), ("days",)}


def test_a_flag_of_a_rare_class(table, serious, rng):
    rank = rng.permutation(1000)
    found = serious(table(1000).with_columns(flag=rank < 45, y=rank < 40))["target_leak"]
    assert found.columns == ("flag",)
    assert found.evidence["balanced_error_left"] == pytest.approx(5 / 960)


def test_parts_that_add_up_to_the_target(table, serious, rng):
    price, share = rng.gamma(4, 50, 600), rng.uniform(0.1, 0.9, 600)
    frame = table().with_columns(land=share * price, building=(1 - share) * price)
    found = serious(frame.with_columns(y=price.round(2)))["target_leak"]
    assert (found.columns, found.evidence["sign"]) == (("land", "building"), "linear")
    assert not serious(frame.with_columns(y=price + rng.normal(size=600)))


def test_a_model_without_any_held_out_error(table, serious):
    train, test = (table(n).with_columns(y=pl.col("a") * pl.col("b")) for n in (400, 100))
    found = serious(train, test, predicted=test["y"].to_numpy())["target_leak"]
    assert (found.columns, found.evidence["sign"]) == ((), "exact")
