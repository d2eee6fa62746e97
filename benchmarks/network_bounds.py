"""Certificates for MLPs on 1,400 of scikit-learn's digits, tested on the other 397.

The holdout fits one network on 700 of the 1,400 rows, and certifies it on the rest. The default
rate was chosen on other data. A test error has a standard error of about 0.01, so on one split it
can exceed the bound.
"""

import numpy as np
from harness import print_setup, print_table
from sklearn.datasets import load_digits
from torch import nn

import ermlab

N_TRAINING = 1400
SPLITS = {(64,): 10, (256, 256): 2}  # For each list of hidden widths.


def mlp(hidden: tuple[int, ...]) -> nn.Module:
    return nn.Sequential(
        *(layer for width in hidden for layer in (nn.LazyLinear(width), nn.ReLU())),
        nn.LazyLinear(10),
    )


def measure(hidden: tuple[int, ...], seed: int) -> dict[str, float]:
    """Return the figures of one split. The holdout fits on half of the same 1,400 rows."""
    X, y = load_digits(return_X_y=True)
    X = X / 16  # The largest value of a pixel.
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [N_TRAINING])
    model = ermlab.TorchNetClassifier(mlp, module_params={"hidden": hidden}, random_state=seed)
    network, certificate = ermlab.certify_training(model, X[train], y[train], method="pac_bayes")
    fitted, held_out = np.split(train, 2)
    model.fit(X[fitted], y[fitted])
    return {
        "pac_bayes": certificate.upper,
        "its test error": np.mean([network.predict(X[test]) != y[test] for _ in range(5)]),
        "KL": network.divergence,
        "holdout": ermlab.certify(model, X[held_out], y[held_out], loss="zero_one").upper,
        "holdout's test error": 1 - model.score(X[test], y[test]),
    }


def summarize(hidden: tuple[int, ...], n_splits: int) -> dict[str, object]:
    splits = [measure(hidden, seed) for seed in range(n_splits)]
    columns = {name: [split[name] for split in splits] for name in splits[0]}
    cells = {name: f"{np.median(v):.3f} ({max(v):.3f})" for name, v in columns.items()}
    return {"hidden units": ", ".join(map(str, hidden)), "splits": n_splits, **cells}


if __name__ == "__main__":
    print_setup("torch")
    print_table(
        "Error rates and their bounds at δ = 0.05: the median (and worst) of the splits",
        (summarize(hidden, n_splits) for hidden, n_splits in SPLITS.items()),
    )
