import numpy as np
import polars as pl
from scipy.stats import norm


def test_the_bound_lies_below_the_best_auc_that_exists(table, serious):
    found = serious(table(), table().with_columns(d=pl.col("d") + 1))["shift"]
    assert 0.6 < found.evidence["auc_lower"] < norm.cdf(1 / np.sqrt(2))
    assert found.evidence["rows_scored"] == 600
    assert found.columns == ("d",)


def test_a_shift_of_the_target_alone(table, serious):
    found = serious(table(), table().with_columns(y=pl.col("y") + 2))
    assert found["shift"].columns == ("y",)


def test_tables_of_one_source_are_not_told_apart(table, found):
    assert not any("shift" in found(table(200), table(100)) for _ in range(8))


def test_a_later_period_is_no_shift(table, found):
    frame = table().with_columns(day=np.arange(600).astype("M8[D]"))
    assert "shift" not in found(frame[:400], frame[400:])


def test_copies_within_the_test_table_are_no_shift(table, found):
    assert "shift" not in found(table(), pl.concat([table(60)] * 8))


def test_ordered_visits_of_one_source_are_no_shift(rng, found):
    def visits(first):
        visit = np.tile(np.arange(5), 200)
        return pl.DataFrame(
            {
                "patient": np.repeat(np.arange(first, first + 200), 5),
                "dose": visit + rng.normal(0, 0.3, 1000),
                "y": rng.normal(size=1000),
            }
        )

    findings = found(
        visits(0).sample(fraction=1, shuffle=True, seed=0), visits(200), group="patient"
    )
    assert "shift" not in findings


def test_chance_repeats_of_independent_rows_are_no_shift(rng, found):
    def draw(n):  # The more rows, the more of the common ones a removal of repeats would take.
        is_common = rng.random((n, 1)) < 0.6
        X = np.where(is_common, rng.integers(0, 60, (n, 1)), rng.normal(90, 9, (n, 4)))
        return pl.DataFrame(X, list("abcy"))

    assert "shift" not in found(draw(3000), draw(200))
