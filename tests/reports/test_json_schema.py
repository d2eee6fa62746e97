"""Sign-offs and audits write one shape of JSON, and the published schema describes it."""

import json
import runpy
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import ermlab

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text())


def table(n=300):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, n)
    y = (x + rng.normal(0, 0.3, n)).clip(-2, 2)
    return pl.DataFrame(
        {
            "x": x,
            "day": np.arange(n),
            "shop": rng.choice(["a", "b"], n),
            "y": y,
            "label": (y > 0).astype(int),
            "p": (x + 1) / 2,
            "old": rng.integers(2, size=n),
        }
    )


RUNS = {
    "probabilities": lambda: ermlab.sign_off(
        table(), truth="label", prediction="p", metrics=["brier", "auc"], by="shop"
    ),
    "an alarm": lambda: ermlab.sign_off(
        table(), truth="label", prediction="old", require="accuracy>=0.9", time="day"
    ),
    "infinite bounds": lambda: ermlab.sign_off(
        table(20), truth="y", prediction="x", against="p", metrics=["q99", "r2"]
    ),
    "twins": lambda: ermlab.audit(
        table(), target="y", features="x", model=Ridge(), y_range=(-2, 2), domain=(-1, 1)
    ),
    "a backtest": lambda: ermlab.audit(
        table(),
        target="label",
        features="x",
        model=LogisticRegression(),
        against="old",
        time="day",
        require="accuracy_diff>0",
        twins=False,
    ),
}


@pytest.fixture(scope="module")
def strict():
    """The schema lets later versions add keys. Here, a key that it lacks is an error."""
    closed = {name: d | {"additionalProperties": False} for name, d in SCHEMA["$defs"].items()}
    return jsonschema.Draft202012Validator(SCHEMA | {"$defs": closed})


def test_the_published_schema_is_that_of_the_types():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert runpy.run_path(str(ROOT / ".ci" / "json_schema.py"))["schema"]() == SCHEMA


@pytest.mark.parametrize("run", RUNS)
def test_every_result_follows_the_schema(run, strict, tmp_path):
    result = RUNS[run]()
    result.save(tmp_path)
    (file,) = tmp_path.glob("*.json")
    saved = json.loads(file.read_text())
    assert saved == result.to_dict()
    strict.validate(saved)
    assert not strict.is_valid(saved | {"passed": "yes"})
    assert not strict.is_valid(saved | {"notes": []})
