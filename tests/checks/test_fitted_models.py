import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


@pytest.mark.parametrize("as_function", [False, True])
@pytest.mark.parametrize("classes", [False, True])
def test_a_model_that_has_seen_the_test_table(classes, as_function, table, serious):
    train, test = table(classes=classes), table(300, classes=classes)

    def fitted(rows):
        forest = (RandomForestClassifier if classes else RandomForestRegressor)(30, random_state=0)
        forest.fit(rows.drop("y").to_numpy(), rows["y"])
        return (lambda X: forest.predict(np.asarray(X))) if as_function else forest

    assert not serious(train, test, model=fitted(train))
    found = serious(train, test, model=fitted(pl.concat([train, test])))
    assert list(found) == ["seen_test"]
    assert found["seen_test"].evidence["error"] < found["seen_test"].evidence["error_of_refit"] / 2


def test_a_model_of_the_right_form_is_not_suspected(table, found):
    train, test = (
        table(n).with_columns(y=pl.col("y") + 30 * pl.col("a") - 20 * pl.col("b"))
        for n in (200, 200)
    )
    model = LinearRegression().fit(train.drop("y").to_numpy(), train["y"])
    assert "seen_test" not in found(train, test, model=model)


@pytest.mark.parametrize("n_noise", [0, 60])
def test_the_inputs_that_a_model_leans_on(n_noise, table, audited, rng):
    frame = table(1500).with_columns(y=pl.col("y") + 2 * pl.col("c"))
    frame = frame.with_columns(**{f"noise {k}": rng.normal(size=1500) for k in range(n_noise)})
    first, *others = audited(frame, model=LinearRegression()).reliance
    assert (first.column, {one.column for one in others[:2]}) == ("c", {"a", "b"})
    # Shuffling an input adds twice the variance of its term.
    assert first.error_shuffled == pytest.approx(np.sqrt(0.64 + 2 * 2.5**2), rel=0.12)
    assert first.share == pytest.approx(2.5**2 / (2.5**2 + 2), abs=0.06)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_what_a_pipeline_ignores_is_not_leaned_on(library, table, audited, rng):
    shop = rng.choice(["north", "south"], 600)
    frame = table().with_columns(shop=shop, y=pl.col("y") + 9 * (shop == "north"))
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["shop"]), ("passthrough", ["a"])
    )
    model = make_pipeline(columns, LinearRegression())
    result = audited(library(frame.to_dict(as_series=False)), model=model)
    assert [one.column for one in result.reliance] == ["shop", "a"]
    assert "'shop'" in str(result)
