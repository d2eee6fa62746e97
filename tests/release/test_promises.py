"""What a release documented keeps working, and what it saved keeps opening. See `record.py`."""

import json
import pickle
from pathlib import Path

import polars as pl
import pytest
import record

import ermlab
from ermlab.lab.random_features import RandomFeaturesRegressor

HERE = Path(__file__).parent
SAVED = sorted([*HERE.glob("*/*.pickle"), *HERE.glob("*/*.safetensors")])


def recorded(stem):
    return {path.parent.name: json.loads(path.read_text()) for path in HERE.glob(f"*/{stem}.json")}


def accepts_every_call(now, then):
    """Return whether parameters kept their places and defaults, and new ones are optional."""
    old_names = {written.partition("=")[0].lstrip("*") for written in then}
    by_name = {written.partition("=")[0].lstrip("*"): written for written in now}
    for place, written in enumerate(then):
        name = written.partition("=")[0].lstrip("*")
        current = by_name.get(name)
        if current is None or ("=" in written and current.lstrip("*") != written.lstrip("*")):
            return False
        if written[0] != "*" and (current[0] == "*" or now.index(current) != place):
            return False
    return all("=" in written for name, written in by_name.items() if name not in old_names)


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (["a", "b=1", "*c=2", "*new=3"], True),
        (["a=None", "b=1", "c=2"], True),
        (["a", "b=1"], False),
        (["a", "b=9", "*c=2"], False),
        (["a", "*b=1", "*c=2"], False),
        (["a", "new=0", "b=1", "*c=2"], False),
        (["a", "b=1", "*c=2", "*new"], False),
    ],
)
def test_the_rule_for_signatures(now, expected):
    assert accepts_every_call(now, ["a", "b=1", "*c=2"]) is expected


@pytest.mark.parametrize("version", recorded("interface"))
def test_names_arguments_and_attributes(version):
    then = recorded("interface")[version]
    fitted = dict(record.fitted_estimators(frame := pl.DataFrame(record.X)))
    fitted["RandomFeaturesRegressor"] = RandomFeaturesRegressor().fit(frame, record.Y)
    # Attributes that are set in a constructor or a fit are known only from an instance.
    fitted["ProgressivePredictor"] = pickle.loads(
        (HERE / version / "averaged_classifier.pickle").read_bytes()
    )[0]
    fitted["Problem"] = ermlab.RegressionProblem()
    owners = dict(record.public_objects())
    for name in sorted(then.keys() - owners.keys()):
        owner, _, member = name.rpartition(".")
        cls = owners[owner]
        declared = [*dir(cls), *dir(fitted.get(owner)), *getattr(cls, "__dataclass_fields__", ())]
        assert member in declared, name
    for name, written in then.items():
        if written is not None:
            owner, _, member = name.rpartition(".")
            function = owners.get(name) or getattr(owners[owner], member)
            assert accepts_every_call(record.parameters(function), written), name


@pytest.mark.parametrize("version", recorded("flags"))
def test_commands_and_flags(version):
    now, then = record.flags(), recorded("flags")[version]
    for flag, (n_values, default, repeats, required) in then.items():
        assert now[flag][:2] == [n_values, default], flag
        assert now[flag][2] >= repeats, flag
        assert now[flag][3] <= required, flag
    commands = {flag.split()[0] for flag in then}
    added = [flag for flag in now.keys() - then.keys() if flag.split()[0] in commands]
    assert [flag for flag in added if now[flag][3]] == []


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_saved_models_open_and_predict_as_they_did(path):
    predicted, upper = recorded("expected")[path.parent.name][path.stem]
    is_pickle, rows = path.suffix == ".pickle", record.rows_for(path.stem)
    model, certificate = pickle.loads(path.read_bytes()) if is_pickle else (ermlab.load(path), None)
    assert len(model.predict(rows)) == len(predicted)
    # A kernel ensemble's float32 sums depend on the processor.
    slack = 1e-4 if "KernelEnsemble" in type(model).__name__ else 1e-9
    now = record.predictor_of(path.stem, model).predict(rows).tolist()
    assert now == pytest.approx(predicted, abs=slack)
    if is_pickle and upper is not None:
        assert certificate.upper == certificate.to_dict()["upper"] == upper
        assert certificate.method in str(certificate)
