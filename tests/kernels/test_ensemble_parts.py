"""The array functions behind the kernel ensembles, each against a dense route in float64."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from ermlab.kernels.ensemble import cells, cholesky, machines, objectives, pairs
from ermlab.kernels.ensemble.blend import blend_weights
from ermlab.kernels.ensemble.intervals import Calibration, ErrorScale, count_calibration_rows
from ermlab.kernels.ensemble.learning import KernelLearner
from ermlab.kernels.ensemble.targets import ClassTargets
from ermlab.kernels.ensemble.warps import N_GAPS, Quantiles, WarpedKernel


def dense(name, A, B):
    t = cdist(A, B, "cityblock" if name == "manhattan" else "euclidean")
    return {"matern52": 1 + t + t * t / 3, "matern32": 1 + t}.get(name, 1) * np.exp(-t)


def left_out(K, ridge, Y):
    """Refit without each row in turn."""
    rows, residuals = np.arange(len(K)), []
    for i in rows:
        rest = rows != i
        solved = np.linalg.solve(K[np.ix_(rest, rest)] + ridge * np.eye(len(K) - 1), Y[rest])
        residuals.append(Y[i] - K[i, rest] @ solved)
    return np.array(residuals)


def singles(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("size", [1, 48, 49, 203])
def test_the_inverse_is_numpys(size, rng):
    root = rng.normal(size=(size, 2 * size))
    matrix = (root @ root.T / size).astype(np.float32)
    expected = np.linalg.inv(matrix.astype(float))
    assert cholesky.factor(matrix)
    cholesky.invert(matrix)
    pairs.mirror_lower(matrix)
    np.testing.assert_allclose(matrix, expected, atol=1e-4 * expected.max())


def test_the_ridge_rises_until_float32_can_factor_the_matrix():
    _, ridge = machines.factor_kernel(np.zeros((1, 50), np.float32), pairs.SHAPES["laplace"], 1e-12)
    assert 1e-8 < ridge < 1e-5


@pytest.mark.parametrize("name", pairs.SHAPES)
def test_a_window_is_ridge_regression_with_exact_leave_one_out(name, rng):
    points, Y = singles(rng, 2, 70, 3), singles(rng, 2, 70, 2)
    solved, residuals = machines.fit_windows(points, Y, np.array([70, 9]), pairs.SHAPES[name], 0.1)
    K = [dense(name, window, window) for window in points]
    np.testing.assert_allclose(
        solved[1].T, np.linalg.solve(K[1] + np.eye(70) / 10, Y[1]), atol=2e-3
    )
    expected = np.vstack([left_out(K[0], 0.1, Y[0]), left_out(K[1], 0.1, Y[1])[:9]])
    np.testing.assert_allclose(residuals, expected, atol=1e-3)


def test_a_weight_counts_as_copies_in_a_window_and_in_a_trend(rng):
    positions, Y = rng.uniform(0, N_GAPS, (30, 2)).astype(np.float32), singles(rng, 30, 1)
    kernel = WarpedKernel("laplace", np.tile(np.arange(N_GAPS + 1) / 8, (2, 1)), None, 0.5)
    copies, points = rng.integers(1, 4, 30), positions / 8
    rows, weights = np.repeat(np.arange(30), copies), copies.astype(np.float32)
    K = dense("laplace", points, points)
    expected = K[:, rows] @ np.linalg.solve(K[np.ix_(rows, rows)] + np.eye(len(rows)) / 2, Y[rows])
    window = points[None], Y[None], np.array([30]), kernel.shape, 0.5, weights[None]
    solved, left_out_of_window = machines.fit_windows(*window)
    trend, left_out_of_trend = machines.fit_trend(kernel, positions, Y, 30, weights)
    np.testing.assert_allclose([K @ solved[0].T, trend(positions)], [expected] * 2, atol=5e-3)
    np.testing.assert_allclose(left_out_of_trend, left_out_of_window, atol=1e-2)


def test_a_trend_of_full_rank_is_ridge_regression(rng):
    positions, Y = rng.uniform(0, N_GAPS, (60, 2)).astype(np.float32), singles(rng, 60, 1)
    kernel = WarpedKernel("laplace", np.tile(np.arange(N_GAPS + 1) / 8, (2, 1)), None, 0.5)
    trend, residuals = machines.fit_trend(kernel, positions, Y, 60)
    K = dense("laplace", positions / 8, positions / 8)
    fitted = K @ np.linalg.solve(K + np.eye(60) / 2, Y)
    np.testing.assert_allclose(trend(positions), fitted, atol=5e-3)
    np.testing.assert_allclose(residuals, left_out(K, 0.5, Y), atol=1e-2)


@pytest.mark.parametrize(
    ("name", "goal"),
    [("matern52", "error"), ("manhattan", "likelihood"), ("laplace", 2), ("matern32", 3)],
)
def test_gradients_match_finite_differences(name, goal, rng):
    X = np.exp(rng.normal(size=(40, 2)))
    quantiles = Quantiles.of(X)
    positions = quantiles.positions(X)
    learner = KernelLearner(name, quantiles, positions, power=0.5, mixes=name != "manhattan")
    learner.point += rng.normal(0, 0.2, len(learner.point))
    if isinstance(goal, int):
        codes = np.arange(40) % 5 % goal
        classes = ClassTargets(np.bincount(codes) / 40)
        Y, objective = classes.encode(codes), objectives.LeaveOneOutLogLoss(classes)
    else:
        Y = singles(rng, 40, 1)
        objective = (
            objectives.LeaveOneOutError if goal == "error" else objectives.MarginalLikelihood
        )()

    weights = rng.uniform(0.5, 2, (40, 1)).astype(np.float32)

    def value(point):
        learner.point = point
        kernel, knots = learner.kernel(), np.arange(N_GAPS + 1)
        points = np.transpose([np.interp(positions[:, k], knots, kernel.levels[k]) for k in (0, 1)])
        points = points if kernel.mixing is None else points @ kernel.mixing
        C = dense(name, points, points) + kernel.ridge * np.eye(40) / weights
        solved = np.linalg.solve(C, Y.astype(float))
        residuals = solved / np.linalg.inv(C).diagonal()[:, None]
        if goal == "likelihood":
            return (np.log((Y * solved).mean()) + np.linalg.slogdet(C)[1] / 40) / 2
        if goal == "error":
            return np.log((weights * residuals**2).mean()) / 2
        estimates = classes.estimates(Y - residuals)
        positive = estimates + np.hypot(estimates, 0.28 * classes.spreads)
        return -np.log(positive[np.arange(40), codes] / positive.sum(axis=1)) @ weights[:, 0] / 40

    found, start = learner.gradient(objective, positions, Y, Y, weights[:, 0]), learner.point
    expected = [(value(start + h) - value(start - h)) / 2e-5 for h in 1e-5 * np.eye(len(start))]
    np.testing.assert_allclose(found, expected, atol=2e-3 * np.abs(expected).max())


def test_positions_keep_the_order_and_stop_at_the_ends(rng):
    column = np.concatenate([np.zeros(900), rng.lognormal(size=98), [-1e308, 1e308]])
    quantiles = Quantiles.of(np.column_stack([column, np.ones(1000), column > 0]))
    assert len(np.unique(quantiles.knots[0])) == N_GAPS + 1  # Ties waste no knot.
    ordered = np.sort(column)
    positions = quantiles.positions(np.column_stack([ordered, ordered, ordered]))
    assert (np.diff(positions, axis=0) >= 0).all()
    assert positions[[0, -1]].tolist() == [[0, 0, 0], [N_GAPS, 0, 1]]


def test_cells_share_out_the_rows_and_windows_hold_their_neighbours(rng):
    points = singles(rng, 2000, 2)
    tree, windows, counts = cells.cut(points, 13, 300)
    inside = np.arange(300) < counts[:, None]
    assert sorted(windows[inside]) == list(range(2000))
    assert np.ptp(counts) <= 2
    assert all(len(set(window)) == 300 for window in windows)
    located = tree.locate(points)
    assert np.array_equal(located[windows[inside]], np.repeat(np.arange(13), counts))
    neighbours = np.argsort(cdist(points, points), axis=1)[:, :5]
    assert (neighbours[:, :, None] == windows[located][:, None]).any(axis=2).mean() > 0.99


def test_equal_points_are_cut_too():
    _, windows, counts = cells.cut(np.zeros((1000, 2), np.float32), 4, 400)
    assert counts.tolist() == [250] * 4
    assert all(len(set(window)) == 400 for window in windows)


def test_weights_are_inverse_to_the_variances_of_independent_errors(rng):
    errors = rng.normal(size=(50_000, 1, 4)) * [1, 2, 1e4, 0]
    errors[..., 3] = 3 * errors[..., 0]  # This member would help only with a negative weight.
    np.testing.assert_allclose(blend_weights(errors), [0.8, 0.2, 0, 0], atol=0.01)
    np.testing.assert_allclose(blend_weights(np.zeros((9, 1, 4))), 0.25)


@pytest.mark.parametrize("m", [0, 8, 9, 19, 24, 99])
@pytest.mark.parametrize("coverage", [0.5, 0.7, 0.9, 0.95])
def test_the_quantile_is_the_least_that_covers(m, coverage):
    """Each of m + 1 exchangeable scores is as likely to be the new one."""
    scores, scale = np.arange(m + 1.0), ErrorScale(np.zeros(1), np.ones(1))
    covered = sum(
        new <= Calibration(scale, scores[scores != new]).quantile(coverage) for new in scores
    )
    assert (covered - 1) / (m + 1) < coverage <= covered / (m + 1)


def test_the_calibration_rows_leave_most_rows_to_train_on():
    counts = [count_calibration_rows(n) for n in (1, 3, 36, 100, 1000, 10**7)]
    assert counts == [0, 0, 9, 19, 139, 999]
