"""`time`: fit on the past, score the next period, and refit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge

import ermlab
from ermlab import InputError


@pytest.fixture
def sales(rng):
    """Three shops whose sales wander, in rows that are not in time order."""
    days = np.repeat(np.arange(200), 3)
    walks = (rng.normal(0, 2, (200, 3)).cumsum(axis=0) + np.array([90, 100, 110])).round(1)
    frame = pd.DataFrame(
        {
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D"),
            "shop": ["a", "b", "c"] * 200,
            "price": rng.uniform(1, 2, 600).round(2),
            "sales": walks.ravel(),
        }
    )
    return frame.sample(frac=1, random_state=0)


def audit(data, **options):
    defaults = {"target": "sales", "time": "date", "twins": False, "random_state": 0}
    return ermlab.audit(data, **defaults | {"model": Ridge()} | options)


def test_each_period_is_predicted_from_all_earlier_rows_and_no_others(sales):
    calls = []

    class Spy:
        def fit(self, X, y):
            assert X.date.is_monotonic_increasing
            self.rows, self.latest, self.median = len(X), X.date.max(), np.median(y)

        def predict(self, X):
            if X.date.max() > self.latest:
                calls.append((self.rows, (X.date.min() - self.latest).days))
            return np.full(len(X), self.median)

    found = audit(sales, model=Spy(), inputs="frame", metrics="mae")
    assert list(dict.fromkeys(calls)) == [(480 + 24 * k, 1) for k in range(5)]
    periods = found.to_dict()["backtest"]["periods"]
    assert periods[0] == {"first": "2024-06-09", "last": "2024-06-16", "rows": 24}

    ordered = sales.sort_values("date").sales.to_numpy()
    errors = [abs(ordered[k : k + 24] - np.median(ordered[:k])) for k in range(480, 600, 24)]
    assert found.metrics["mae"].empirical == pytest.approx(np.mean(errors))
    assert found.comparisons["constant"].certificate.empirical == pytest.approx(0)
    assert found.metrics["mae"].is_in_order
    assert "promises nothing about later rows" in " ".join(found.assumptions)
    assert "are independent draws" not in found._repr_html_()


def test_same_as_last_time_follows_each_series(sales):
    ordered = sales.sort_values("date")

    def naive_error(**options):
        found = audit(sales, y_range=(0, 300), metrics="mae", **options)
        return dict(found.comparisons["last"].certificate.terms)["other loss"]

    by_shop = ordered.groupby("shop").sales.diff().abs()
    assert naive_error(group="shop") == pytest.approx(by_shop[-120:].mean())
    day_before = ordered.date.map(ordered.groupby("date").sales.mean().shift())
    assert naive_error() == pytest.approx((ordered.sales - day_before).abs()[-120:].mean())


def test_classes_in_time_order_with_twins(sales):
    frame = sales[sales.shop == "a"].sort_values("date")
    frame["sales"] = np.where(np.arange(200) // 10 % 2, "high", "low")
    found = audit(frame, model=DummyClassifier(), twins=True, positive="high", holdout=0.5)
    last = found.comparisons["last"]
    assert (dict(last.certificate.terms)["other loss"], last.outcome) == (0.9, "worse")
    assert list(found.metrics) == ["accuracy", "precision", "recall"]
    assert {score.certificate.method for score in found.models.values()} == {"sequential"}
    assert "are independent draws" not in found._repr_html_()


def test_a_test_table_must_be_later(sales):
    past, later = sales[sales.date < "2024-06-01"], sales[sales.date >= "2024-06-01"]
    found = audit(past, test=later, model=None, rivals=False)
    assert (found.data.test_rows, found.to_dict()["backtest"]["refitted"]) == (144, False)
    with pytest.raises(InputError, match=r"ends at 2024-06-01, and .* starts at 2024-06-01"):
        audit(sales[sales.date <= "2024-06-01"], test=later)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "shop"}, "dates or numbers"),
        ({"time": "sales"}, "different columns"),
        ({"time": "year"}, "has none"),
        ({"time": "gappy"}, "must have a value in every row"),
        ({"require": "rmse<=50"}, "y_range=.*approximate=True"),
        ({"metrics": "r2"}, "not a mean over rows"),
        ({"y_range": (0, 300), "range": {"price": (1, 2)}}, "need independent training rows"),
    ],
)
def test_what_a_backtest_refuses(sales, options, message):
    with pytest.raises(InputError, match=message):
        audit(sales.assign(year=2024, gappy=[None, *range(599)]), **options)


def test_errors_with_no_range_are_approximate_and_have_no_cap(sales):
    found = audit(sales, rivals=False).metrics
    assert list(found) == ["rmse", "mae"]
    assert {(c.approximation, c.raw, c.is_in_order) for c in found.values()} == {
        ("no_range", None, True)
    }


def test_requirements_on_the_model_and_on_its_gain_each_have_all_of_delta(sales):
    options = {"y_range": (0, 300), "metrics": "mae", "against": "old", "rivals": False}
    require = ["mae<=9", "mae_diff<=0"]
    found = audit(sales.assign(old=0), require=require, **options)
    assert {name: c.delta for name, c in found.metrics.items()} == {"mae": 0.05, "mae_diff": 0.05}
    assert "may be checked again" not in str(found.to_dict())
    assert found.metrics["mae_diff"].outcome == "better"
    assert "clipped" in found.metrics["mae_diff"].qualifier


def test_a_segment_that_ended_before_the_periods_is_named(sales):
    found = audit(sales[(sales.shop != "a") | (sales.date < "2024-03-01")], by="shop", rivals=False)
    (note,) = (finding for finding in found.findings if finding.kind == "empty_segment")
    assert ("'a'" in note.message, note.columns, note.is_serious) == (True, ("shop",), False)
