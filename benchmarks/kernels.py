"""Kernel machines beside himalaya and scikit-learn, on the same BLAS threads.

The inputs are standard normal, with a smooth signal and noise, and errors are on 20,000 more rows.
himalaya and GridSearchCV use five folds, get the kernel matrix for free, and are timed once. A
narrower Gaussian kernel needs a higher rank, and in the end takes as long as the Laplace kernel.
Memory is the peak of the fit's allocations.
"""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from harness import best_times, peak_bytes, print_setup, print_table
from himalaya.kernel_ridge import KernelRidgeCV
from scipy.spatial.distance import cdist
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from ermlab import TikhonovRegressor

N_TEST = 20_000
ALPHAS = np.logspace(-4, 2, 20)
MIB = 2**20


def draw(n: int, d: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.sin(X).sum(axis=1) + np.cos(X[:, 0] * X[:, 1]) + 0.3 * rng.normal(size=n)


def once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def choosing(kernel: str, gamma: float, n: int = 4000) -> dict[str, object]:
    (X, y), (X_test, y_test) = draw(n, 4, 0), draw(N_TEST, 4, 1)
    ours = TikhonovRegressor(regularization=ALPHAS / n, kernel=kernel, gamma=gamma, random_state=0)
    ours.set_params(fit_intercept=False)  # As the peers.
    seconds = best_times({"ours": lambda: ours.fit(X, y)})["ours"]
    error = np.mean((ours.predict(X_test) - y_test) ** 2)
    row = {"kernel": f"{kernel}, γ = {gamma}", "rank": ours.rank_, "ours": f"{seconds:.2f} s"}

    # The peers get the kernel matrix for free: neither has the Euclidean Laplace kernel.
    metric = "sqeuclidean" if kernel == "gaussian" else "euclidean"
    K, K_test = (np.exp(-gamma * cdist(A, X, metric)) for A in (X, X_test))
    peers = {
        "himalaya": KernelRidgeCV(alphas=ALPHAS, kernel="precomputed"),
        "GridSearchCV": GridSearchCV(KernelRidge(kernel="precomputed"), {"alpha": ALPHAS}),
    }
    for name, peer in peers.items():
        theirs = once(lambda peer=peer: peer.fit(K.copy(), y))
        change = error / np.mean((peer.predict(K_test) - y_test) ** 2) - 1
        row[name] = f"{theirs:.0f} s, {theirs / seconds:.1f}×"
        row[f"our MSE against {name}"] = f"{change:+.2%}"
    return row


def many_rows(choose: bool, n: int = 200_000, rank: int = 1000) -> dict[str, object]:
    (X, y), (X_test, y_test) = draw(n, 8, 0), draw(N_TEST, 8, 1)
    penalty = "auto" if choose else 0.1 / n
    models = {
        "ours": TikhonovRegressor(regularization=penalty, gamma=0.1, rank=rank, random_state=0),
        "peer": make_pipeline(Nystroem(gamma=0.1, n_components=rank, random_state=0), Ridge(0.1)),
    }
    fits = {name: lambda model=model: model.fit(X, y) for name, model in models.items()}
    seconds, peaks = best_times(fits), {name: peak_bytes(fit) for name, fit in fits.items()}
    ours, peer = (np.mean((model.predict(X_test) - y_test) ** 2) for model in models.values())
    return {
        "our penalty": "chosen" if choose else "given",
        "ours": f"{seconds['ours']:.1f} s, {peaks['ours'] / MIB:,.0f} MiB",
        "Nystroem and Ridge": f"{seconds['peer']:.1f} s, {peaks['peer'] / MIB:,.0f} MiB",
        "speed": f"{seconds['peer'] / seconds['ours']:.1f}×",
        "share of memory": f"{peaks['ours'] / peaks['peer']:.2f}",
        "our MSE against theirs": f"{ours / peer - 1:+.1%}",
    }


def a_million_rows() -> dict[str, object]:
    (X, y), (X_test, y_test) = draw(10**6, 8, 0), draw(N_TEST, 8, 1)
    model = TikhonovRegressor(rank=2000, random_state=0)
    seconds = once(lambda: model.fit(X, y))
    return {
        "kernel": model.kernel_,
        "rank": model.rank_,
        "fit": f"{seconds:.0f} s",
        "test MSE (the noise is 0.09)": f"{np.mean((model.predict(X_test) - y_test) ** 2):.4f}",
        "peak of the process": f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10:,} MiB",
    }


if __name__ == "__main__":
    print_setup("scipy", "scikit-learn", "himalaya")
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        print_table("10⁶ rows, 8 features, all else tuned", [fresh.submit(a_million_rows).result()])
    print_table("200,000 rows, 8 features, rank 1,000", map(many_rows, (False, True)))
    cases = ("gaussian", 0.25), ("gaussian", 0.5), ("laplace", 0.25)
    print_table("20 penalties, 4,000 rows, 4 features", (choosing(*case) for case in cases))
