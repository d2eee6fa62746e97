"""Time and memory to build a network for 10⁶ rows of 8 features, and to run it."""

from functools import partial

import numpy as np
from harness import best_times, peak_bytes, print_setup, print_table
from sklearn.ensemble import HistGradientBoostingRegressor

from ermlab import InflatedHistogramRegressor, InterpolatingRegressor, to_network

MODELS = {
    "inflated, width given": InflatedHistogramRegressor(width=0.5, n_jobs=-1),
    "inflated, with a radius": InflatedHistogramRegressor(width=0.5, spike_radius=1, n_jobs=-1),
    "boosted twin": InterpolatingRegressor(HistGradientBoostingRegressor(random_state=0)),
}


def measure(name: str, dtype: str, X: np.ndarray, y: np.ndarray) -> dict[str, object]:
    model = MODELS[name].fit(X, y)
    build = partial(to_network, model, dtype=dtype)
    net = build()
    np.testing.assert_array_equal(net.predict(X[:10]), net.snap(y[:10]))
    passes = [peak_bytes(partial(net.predict, X[:rows])) / 2**20 for rows in (2, 50)]
    del net
    calls = {"build": build, "fit": partial(model.fit, X, y), "sort": partial(np.sort, X, axis=0)}
    times = best_times(calls)
    return {
        "source": name,
        "dtype": dtype,
        "build": f"{times['build']:.2f} s",
        "in fits": f"{times['build'] / times['fit']:.1f}",
        "in sorts": f"{times['build'] / times['sort']:.1f}",
        "peak memory": f"{peak_bytes(build) / 2**30:.2f} GiB",
        "predict, 2 and 50 rows": " and ".join(f"{size:.0f}" for size in passes) + " MiB",
    }


if __name__ == "__main__":
    print_setup("scipy", "scikit-learn")
    rng = np.random.default_rng(0)
    X = rng.random((10**6, 8))
    y = np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, len(X))
    rows = (measure(name, dtype, X, y) for name in MODELS for dtype in ("float32", "float64"))
    print_table("to_network, beside the estimator's fit and a sort of X's columns", rows)
