import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise

GAMMA = 0.7


def quadratic(A, B):
    return (A @ B.T + 2) ** 2


# Each kernel's arguments, and the same kernel by other code.
KERNELS = {
    "gaussian": ("gaussian", lambda A, B: pairwise.rbf_kernel(A, B, gamma=GAMMA)),
    "laplace": ("laplace", lambda A, B: np.exp(-GAMMA * cdist(A, B))),
    "matern32": ("matern32", Matern(1 / GAMMA, nu=1.5)),
    "matern52": ("matern52", Matern(1 / GAMMA, nu=2.5)),
    "polynomial": ("polynomial", lambda A, B: pairwise.polynomial_kernel(A, B, gamma=GAMMA)),
    "linear": ("linear", pairwise.linear_kernel),
    "callable": (quadratic, quadratic),
}


@pytest.fixture(params=KERNELS)
def kernel(request):
    """The options of an estimator, and a function that gives its kernel matrix."""
    argument, reference = KERNELS[request.param]
    return {"kernel": argument, "gamma": GAMMA}, reference


@pytest.fixture
def draw():
    """Draws rows with a smooth signal and some noise."""

    def rows(n, d=3, noise=0.2, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1.5, 1.5, (n, d))
        return X, 3 + np.sin(2 * X[:, 0]) + X[:, -1] ** 2 / 2 + noise * rng.normal(size=n)

    return rows
