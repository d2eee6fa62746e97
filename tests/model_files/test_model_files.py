import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeRegressor

import ermlab
from ermlab import InputError, load, load_schema, save, to_network
from ermlab.model_files import container
from ermlab.table_models.predicting import predict_table
from ermlab.tables.options import ReadOptions

VERSION_1 = Path(__file__).parent / "version_1"
VERSION_2 = Path(__file__).parent / "version_2"

ESTIMATORS = [
    ermlab.HistogramRegressor(),
    ermlab.HistogramRegressor(
        width=1e-9, domain=(-1, np.array([2.0, 3])), offset=[0, 0.1], empty=3
    ),
    ermlab.HistogramClassifier(smoothness=np.float64(0.5)),
    ermlab.HistogramEnsembleRegressor(n_estimators=3, random_state=4),
    ermlab.InflatedHistogramRegressor(fidelity=-1, y_range=(-9, 9)),
    ermlab.InflatedHistogramRegressor(spike_radius=0.1),
    ermlab.InflatedHistogramClassifier(fidelity=-0.5, spike_radius=0.1),
    ermlab.InterpolatingRegressor(
        ermlab.HistogramEnsembleRegressor(n_estimators=2), fidelity=-1, spike_radius=0.1
    ),
    ermlab.InterpolatingClassifier(ermlab.HistogramClassifier()),
]


def round_trip(model, tmp_path):
    save(model, tmp_path / "model.safetensors")
    return load(str(tmp_path / "model.safetensors"))


def assert_same_network(first, second):
    for (weight, bias), (other_weight, other_bias) in zip(first.layers, second.layers, strict=True):
        assert weight.dtype == other_weight.dtype
        assert (weight != other_weight).nnz == 0
        assert_array_equal(bias, other_bias, strict=True)
    for name in ("grid", "tolerance", "n_collisions", "feature_names"):
        assert getattr(first, name) == getattr(second, name)
    assert_array_equal(first.classes, second.classes, strict=True)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_estimators_and_their_networks_come_back_whole(rng, tmp_path, estimator, dtype):
    X = pd.DataFrame(rng.random((80, 2)).round(1).astype(dtype), columns=["a", "ß"])
    classifies = hasattr(estimator, "predict_proba")
    y = pd.Series(rng.choice(["x", "y", "zz"], 80)) if classifies else X["a"] + rng.random(80)
    model = clone(estimator).fit(X, y)
    loaded = round_trip(model, tmp_path)
    assert repr(loaded) == repr(model).replace("np.float64(0.5)", "0.5")
    assert vars(loaded).keys() == vars(model).keys()
    queries = pd.concat([X, X + 1e-4, X + 0.05])
    for method in ("predict", "predict_proba")[: 1 + classifies]:
        outputs = (getattr(m, method)(queries) for m in (loaded, model))
        assert_array_equal(*outputs, strict=True)
    assert_same_network(to_network(loaded), to_network(model))
    assert_same_network(round_trip(to_network(model), tmp_path), to_network(model))


def test_a_loaded_histogram_goes_on_learning(tmp_path):
    model = ermlab.HistogramRegressor(width=1, domain=(0, 1)).fit([[0.1], [0.2]], [1, 2])
    assert round_trip(model, tmp_path).partial_fit([[0.3]], [6]).predict([[0.1]]) == 3


def test_a_frozen_ermlab_base_and_an_empty_layer(tmp_path):
    base = ermlab.HistogramRegressor(width=2).fit([[0], [1]], [1, 2])
    model = ermlab.InterpolatingRegressor(FrozenEstimator(base)).fit([[0]], [7])
    assert round_trip(model, tmp_path).fit([[1]], [9]).predict([[0], [1]]).tolist() == [1.5, 9]
    assert round_trip(to_network(base), tmp_path).predict([[5]]) == 1.5


def test_what_cannot_be_saved(tmp_path):
    wrapped = ermlab.InterpolatingRegressor(DecisionTreeRegressor()).fit([[0], [1]], [0, 1])
    with pytest.raises(InputError, match=r"got DecisionTreeRegressor.*to_network\(model\)"):
        save(wrapped, tmp_path / "m")
    with pytest.raises(NotFittedError):
        save(ermlab.HistogramRegressor(), tmp_path / "m")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def saved(tmp_path):
    model = ermlab.InflatedHistogramRegressor(width=1).fit([[0], [1], [2]], [3, 4, 5])
    save(model, tmp_path / "m")
    return tmp_path / "m"


def test_damage_anywhere_is_noticed_or_harmless(saved):
    whole = saved.read_bytes()
    for size in (0, 5, 100, len(whole) - 1):
        saved.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            load(saved)
    harmless = []
    for position in range(len(whole)):
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            assert load(saved).predict([[0], [1.5]]).tolist() == [3, 4.5]
            harmless.append(position)
        except InputError:
            pass
    assert len(harmless) < 30  # The name of the version that wrote it.


