"""The weights of other libraries' multilayer perceptrons, in the form that the measures read."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline

from ermlab.core import text
from ermlab.core.arrays import Floats, as_array
from ermlab.core.errors import InputError
from ermlab.core.libraries import is_instance
from ermlab.core.models import unfreeze
from ermlab.core.torch_models import layers_of
from ermlab.core.validation import as_floats
from ermlab.networks.layers import Layer


@dataclass(frozen=True, eq=False)
class PlainLayers:
    """Any number of affine `layers` in float64, with ReLUs between them.

    Their inputs are what the fitted `preprocessing` of a pipeline gives. If `is_poisson`, the
    prediction is the exponential of the last layer.
    """

    layers: tuple[Layer, ...]
    is_classifier: bool = False
    is_poisson: bool = False
    preprocessing: tuple[Any, ...] = ()

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """Read a fitted MLP, a pipeline that ends in one, or a `Sequential`. Else return None."""
        model = unfreeze(model)
        if isinstance(model, Pipeline):
            found = cls.of(model[-1])
            if found is None or len(model) == 1:
                return found
            return replace(found, preprocessing=(model[:-1], *found.preprocessing))
        if isinstance(model, MLPRegressor | MLPClassifier):
            return cls._of_estimator(model)
        return cls._of_module(model) if is_instance(model, "torch", "Module") else None

    @classmethod
    def _of_estimator(cls, mlp: Any) -> Self:
        if not hasattr(mlp, "coefs_") or mlp.activation != "relu":
            raise InputError(
                f'This measure needs a fitted MLP with activation="relu"; got {mlp!r}. Fit one, or '
                "write a measure that takes it."
            )
        layers = tuple(_layer(w.T, b) for w, b in zip(mlp.coefs_, mlp.intercepts_, strict=True))
        return cls(layers, isinstance(mlp, MLPClassifier), mlp.out_activation_ == "exp")

    @classmethod
    def _of_module(cls, module: Any) -> Self:
        from torch import nn

        parts = layers_of(module)
        has_link = bool(parts) and type(parts[-1]) in (nn.Softmax, nn.LogSoftmax, nn.Sigmoid)
        if has_link:
            parts.pop()
        kinds = [nn.Linear, nn.ReLU] * (len(parts) // 2) + [nn.Linear]
        if [type(part).forward for part in parts] != [kind.forward for kind in kinds]:
            raise InputError(
                "This measure needs a Sequential of Linear layers with a ReLU between each two; "
                f"got {text.listed([type(part).__name__ for part in parts]) or 'no layer'}. Write "
                "a measure that takes it."
            )
        return cls(tuple(_layer(part.weight, part.bias) for part in parts[::2]), has_link)

    @property
    def n_features(self) -> int:
        return self.layers[0][0].shape[1]

    def inputs(self, X: Any) -> Any:
        """Return the rows `X` as the first layer gets them."""
        for step in self.preprocessing:
            X = step.transform(X)
        return X.toarray() if issparse(X) else X

    def predict(self, X: ArrayLike) -> Floats:
        """Return a number for each row of `inputs` or, for a classifier, a row of them."""
        values = as_floats(X, "X")
        if values.ndim != 2 or values.shape[1] != self.n_features:
            raise InputError(f"X must have shape (rows, {self.n_features}); got {values.shape}.")
        for depth, (weight, bias) in enumerate(self.layers):
            values = (weight @ (np.maximum(values, 0) if depth else values).T).T + bias
        if self.is_poisson:
            values = np.exp(values)
        return values[:, 0] if values.shape[1] == 1 and not self.is_classifier else values


def _layer(weight: Any, bias: Any) -> Layer:
    weights = as_array(weight, "weight").astype(float)
    biases = np.zeros(len(weights)) if bias is None else as_array(bias, "bias").astype(float)
    return csr_array(weights), biases
