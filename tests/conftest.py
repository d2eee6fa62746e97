import os
import random
import secrets
import shutil

import matplotlib
import numpy as np
import pytest

from ermlab.kernels.ensemble import boosting, members
from ermlab.table_models.reference_models import ReferenceModels

matplotlib.use("agg")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def repeatable_chance(monkeypatch):
    """Seeds that are left out still differ from call to call, but not from run to run."""
    monkeypatch.setattr(secrets, "randbelow", random.Random(0).randrange)
    np.random.seed(0)  # noqa: NPY002


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if program is None:
        pytest.skip("There is no chromium on the PATH, or in CHROMIUM.")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic", "--disable-sync"]
        )


def _neighbours(value, dtype, n):
    values = [dtype(value)]
    while len(values) < n:
        values.append(np.nextafter(values[-1], dtype(np.inf)))
    return np.array(values)[:, None]


AWKWARD_INPUTS = {
    "uniform": lambda rng: rng.uniform(-1, 1, (120, 3)),
    "float32": lambda rng: rng.normal(size=(120, 2)).astype(np.float32),
    "one row": lambda rng: np.array([[3.0, -2.0]]),
    "constant feature": lambda rng: np.column_stack([rng.random(40), np.full(40, 7.0)]),
    "zero feature": lambda rng: np.column_stack([rng.random(40), np.zeros(40)]),
    "lattice around zero": lambda rng: np.indices((5, 5, 3)).reshape(3, -1).T - 2,
    "two decimals": lambda rng: np.unique(rng.random((150, 2)).round(2), axis=0),
    "mixed units": lambda rng: rng.random((80, 3)) * [1e-12, 1, 1e12] + [0, 1000, -5e11],
    "float32 neighbours": lambda rng: _neighbours(1 - 2**-22, np.float32, 9),
    "around zero": lambda rng: np.array([[-1], [-1e-45], [0], [1e-45], [1e-30], [1]], np.float32),
    "wide": lambda rng: rng.random((30, 70)),
}


@pytest.fixture(params=AWKWARD_INPUTS)
def distinct_inputs(request, rng):
    """Rows that differ from each other, in float32 too."""
    return AWKWARD_INPUTS[request.param](rng)


@pytest.fixture(autouse=True)
def quick_reference_ensembles(monkeypatch):
    """Shorten the learning of the kernel ensembles that audits and commands fit."""
    fit = ReferenceModels.fit

    def fit_quickly(models, kind):
        with monkeypatch.context() as patch:
            patch.setattr(members, "_STEPS", [12] * 5)
            patch.setattr(members, "_LOCAL_STEPS", [4] * 5)
            patch.setattr(members, "_FINE_STEPS", 6)
            patch.setattr(boosting, "_MAX_TREES", 60)
            return fit(models, kind)

    monkeypatch.setattr(ReferenceModels, "fit", fit_quickly)
