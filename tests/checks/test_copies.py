import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ermlab import InputError, certify_training
from ermlab.checks import repeats
from ermlab.core import rows


def test_copies_are_counted_and_the_other_rows_scored(table, serious):
    train, new, tree = table(), table(62), DecisionTreeRegressor(random_state=0)
    tree.fit(train.drop("y").to_numpy(), train["y"])
    found = serious(train, pl.concat([train[:338], new]), model=tree)["copies"]
    assert (found.evidence["copies"], found.evidence["rows_checked"]) == (338, 400)
    expected = np.sqrt(np.mean((tree.predict(new.drop("y").to_numpy()) - new["y"].to_numpy()) ** 2))
    assert found.evidence["error_on_other_rows"] == pytest.approx(expected)
    assert found.evidence["error"] < expected / 2


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(("noise", "match"), [(0, "exact"), (0.03, "near")])
def test_a_stacked_table(classes, noise, match, table, serious, rng):
    frame = pl.concat([table(200, classes=classes)] * 3)
    frame = frame.with_columns(frame[name] + noise * rng.normal(size=600) for name in "abcd")
    found = serious(frame)
    assert list(found) == ["copies"]
    assert found["copies"].evidence["match"] == match


def test_a_serial_number_hides_no_copy(table, serious, rng):
    frame = pl.concat([table(200)] * 3).with_columns(ticket=rng.permutation(600))
    assert serious(frame)["copies"].evidence["match"] == "exact"


def test_a_class_that_was_oversampled_before_the_split(table, serious):
    frame = table(900, classes=True)
    common, rare = frame.filter(y="no"), frame.filter(y="yes")[:25]
    found = serious(pl.concat([common, *[rare] * 6]).sample(fraction=1, shuffle=True, seed=0))
    assert found["copies"].evidence["copies"] < found["copies"].evidence["rows_checked"] / 3


def test_a_few_copies_are_a_note(table, found):
    frame = table(900)
    assert not found(pl.concat([frame, frame[:100]]))["copies"].is_serious


def test_copies_within_the_test_table_narrow_its_intervals(table, serious):
    assert serious(table(), pl.concat([table(60)] * 8))["copies"].evidence["copies"] == 420


@pytest.mark.parametrize("seed", range(4))
def test_heaped_values_make_no_copies(seed, serious):
    rng = np.random.default_rng(seed)
    plan, extras = rng.integers(0, 3, 900), rng.poisson(0.4, (2, 900))
    price = np.array([10.5, 26, 80])[plan] * np.where(rng.random(900) < 0.6, 1, rng.random(900))
    age = np.where(rng.random(900) < 0.3, 28, rng.integers(18, 70, 900))
    frame = pl.DataFrame({"plan": plan, "a": extras[0], "b": extras[1], "price": price, "age": age})
    assert not serious(frame.with_columns(y=rng.random(900) < 0.15 + 0.3 * plan))


@pytest.mark.parametrize("columns", [1, 5])
def test_certify_training_refuses_copies(columns, rng):
    X, y = rng.random((300, columns)), rng.integers(0, 2, 300)
    tree = DecisionTreeClassifier()
    assert certify_training(tree, X, y)[1].upper > 0.5
    repeated = X.repeat(5, axis=0), y.repeat(5)
    with pytest.raises(InputError, match="copies"):
        certify_training(tree, *repeated)
    _, found = certify_training(tree, *repeated, accept=["copies", "order"])
    assert "copies" in [finding.kind for finding in found.findings if finding.accepted]


@pytest.mark.parametrize(("n_columns", "levels"), [(2, 3), (5, 4), (11, 2), (1, 400)])
@pytest.mark.parametrize("classes", [False, True])
def test_chance_explains_the_repeats_of_discrete_tables(n_columns, levels, classes, serious, rng):
    X = (rng.random((900, 1)) + 2 * rng.random((900, n_columns))) / 3 * levels // 1
    y = X.sum(axis=1) + rng.integers(0, 3, 900)
    frame = pl.DataFrame(X).with_columns(y=y % 2 == 0 if classes else y + 0.5)
    assert not serious(frame[:700], frame[700:]).keys() & {"copies", "shift"}


@pytest.mark.parametrize("noise", [0, 1])
def test_columns_that_depend_on_each_other_repeat_by_chance(noise, serious, rng):
    X = rng.integers(0, 4, (800, 4))
    one_hot = pl.DataFrame(np.eye(4)[X].reshape(800, -1))
    frame = one_hot.with_columns(y=X.sum(axis=1) + noise * rng.normal(size=800) > 6)
    assert not serious(frame)
    assert "copies" in serious(pl.concat([frame[:90]] * 3))


def test_one_typical_row_is_no_copy(table, serious):
    assert "copies" not in serious(table().select(pl.all() * (pl.col("d") > 0)))


def test_no_independent_sample_has_an_unnatural_count(rng):
    for size in (50, 200, 1000, 5000):
        counts = rng.poisson(2000 / size, (100, size))
        assert not any(repeats.unnatural_count(row[row > 0]) for row in counts)
    assert repeats.unnatural_count(3 * counts[0][counts[0] > 0]) == 3


def test_copies_of_discrete_rows_show_in_a_fine_target(serious, rng):
    X = rng.integers(0, 3, (200, 3))
    frame = pl.DataFrame(X).with_columns(y=X.sum(axis=1) + rng.normal(size=200))
    assert not serious(frame)
    assert "copies" in serious(pl.concat([frame] * 3))


def test_the_chance_of_a_repeat_matches_the_formula_for_uniform_columns(rng):
    columns = list(rng.integers(0, 6, (5, 3000)).astype(float))
    chance = repeats.chance_of_equal_inputs(columns, np.arange(2000, 3000), np.arange(2000))
    assert chance.mean() == pytest.approx(1 - (1 - 6.0**-5) ** 2000, rel=0.1)


def test_hashes_are_equal_exactly_if_the_rows_are():
    columns = np.array([[0.0, -0.0, 1, 2, np.nan, -np.nan], [5, 5, 2, 1, 0, 0]])
    hashes = rows.row_hashes(columns)
    assert rows.first_of_each(hashes).tolist() == [0, 2, 3, 4]


@pytest.mark.parametrize("columns", ["abc", "ac"])
def test_a_smooth_target_on_a_small_table_has_no_copies(columns, serious):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        a, b, c = rng.random(120), rng.integers(0, 50, 120), rng.choice(list("rgb"), 120)
        frame = pl.DataFrame({"a": a, "b": b, "c": c, "y": 10 * a + (c == "r")})
        assert "copies" not in serious(frame.select(*columns, "y"))


def test_smote_before_the_split(serious, rng):
    common, rare = rng.normal(size=(400, 4)), rng.normal(size=(30, 4))
    nearest = np.linalg.norm(rare[:, None] - rare, axis=2).argsort(axis=1)
    first = rng.integers(0, 30, 370)
    second = nearest[first, rng.integers(1, 6, 370)]
    made = rare[first] + rng.random((370, 1)) * (rare[second] - rare[first])
    frame = pl.DataFrame(np.vstack([common, rare, made])).with_columns(y=np.arange(800) >= 400)
    found = serious(frame.sample(fraction=1, shuffle=True, seed=0))["copies"]
    assert found.evidence["match"] == "interpolated"


def test_one_quantity_in_three_units_is_no_smote(serious, rng):
    x = rng.normal(size=600)
    frame = pl.DataFrame({"c": x, "f": 1.8 * x + 32, "k": x + 273, "y": rng.random(600) < 0.5})
    assert not serious(frame)
