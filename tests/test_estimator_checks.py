import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from ermlab import (
    HistogramClassifier,
    HistogramEnsembleRegressor,
    HistogramRegressor,
    InflatedHistogramClassifier,
    InflatedHistogramRegressor,
    InterpolatingClassifier,
    InterpolatingRegressor,
    IvanovClassifier,
    IvanovRegressor,
    KernelEnsembleClassifier,
    KernelEnsembleRegressor,
    TikhonovClassifier,
    TikhonovRegressor,
)


def expected_failures(model):
    if isinstance(model, KernelEnsembleRegressor | KernelEnsembleClassifier):
        return {"check_sample_weight_equivalence_on_dense_data": "It draws rows, as forests do."}
    if get_tags(model).input_tags.pairwise:
        return {"check_estimators_nan_inf": "Its NaN comes in an array of the wrong shape."}
    return {}


@parametrize_with_checks(
    [
        HistogramRegressor(),
        HistogramClassifier(),
        HistogramRegressor(width=0.2, domain=(-4, 4)),
        HistogramClassifier(width=0.2, domain=(-4, 4)),
        InflatedHistogramRegressor(),
        InflatedHistogramClassifier(),
        InflatedHistogramRegressor(fidelity=-1, spike_radius=0.01),
        InflatedHistogramClassifier(fidelity=-1, spike_radius=0.01),
        HistogramEnsembleRegressor(n_estimators=8),
        InterpolatingRegressor(Ridge()),
        InterpolatingClassifier(LogisticRegression(max_iter=1000)),
        InterpolatingRegressor(
            DecisionTreeRegressor(random_state=0), fidelity=-1, spike_radius=0.01
        ),
        InterpolatingClassifier(RidgeClassifier(), fidelity=-1, spike_radius=0.01),
        TikhonovRegressor(),
        TikhonovClassifier(),
        IvanovRegressor(),
        IvanovClassifier(),
        KernelEnsembleRegressor(),
        KernelEnsembleClassifier(),
        TikhonovRegressor(kernel="precomputed"),
        TikhonovRegressor(kernel="linear", loss="absolute"),
        TikhonovClassifier(gamma=0.1, loss="logistic"),
        IvanovClassifier(gamma=0.1, loss="hinge", max_norm=5),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore:The kernel matrix has the eigenvalue")  # Cut to integers.
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_only_the_bad_twin_claims_a_poor_score():
    assert get_tags(InflatedHistogramRegressor(fidelity=-1)).regressor_tags.poor_score
    assert get_tags(InflatedHistogramClassifier(fidelity=-1)).classifier_tags.poor_score
    assert not get_tags(InflatedHistogramRegressor()).regressor_tags.poor_score
