"""How much more time ten times the rows take."""

from collections.abc import Callable
from functools import partial

import numpy as np
from harness import best_times, print_setup, print_table

from ermlab import HistogramRegressor, InflatedHistogramRegressor, to_network

GRIDS = [(2, 56), (4, 18), (8, 4)]


def tasks(n: int, d: int, k: int) -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    X, y = rng.random((n, d)), rng.random(n)
    options = {"width": 2 / k, "domain": (0, 1), "n_jobs": -1}
    histogram = HistogramRegressor(**options).fit(X, y)
    twin = InflatedHistogramRegressor(**options).fit(X[: n // 10], y[: n // 10])
    net = to_network(twin)
    np.testing.assert_array_equal(net.predict(X[:5]), net.snap(y[:5]))
    return {
        "histogram fit": partial(histogram.fit, X, y),
        "histogram predict": partial(histogram.predict, X),
        "inflated fit": partial(InflatedHistogramRegressor(**options).fit, X, y),
        "with a radius": partial(InflatedHistogramRegressor(**options, spike_radius=1).fit, X, y),
        "to_network": partial(to_network, twin),
    }


def growth(d: int, k: int) -> dict[str, object]:
    small, large = tasks(10**6, d, k), tasks(10**7, d, k)
    row: dict[str, object] = {"d": d, "k": k}
    for name in small:
        times = best_times({"small": small[name], "large": large[name]}, budget=8)
        row[name] = f"{times['large'] / times['small']:.1f}×"
    return row


if __name__ == "__main__":
    print_setup()
    title = "Time for 10⁷ rows over time for 10⁶ (for to_network, 10⁶ over 10⁵)"
    print_table(title, (growth(d, k) for d, k in GRIDS))
