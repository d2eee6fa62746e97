import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_equal
from safetensors import safe_open

import ermlab
from ermlab import InputError, load, save
from ermlab.model_files import container

VERSION_3 = Path(__file__).parent / "version_3"


@pytest.mark.parametrize(
    ("model", "n_targets"),
    [
        (ermlab.TikhonovRegressor(), 0),
        (ermlab.TikhonovRegressor(regularization=0, kernel="linear"), 2),
        (ermlab.TikhonovRegressor(regularization=(1, 0.1), kernel="precomputed", rank=9), 1),
        (ermlab.IvanovRegressor(max_norm=np.array([1.0, 5]), gamma=[1, 2] * 15), 2),
        (ermlab.IvanovRegressor(max_norm=2, kernel="polynomial", degree=2, loss="absolute"), 0),
        (ermlab.TikhonovClassifier(loss="logistic", kernel="matern32"), 0),
        (ermlab.IvanovClassifier(), 0),
    ],
)
def test_a_kernel_machine_comes_back_whole(rng, tmp_path, model, n_targets):
    X = np.cov(rng.normal(size=(30, 40)))
    y = rng.normal(size=(30, n_targets) if n_targets else 30)
    classifies = hasattr(model, "decision_function")
    save(model.fit(X, rng.choice(["a", "b", "c"], 30) if classifies else y), tmp_path / "m")
    loaded = load(tmp_path / "m")
    ours, theirs = dict(vars(model)), dict(vars(loaded))
    for state in (ours, theirs):
        state.update({name: astuple(state[name]) for name in ("expansion_", "path_")})
    assert_equal(theirs, ours)
    for method in ("predict", "predict_proba")[: 1 + classifies]:
        assert_equal(getattr(loaded, method)(X + 0.01), getattr(model, method)(X + 0.01))


def test_a_twin_of_a_kernel_machine_is_saved(rng, tmp_path):
    X, y = rng.random((20, 2)), rng.random(20)
    twin = ermlab.InterpolatingRegressor(ermlab.IvanovRegressor(max_norm=range(1, 4))).fit(X, y)
    save(twin, tmp_path / "m")
    assert_equal(load(tmp_path / "m").predict(X / 2), twin.predict(X / 2))


def test_a_kernel_function_is_not_saved(tmp_path):
    model = ermlab.TikhonovRegressor(kernel=np.inner).fit([[0], [1], [3]], [0, 1, 2])
    with pytest.raises(InputError, match=r"holds no code.*precomputed"):
        save(model, tmp_path / "m")


def test_the_first_files_of_kernel_ensembles_still_open():
    """These files were written once, and must never be written again."""
    folder = Path(__file__).parent / "version_1"
    X = pl.DataFrame({"x": [1.1, None, 8.3], "colour": ["red", "blue", "green"]})
    regressor = load(folder / "kernel_ensemble.safetensors")
    assert_allclose(regressor.predict(X), [1.2455, 5.8148, 8.6432], atol=0.01)
    assert_allclose(
        regressor.predict_interval(X, coverage=0.8)[1], [2.4199, 7.5711, 9.7511], atol=0.01
    )
    classifier = load(folder / "kernel_ensemble_classifier.safetensors")
    assert_allclose(classifier.predict_proba(X)[:, 0], [0.0038, 0.5384, 0.9823], atol=0.001)


def test_an_ensemble_of_version_1_is_saved_as_that_and_has_no_importances(tmp_path):
    old = load(Path(__file__).parent / "version_1/kernel_ensemble.safetensors")
    save(old, tmp_path / "m")
    with safe_open(tmp_path / "m", "numpy") as file:
        assert file.metadata()["format_version"] == "1"
    X = pl.DataFrame({"x": [1.1, None], "colour": ["red", "blue"]})
    assert_equal(load(tmp_path / "m").predict(X), old.predict(X))
    with pytest.raises(AttributeError, match="Fit again"):
        _ = old.feature_importances_


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_version_3_files_still_open(name, tmp_path):
    """These files were written once, and must never be written again."""
    expected = json.loads((VERSION_3 / "expected.json").read_text())
    model = load(VERSION_3 / f"{name}.safetensors")
    predict = getattr(model, "predict_proba", model.predict)
    assert_allclose(predict(pl.DataFrame(expected["X"])), expected[name], rtol=1e-4)
    save(model, tmp_path / "m")
    with safe_open(tmp_path / "m", "numpy") as file:
        assert file.metadata()["format_version"] == "3"


@pytest.mark.parametrize("key", ["features", "inputs", "column", "windows", "sample"])
def test_an_index_beyond_its_array_is_damage(key, tmp_path):
    def shifted(value):
        if isinstance(value, dict):
            return {k: v + 100 if k == key else shifted(v) for k, v in value.items()}
        return [shifted(item) for item in value] if isinstance(value, list) else value

    with container.unpack(VERSION_3 / "regressor.safetensors") as content:
        (tmp_path / "m").write_bytes(container.pack(shifted(content), 3))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "m")
