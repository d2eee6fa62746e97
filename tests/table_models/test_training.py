import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor

import ermlab
from ermlab import InputError
from ermlab.core.findings import messages
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Roles, read_dataset
from ermlab.tables.readers import read_table


def test_one_long_class_is_held_once():
    frame = pl.DataFrame({"x": range(20_001), "y": ["a", "b"] * 10_000 + ["c" * 5000]})
    tracemalloc.start()
    try:
        train = TrainingSet.encode(read_dataset(read_table(frame), Roles("y"), least_rows=2))
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20  # Padded, they take 400 MB.
    finally:
        tracemalloc.stop()
    assert train.y.tolist() == frame["y"].to_list()


def encoded(**columns):
    frame = pl.DataFrame(columns).with_columns(y=(pl.int_range(pl.len()) / 30).sin())
    return TrainingSet.encode(read_dataset(read_table(frame), Roles("y"), least_rows=2))


START = datetime(2025, 6, 1, 10)
BLURRED = {
    "timestamps": [START + timedelta(seconds=k) for k in range(600)],
    "two bursts": [START + timedelta(days=300 * (k % 2), seconds=k) for k in range(600)],
    "Unix time": 1.7e9 + np.arange(600),
    "distinct, but moved": 1.7e9 + 130 * np.arange(100),
}


@pytest.mark.parametrize("name", BLURRED)
def test_float32_is_not_used_where_it_blurs_a_column(rng, name):
    train = encoded(t=BLURRED[name], z=rng.normal(size=len(BLURRED[name])))
    assert train.in_network_precision().X.dtype == np.float64
    offsets, (note,) = train.float32_offsets()
    assert offsets.tolist() == [train.X[0, 0], 0]
    assert "Your model gets 't" in note.message


def test_float32_stays_for_ordinary_columns(rng):
    days = [START.date() + timedelta(k % 900) for k in range(50_000)]
    train = encoded(
        day=days, z=rng.normal(size=50_000), year=2000.5 + rng.integers(20, size=50_000)
    )
    assert train.in_network_precision().X.dtype == np.float32
    offsets, notes = train.float32_offsets()
    assert (offsets.any(), notes) == (False, [])


@pytest.mark.parametrize(
    ("codes", "is_used"),
    [
        ([*map(str, range(1, 23)), "X", "Y"] * 5, True),
        (["250.01", "428", "V57", "E909.1"] * 30, True),
        ([str(k) if k % 4 else f"PC {k}" for k in range(17_500, 17_620)], False),
    ],
)
def test_codes_that_are_partly_digits_are_text(codes, is_used):
    train = encoded(code=codes, x=range(120))
    assert train.data.features["code"].values.tolist() == codes
    assert ("code" not in train.schema.encoder.left_out) == is_used
    assert "'code' is read as text" in " ".join(messages(train.findings()))


@pytest.mark.parametrize("strays", [["X", "1O"], ["refused"] * 30, ["3 kg"] * 30])
def test_a_few_strays_or_words_make_no_codes(strays):
    with pytest.raises(InputError, match=f"row 99 has '{strays[0]}'"):
        encoded(code=[*map(str, range(99)), *strays])


def test_timestamps_predict_as_well_as_seconds_from_0(rng):
    frame = pl.DataFrame({"t": range(300), "z": rng.random(300), "y": np.sin(np.arange(300) / 15)})
    stamped = frame.with_columns(t=pl.Series(BLURRED["timestamps"][:300]))
    found = ermlab.audit(stamped, target="y", model=DecisionTreeRegressor(), random_state=0)
    for kind in ("user", "kernel", "good_boosted"):  # With merged timestamps, 0.5 or more.
        assert found.models[kind].certificate.empirical < 0.2
    assert "Your model gets 't in days since 1970' minus" in " ".join(messages(found.findings))