def test_foreign_and_newer_files(saved):
    saved.write_bytes(container.pack({}, 4))
    with pytest.raises(InputError, match=r"format version 4, newer.*Upgrade"):
        load(saved)
    safetensors.numpy.save_file({"weight": np.zeros(3)}, saved)
    with pytest.raises(InputError, match="not an ermlab model"):
        load(saved)
    saved.write_text("x,y\n1,2\n3,4\n")
    with pytest.raises(InputError, match="not an ermlab model file"):
        load(saved)
    with pytest.raises(InputError, match="is no file"):
        load(saved.parent)


def test_a_column_of_a_later_kind_is_named(tmp_path):
    schema = {"target": "y", "columns": [{"kind": "image", "version": 1, "name": "when"}]}
    (tmp_path / "m").write_bytes(container.pack({"schema": schema}))
    with pytest.raises(InputError, match=r"'when' is of kind 'image'.*Upgrade"):
        load_schema(tmp_path / "m")


def test_the_content_is_strict_json(tmp_path):
    (tmp_path / "m").write_bytes(container.pack({"numbers": [np.inf, -np.inf, np.nan]}))
    with safe_open(tmp_path / "m", "numpy") as file:
        json.loads(file.metadata()["content"], parse_constant=pytest.fail)
    with container.unpack(tmp_path / "m") as content:
        assert_array_equal(content["numbers"], [np.inf, -np.inf, np.nan])


def test_a_schema_must_suit_its_model(saved):
    schema = load_schema(VERSION_1 / "with_schema.safetensors")
    with pytest.raises(InputError, match=f"this one gives {len(schema.inputs)}"):
        save(load(saved), saved, schema=schema)


def test_a_version_1_schema_keeps_all_that_it_knows():
    schema = load_schema(VERSION_1 / "spelled.safetensors")
    assert (schema.na, schema.n_positions, schema.decimal_commas) == (("-200",), 5, True)
    assert schema.percentages == ("column 4",)
    day, time, number, _ = schema.encoder.columns
    assert (day.order, time.kind, number.marks_gaps) == ("mdy", "time", True)
    path = VERSION_1 / "spelled"
    predicted, _ = predict_table(
        path.with_suffix(".safetensors"), path.with_suffix(".csv"), ReadOptions()
    )
    assert predicted["prediction"].to_list() == [k / 4 for k in range(12)]


def version_of(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()["format_version"]


@pytest.mark.parametrize(("depth", "version"), [(1, "2"), (2, "1"), (3, "2"), (7, "2")])
def test_a_network_is_saved_in_the_oldest_format_that_holds_it(rng, tmp_path, depth, version):
    layers = [(rng.normal(size=(3, 3)), rng.random(3)) for _ in range(depth + 1)]
    net = ermlab.ReluNetwork.from_layers(layers, classes=["x", "y", "z"])
    assert_same_network(round_trip(net, tmp_path), net)
    assert version_of(tmp_path / "model.safetensors") == version


def test_a_network_without_a_hidden_layer_is_damaged(tmp_path):
    with container.unpack(VERSION_2 / "shallow_classifier.safetensors") as content:
        del content["model"]["layers"][1:]
    (tmp_path / "m").write_bytes(container.pack(content, 2))
    with pytest.raises(InputError, match="no hidden layer"):
        load(tmp_path / "m")


@pytest.mark.parametrize("name", ["deep_twin", "shallow_classifier"])
def test_version_2_files_still_open(name):
    """These files were written once, and must never be written again."""
    path = VERSION_2 / f"{name}.safetensors"
    expected = json.loads((VERSION_2 / "expected.json").read_text())[name]
    net = load(path)
    assert (version_of(path), list(net.hidden_widths)) == ("2", expected["hidden_widths"])
    assert_allclose(net.predict(expected["X"]), expected["outputs"], 0, net.tolerance)


EXPECTED = json.loads((VERSION_1 / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_version_1_files_still_open(name):
    """These files were written once, and must never be written again."""
    path = VERSION_1 / f"{name}.safetensors"
    assert version_of(path) == "1"
    table = "mixed.csv" if load_schema(path) else "numbers.csv"
    predicted = predict_table(path, VERSION_1 / table, ReadOptions())[0]["prediction"].to_numpy()
    if isinstance(EXPECTED[name][0], str):
        assert predicted.tolist() == EXPECTED[name]
    else:
        assert_allclose(predicted, EXPECTED[name], rtol=1e-12 if "kernel" in name else 1e-14)
