import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LinearRegression

from ermlab import audit

NUMBER_LEAKS = {
    "a function": lambda y, rng: np.exp(y),
    "noisy": lambda y, rng: y + 0.4 * rng.normal(size=len(y)),
    "missing": lambda y, rng: np.where(y > 0.5, np.nan, rng.normal(size=len(y))),
    "a band": lambda y, rng: np.array(["low", "middle", "high"])[np.digitize(y, [-1, 1])],
    "often equal": lambda y, rng: np.where(rng.random(len(y)) < 0.5, y, 0),
}
CLASS_LEAKS = {
    "partly known": lambda yes, u: np.where(u < 0.5, yes, np.nan),
    "filled later": lambda yes, u: np.where(yes & (u < 0.9) | (u < 0.01), u, np.nan),
    "filled for a few": lambda yes, u: np.where(yes & (u < 0.25), u, np.nan),
    "one-sided": lambda yes, u: yes * (u < 0.5) * u,
    "one category": lambda yes, u: np.where(yes & (u < 0.4), "sued", np.where(u < 0.7, "x", "z")),
}


@pytest.mark.parametrize("kind", NUMBER_LEAKS)
def test_a_leaked_number(kind, table, serious, rng):
    frame = table()
    leak = pl.Series("leak", NUMBER_LEAKS[kind](frame["y"].to_numpy(), rng))
    found = serious(frame.with_columns(leak))
    assert list(found) == ["target_leak"]
    assert found["target_leak"].columns == ("leak",)
    assert 'drop="leak"' in found["target_leak"].message


@pytest.mark.parametrize("kind", CLASS_LEAKS)
def test_a_leaked_class(kind, table, serious, rng):
    frame = table(1000, classes=True)
    leak = CLASS_LEAKS[kind]((frame["y"] == "yes").to_numpy(), rng.random(1000))
    found = serious(frame.with_columns(leak=leak))["target_leak"]
    assert (found.columns, found.evidence["sign"]) == (("leak",), "pure")


def test_all_leaks_are_named_at_once_with_both_errors(table, serious, rng):
    frame = table(1500, classes=True)
    yes = (frame["y"] == "yes").to_numpy()
    leaks = {kind: leak(yes, rng.random(1500)) for kind, leak in CLASS_LEAKS.items()}
    frame = frame.with_columns(**leaks, noisy=yes + 0.3 * rng.normal(size=1500))
    found = serious(frame)["target_leak"]
    assert found.columns == (*leaks, "noisy")
    assert found.evidence["error"] < 0.03
    least = np.arctan(0.8 / 1.5) / np.pi  # The Bayes error without them.
    assert least < found.evidence["error_without"] < 1.4 * least
    assert not serious(frame, drop=",".join(found.columns))


def test_two_noisy_copies_do_not_hide_each_other(table, serious, rng):
    frame = table().with_columns(**{n: pl.col("y") + 0.4 * rng.normal(size=600) for n in "vw"})
    assert serious(frame)["target_leak"].columns == ("v", "w")


def test_a_count_that_says_whether_there_was_any_cost(table, serious, rng):
    claims = rng.poisson(0.5, 600)
    frame = table().with_columns(claims=claims, y=(claims > 0) * rng.lognormal(0, 1.5, 600))
    assert serious(frame)["target_leak"].columns == ("claims",)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_price_for_each_square_metre(noise, table, serious, rng):
    area, frame = rng.lognormal(4.4, 0.4, 600).round(), table()
    price = (area * 3000 * np.exp(0.2 * frame["y"].to_numpy())).round(-2)
    per_area = (price / area * np.exp(noise * rng.normal(size=600))).round()
    frame = frame.with_columns(area=area, per_area=per_area, y=price)
    found = serious(frame)["target_leak"]
    assert (found.columns, found.evidence["sign"]) == (("area", "per_area"), "product")
    assert not serious(frame, drop="per_area")
    assert serious(frame.with_columns(pl.col("y").log10()))["target_leak"].columns == found.columns


def test_a_tax_whose_rate_another_input_sets(table, serious):
    frame = table(1000).with_columns(y=(pl.col("y") / 4).exp())
    tax = pl.col("y") * (1.5 + 0.06 * pl.col("d").sign())
    assert serious(frame.with_columns(tax=tax))["target_leak"].columns == ("tax",)


def test_a_rule_that_rules_out_a_rare_class_is_no_leak(table, serious, rng):
    is_vetted = rng.random(3000) < 0.25
    assert not serious(table(3000).with_columns(vetted=is_vetted, y=(pl.col("y") > 2) & ~is_vetted))


def test_the_pure_tail_of_a_strong_cause_is_no_leak(table, serious):
    assert not serious(table(2000).with_columns(y=pl.col("y") + 3 * pl.col("a") > 0))


def test_the_error_left_is_that_of_the_flipped_labels(table, serious, rng):
    frame = table(classes=True)
    is_yes, is_flipped = (frame["y"] == "yes").to_numpy(), rng.random(len(frame)) < 0.05
    found = serious(frame.with_columns(leak=np.where(is_yes ^ is_flipped, "paid", "open")))
    expected = is_flipped.mean() * (1 - is_flipped.mean()) / is_yes.var()  # Of Brier scores.
    assert found["target_leak"].evidence["error_left"] == pytest.approx(expected, rel=0.03)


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


def test_a_seasonal_lag_is_no_leak_in_a_backtest(rng):
    y = 25 * np.sin(np.arange(2000) * np.pi / 12) + rng.normal(0, 2, 2000)
    assert not leaks_in_a_backtest(y[24:], yesterday=y[:-24])
    assert leaks_in_a_backtest(y[24:], yesterday=y[:-24], meter=y[24:].round(1))


def test_a_trend_is_no_leak_in_a_backtest(rng):
    y = np.convolve(rng.normal(size=700), np.hanning(100), "valid")
    assert not leaks_in_a_backtest(y, population=rng.gamma(9, size=len(y)).cumsum())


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


def test_two_leaks_do_not_excuse_each_other(table, serious, rng):
    frame = table(classes=True)
    is_yes = (frame["y"] == "yes").to_numpy()
    frame = frame.with_columns(refund=is_yes * rng.gamma(2, 9, 600), days=is_yes * rng.random(600))
    assert serious(frame)["target_leak"].columns == ("refund", "days")


def test_a_flag_of_a_rare_class(table, serious, rng):
    rank = rng.permutation(1000)
    found = serious(table(1000).with_columns(flag=rank < 45, y=rank < 40))["target_leak"]
    assert found.columns == ("flag",)


def test_parts_that_add_up_to_the_target(table, serious, rng):
    price, share = rng.gamma(4, 50, 600), rng.uniform(0.1, 0.9, 600)
    frame = table().with_columns(land=share * price, building=(1 - share) * price)
    found = serious(frame.with_columns(y=price.round(2)))["target_leak"]
    assert (found.columns, found.evidence["sign"]) == (("land", "building"), "linear")
    assert not serious(frame.with_columns(y=price + 10 * rng.normal(size=600)))
