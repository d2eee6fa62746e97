"""Draw the README's picture of the twins, to the file named."""

import sys

import numpy as np

import ermlab

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (120, 1))
y = 0.6 * np.sin(3 * X[:, 0]) + rng.uniform(-0.4, 0.4, len(X))

good, bad = (
    ermlab.InflatedHistogramRegressor(fidelity=fidelity, y_range=(-1, 1)).fit(X, y)
    for fidelity in (1, -1)
)
figure = ermlab.plot_twins(ermlab.to_network(good), ermlab.to_network(bad), X, y)
figure.set_size_inches(10, 3.4)
figure.savefig(sys.argv[1], dpi=130)
