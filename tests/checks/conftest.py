import json

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

import ermlab
from ermlab.checks.registry import CHECKS

KINDS = [check.kind for check in CHECKS]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def audited():
    """Audit a quick model on a frame whose target is y."""

    def run(frame, test=None, **options):
        is_number = np.asarray(frame["y"]).dtype.kind == "f"
        model = (ExtraTreesRegressor if is_number else ExtraTreesClassifier)(8, random_state=0)
        quick = {"model": model, "twins": False, "rivals": False, "slices": False}
        result = ermlab.audit(frame, target="y", test=test, **quick | options)
        json.dumps(result.to_dict(), allow_nan=False)
        return result

    return run


@pytest.fixture
def found(audited):
    """Return the checks' findings by kind, the most serious of each."""

    def run(*frames, **options):
        findings = audited(*frames, **options).findings
        return {finding.kind: finding for finding in reversed(findings) if finding.kind in KINDS}

    return run


@pytest.fixture
def serious(found):
    def run(*frames, **options):
        return {kind: one for kind, one in found(*frames, **options).items() if one.is_serious}

    return run


@pytest.fixture
def table(rng):
    """Return independent rows of four inputs, and a noisy target: a number, or two classes."""

    def draw(n=600, *, classes=False):
        X = rng.normal(size=(n, 4))
        y = X[:, 0] + X[:, 1] + 0.5 * X[:, 2] + 0.8 * rng.normal(size=n)
        return pl.DataFrame(X, list("abcd")).with_columns(
            y=np.where(y > 0, "yes", "no") if classes else y
        )

    return draw
