"""Time and memory to build a network, and the speed of its predictions.

A network's `predict` has one thread, and the models beside it have all cores. It is compared per
row with `forward`, which gets 200 of the rows. Its first call includes building the search trees.
"""

import argparse
import time
from functools import partial

import numpy as np
from harness import best_times, peak_bytes, print_setup, print_table
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPRegressor

from ermlab import InflatedHistogramRegressor, InterpolatingRegressor, to_network

DTYPES = ("float32", "float64")
MODELS = {
    "inflated, width given": InflatedHistogramRegressor(width=0.5, n_jobs=-1),
    "inflated, with a radius": InflatedHistogramRegressor(width=0.5, spike_radius=1, n_jobs=-1),
    "boosted twin": InterpolatingRegressor(HistGradientBoostingRegressor(random_state=0)),
}


def measure(name: str, dtype: str, X: np.ndarray, y: np.ndarray) -> dict[str, object]:
    model = MODELS[name].fit(X, y)
    build = partial(to_network, model, dtype=dtype)
    net = build()
    np.testing.assert_array_equal(net.forward(X[:10]), net.snap(y[:10]))
    passes = [peak_bytes(partial(net.forward, X[:rows])) / 2**20 for rows in (2, 50)]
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
        "forward, 2 and 50 rows": " and ".join(f"{size:.0f}" for size in passes) + " MiB",
    }


def measure_predict(dtype: str) -> dict[str, object]:
    """Return a row on a boosted twin of 10⁵ training rows. `forward` gets fewer of the new rows."""
    X, y = make_rows(10**5 + 20_000)
    X, y, new = X[: 10**5].astype(dtype), y[: 10**5], X[10**5 :].astype(dtype)
    twin = MODELS["boosted twin"].fit(X, y)
    net, few = to_network(twin, dtype=dtype), new[:200]
    for rows in (few, X[:200]):
        assert net.predict(rows).tobytes() == net.forward(rows).tobytes()
    net = to_network(twin, dtype=dtype)  # The loops are compiled now, and this one has no index.
    start = time.perf_counter()
    net.predict(new)
    first = time.perf_counter() - start
    calls = {
        "predict": partial(net.predict, new),
        "forward": partial(net.forward, few),
        "base": partial(twin.estimator_.predict, new),
    }
    times = best_times(calls)
    return {
        "dtype": dtype,
        "predict": f"{times['predict']:.3f} s",
        "first call": f"{first:.2f} s",
        "forward / predict": f"{times['forward'] * len(new) / len(few) / times['predict']:.0f}×",
        "predict / base": f"{times['predict'] / times['base']:.2f}×",
    }


def measure_mlp(dtype: str) -> dict[str, object]:
    """Return a row on the bad twin of an MLP, with 10⁵ spikes and as many new rows."""
    X, y = make_rows(2 * 10**5)
    X, y, new = X[: 10**5].astype(dtype), y[: 10**5], X[10**5 :].astype(dtype)
    mlp = MLPRegressor(hidden_layer_sizes=(100, 100), random_state=0).fit(X[:5000], y[:5000])
    twin = InterpolatingRegressor(FrozenEstimator(mlp), fidelity=-1).fit(X, y)
    build = partial(to_network, twin, dtype=dtype)
    net = build()
    errors = np.abs(net.predict(new) - twin.predict(new))
    assert (errors <= net.tolerance_at(new)).all()
    times = best_times(
        {"build": build, "net": partial(net.predict, new), "twin": partial(twin.predict, new)}
    )
    return {
        "dtype": dtype,
        "build": f"{times['build']:.2f} s",
        "predict": f"{times['net']:.2f} s",
        "predict / the twin's": f"{times['net'] / times['twin']:.1f}×",
        "tolerance": f"{net.tolerance:.1e}",
        "largest error": f"{errors.max():.1e}",
    }


def make_rows(n: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.random((n, 8))
    return X, np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, n)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["build", "predict"])
    only = parser.parse_args().only
    print_setup("scipy", "scikit-learn")
    if only != "predict":
        X, y = make_rows(10**6)
        rows = (measure(name, dtype, X, y) for name in MODELS for dtype in DTYPES)
        print_table("to_network, beside the estimator's fit and a sort of X's columns", rows)
    if only != "build":
        print_table("A boosted twin's network on 20,000 new rows", map(measure_predict, DTYPES))
        print_table("An MLP's twin on 100,000 new rows", map(measure_mlp, DTYPES))
