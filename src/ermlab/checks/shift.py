"""A test table that can be told from the training table.

The classifier sees the inputs and the target. Each group counts once, and the tables must also
differ without their repeated rows.
"""

from collections.abc import Iterator

import numpy as np

from ermlab.bounds.order_statistics import auc_bounds
from ermlab.checks import forest, sequences
from ermlab.checks.inputs import CheckInput
from ermlab.core import rows, text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.findings import Finding, Severity

DELTA = 0.005
_MIN_ROWS = 20
_NOTE_AUC, _SERIOUS_AUC = 0.54, 0.58
_COLUMNS_NAMED = 3


def check(data: CheckInput) -> Iterator[Finding]:
    """Yield a finding if a classifier is certified to tell the two tables apart.

    It is fitted on half of each table's rows and scored on the rest. Times are left out, because a
    test table from a later period is good practice.
    """
    rng = np.random.default_rng(0)
    tables = map(rng.permutation, np.split(np.arange(len(data)), [data.n_train or 0]))
    sides = [
        rng.permutation(at[rows.first_of_each(data.units[at])])[: forest.MAX_ROWS] for at in tables
    ]
    columns = {n: data.numbers(n) for n in data.inputs if not sequences.holds_times(data, n)}
    columns[data.target] = data.truth
    if (separation := _two_sample_auc(list(columns.values()), sides)) is None:
        return
    # The bound needs the repeats of an independent sample. But copies within a table are no shift,
    # so the tables must differ without them too. That can only withhold a finding.
    distinct = list(map(data.distinct, sides))
    has_copies = sum(map(len, distinct)) < sum(map(len, sides))
    if has_copies and _two_sample_auc(list(columns.values()), distinct) is None:
        return
    auc, lower, n_scored = separation

    distances = {name: _ks_distance(*(v[side] for side in sides)) for name, v in columns.items()}
    ranked = sorted(distances, key=distances.__getitem__, reverse=True)[:_COLUMNS_NAMED]
    named = tuple(name for name in ranked if distances[name] >= distances[ranked[0]] / 2)
    message = (
        f"A classifier tells the test table from the training table with an AUC of {auc:.2f}, and "
        f"of at least {text.lower_bound(lower)} with {text.confidence(DELTA)} confidence if the "
        f"rows are independent; 0.5 is guessing. They differ most in {text.listed(named)}. The "
        "result holds only for cases like those of the test table. Check that both were prepared "
        "alike, and that the test table is like the cases to come."
    )
    evidence = {"auc": auc, "auc_lower": lower, "delta": DELTA, "rows_scored": n_scored}
    severity: Severity = "serious" if auc >= _SERIOUS_AUC else "note"
    yield Finding("shift", message, named, severity, evidence)


def _two_sample_auc(columns: list[Floats], sides: list[Ints]) -> tuple[float, float, int] | None:
    """Return the AUC, its lower bound and the number of rows scored, if the sides differ."""
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.metrics import roc_auc_score

    if min(map(len, sides)) < _MIN_ROWS:
        return None
    at, is_test = np.concatenate(sides), np.repeat([False, True], list(map(len, sides)))
    is_fitted = np.concatenate([np.arange(len(side)) % 2 == 0 for side in sides])
    X = np.column_stack([_ranks_among(values[at[is_fitted]], values[at]) for values in columns])
    classifier = ExtraTreesClassifier(
        40,
        min_samples_leaf=5,
        max_features=min(X.shape[1], max(8, int(X.shape[1] ** 0.5))),
        class_weight="balanced",
        random_state=0,
    ).fit(X[is_fitted], is_test[is_fitted])
    scores, is_scored_test = classifier.predict_proba(X[~is_fitted])[:, 1], is_test[~is_fitted]
    if (auc := float(roc_auc_score(is_scored_test, scores))) < _NOTE_AUC:
        return None
    by_side = scores[is_scored_test], scores[~is_scored_test]
    lower, _ = auc_bounds([by_side], DELTA, 0)
    return (auc, lower, len(scores)) if lower > 0.5 else None


def _ranks_among(known: Floats, values: Floats) -> Floats:
    return np.searchsorted(np.sort(known), values).astype(float)


def _ks_distance(first: Floats, second: Floats) -> float:
    """Return the largest difference between two empirical distribution functions."""
    points = np.concatenate([first, second])
    below = [_ranks_among(side, points) / len(side) for side in (first, second)]
    return float(np.abs(below[0] - below[1]).max())
