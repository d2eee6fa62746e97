"""Least squares on random features: the simplest model that shows double descent."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.estimator import Regressor
from ermlab.core.validation import (
    Seed,
    check_choice,
    check_number,
    check_whole,
    draw_seed,
    refusing_overflow,
    require_finite,
)

_ACTIVATIONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "relu": lambda projections, offsets: np.maximum(projections + offsets, 0),
    "cosine": lambda projections, offsets: np.sqrt(2) * np.cos(projections + np.pi * offsets),
    "linear": lambda projections, offsets: projections,
}
_MAX_VALUES = 2**26  # In one matrix: 512 MiB, and a few times that while it is factored.
_BLOCK_VALUES = 2**18


class RandomFeaturesRegressor(Regressor):
    """Fit f(x) = Σ aⱼ φⱼ(x)/√p by least squares, on p features φⱼ that are drawn and not trained.

    Of all the coefficients that fit equally well, it takes those of least norm. So with enough
    features it interpolates. There is no intercept. Rahimi and Recht, Random features for
    large-scale kernel machines.

    Parameters
    ----------
    n_components : int
        p, the number of features. With the same seed, a larger p keeps the features of a smaller.
    activation : "relu", "cosine" or "linear"
        φ(x) is max(w·x + b, 0), √2 cos(w·x + πb) or w·x, with b uniform on [−1, 1].
    scale : float
        Each w has independent normal entries of variance `scale`²/d, for d inputs. As p grows,
        "cosine" tends to the Gaussian kernel with γ = `scale`²/(2d).
    regularization : float
        The penalty λ on ‖a‖², beside the mean squared error. Above 0 this is ridge regression.
    random_state : int or NumPy generator, optional
        Seeds the features.

    Attributes
    ----------
    weights_, offsets_ : array of shape (p, d), array of shape (p,)
        Each feature's w and b.
    coef_ : array of shape (p,)
        The coefficients a.
    n_features_in_, feature_names_in_
        The number of inputs and, for a data frame, their names.
    """

    def __init__(
        self,
        *,
        n_components: int = 100,
        activation: str = "relu",
        scale: float = 1.0,
        regularization: float = 0.0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.activation = activation
        self.scale = scale
        self.regularization = regularization
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # Near p = n, by design.
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Draw the features, fit their coefficients, and return the model.

        Parameters
        ----------
        X : array-like of shape (rows, inputs)
        y : array-like of shape (rows,)
        """
        p = check_whole(self.n_components, "n_components", most=_MAX_VALUES)
        scale = check_number(self.scale, "scale", 0, 1e100, ends="(]")
        penalty = check_number(self.regularization, "regularization", 0, 1e100)
        activation = check_choice(self.activation, "activation", tuple(_ACTIVATIONS))
        with self._all_or_nothing():
            sample = self._sample(X, y, None)
            require_finite(sample.X, "X")
            require_finite(sample.y, "y")
            n, d = sample.X.shape
            if p * max(n, d) > _MAX_VALUES:
                raise InputError(
                    f"n_components must be at most {_MAX_VALUES // max(n, d):,} for {n:,} rows of "
                    f"{d:,} inputs, to fit in memory; got {p:,}. Use fewer features or rows."
                )
            for_weights, for_offsets = np.random.default_rng(draw_seed(self.random_state)).spawn(2)
            self.weights_ = for_weights.normal(0, scale / np.sqrt(d), (p, d))
            self.offsets_ = for_offsets.uniform(-1, 1, p)
            self.activation_ = activation
            with refusing_overflow("The fit", "Rescale X and y."):
                self.coef_ = _least_squares(self._features(sample.X), sample.y, n * penalty)
        return self

    def _features(self, X: Floats) -> Floats:
        features = _ACTIVATIONS[self.activation_](X @ self.weights_.T, self.offsets_)
        return features / np.sqrt(len(self.weights_))

    def _scores(self, X: ArrayLike) -> Floats:
        inputs = self._inputs(X)
        require_finite(inputs, "X")
        blocks = np.array_split(inputs, 1 + len(inputs) * len(self.coef_) // _BLOCK_VALUES)
        with refusing_overflow("A prediction", "Rescale X."):
            return np.concatenate([self._features(block) @ self.coef_ for block in blocks])[:, None]


def _least_squares(features: Floats, y: Floats, ridge: float) -> Floats:
    """Return the a of least norm that minimizes ‖features·a − y‖² + ridge·‖a‖²."""
    if ridge == 0:
        return np.linalg.lstsq(features, y, rcond=None)[0]
    U, values, Vt = np.linalg.svd(features, full_matrices=False)
    return Vt.T @ (values / (values**2 + ridge) * (U.T @ y))
