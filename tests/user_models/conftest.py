import numpy as np
import pandas as pd
import pytest

import ermlab

TRAINING_ROWS = 220


@pytest.fixture
def loans(rng):
    """Mixed columns, with a number, a flag and a grade that depend on each in another way."""
    n = 420
    income, debt = rng.normal(5, 2, n).round(2), rng.uniform(0, 4, n).round(2)
    branch, job = rng.choice([30, 10, 20], n), rng.choice(["clerk", "baker", "nurse"], n)
    drive = income - 5 - 0.5 * (debt - 2) + 2 * (branch == 20) - 2 * (job == "nurse")
    frame = pd.DataFrame({"income": income, "debt": debt, "branch": branch, "job": job})
    return frame.assign(
        amount=(drive + rng.normal(0, 0.3, n)).round(3),
        paid=(drive + rng.logistic(size=n) > 0).astype(int),
        grade=np.digitize(drive + rng.normal(size=n), [-1, 1]),
    )


@pytest.fixture
def split(loans):
    return loans[:TRAINING_ROWS], loans[TRAINING_ROWS:]


@pytest.fixture
def audit(tmp_path):
    """Audit a model on two frames, or on the files that `write(frame, path)` makes of them."""

    def run(model, train, test, target, write=None, **options):
        others = [name for name in ("amount", "paid", "grade") if name != target and name in train]
        tables = [part.drop(columns=others) for part in (train, test)]
        if write is not None:
            for name, part in zip(("train", "test"), tables, strict=True):
                write(part, tmp_path / name)
            tables = tmp_path / "train", tmp_path / "test"
        options = {"twins": False, "rivals": False, "random_state": 0} | options
        return ermlab.audit(tables[0], test=tables[1], target=target, model=model, **options)

    return run


@pytest.fixture
def csv():
    return lambda frame, path: frame.to_csv(path, index=False)
