"""Measures that have been proposed to predict generalization. For each, larger is said to be worse.

They take a network and its training rows, as `evaluate_measure` expects. None of them is a bound.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import norm

from ermlab.core.arrays import Floats
from ermlab.networks.network import ReluNetwork

__all__ = ["inverse_margin", "norm_product", "path_norm", "sharpness", "weight_norm"]


def weight_norm(net: ReluNetwork, X: Floats, y: Floats) -> float:
    """Return the Euclidean norm of all weights, which weight decay keeps small."""
    return float(norm(np.concatenate([weight.data for weight, _ in net.layers])))


def norm_product(net: ReluNetwork, X: Floats, y: Floats) -> float:
    """Return the product of the layers' Frobenius norms."""
    return float(np.prod([float(norm(weight.data)) for weight, _ in net.layers]))


def path_norm(net: ReluNetwork, X: Floats, y: Floats) -> float:
    """Return the root of the sum, over paths from an input or a bias, of their squared product."""
    sums = np.ones(net.n_features)
    for weight, bias in net.layers:
        sums = weight.astype(np.float64).power(2) @ sums + bias.astype(np.float64) ** 2
    return float(np.sqrt(sums.sum()))


def inverse_margin(net: ReluNetwork, X: Floats, y: Floats, change: float = 0.1) -> float:
    """Return 1 over the margin in input space, as a geometric mean over the training rows.

    A row's margin is the first of the steps 10⁻⁹, ..., 1 along one fixed direction that moves the
    output by more than `change`.
    """
    steps, direction = np.geomspace(1e-9, 1, 73), np.random.default_rng(0).choice([-1, 1], X.shape)
    before = net.predict(X)
    moved = np.array(
        [np.abs(net.predict(X + step * direction) - before) > change for step in steps]
    )
    moved[-1] = True
    return float(np.exp(-np.log(steps[moved.argmax(axis=0)]).mean()))


def sharpness(net: ReluNetwork, X: Floats, y: Floats, size: float = 1e-4) -> float:
    """Return the mean rise in training MSE when each parameter is scaled by 1 ± `size`."""
    rng = np.random.default_rng(0)

    def shaken(values: Floats) -> Floats:
        return (values * (1 + size * rng.choice([-1, 1], len(values)))).astype(values.dtype)

    def loss(other: ReluNetwork) -> float:
        return float(np.mean((other.predict(X) - y) ** 2))

    losses = []
    for _ in range(16):
        first, second, output = ((weight.copy(), shaken(bias)) for weight, bias in net.layers)
        for weight, _ in (first, second, output):
            weight.data = shaken(weight.data)
        losses.append(loss(replace(net, layers=(first, second, output))))
    return float(np.mean(losses)) - loss(net)
