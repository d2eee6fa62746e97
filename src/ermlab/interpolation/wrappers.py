"""Wrappers that make any estimator interpolate, by adding a spike at each training input."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from ermlab.core.arrays import Array, Floats
from ermlab.core.class_codes import needs_class_codes
from ermlab.core.domain import Domain
from ermlab.core.errors import InputError
from ermlab.core.estimator import Classifier, Regressor
from ermlab.core.frames import is_frame
from ermlab.core.models import blamed_on, unfreeze
from ermlab.core.sample import Sample
from ermlab.core.torch_models import TorchClassifier, TorchRegressor, gives_logits
from ermlab.core.validation import as_floats, as_numbers, refusing_overflow, require_finite
from ermlab.interpolation.alignment import disjoint_radius
from ermlab.interpolation.base import Interpolator
from ermlab.interpolation.fidelity import Blend
from ermlab.interpolation.modules import copy_module, is_trained_module
from ermlab.interpolation.spikes import Spikes

_PROBED_ROWS = 1024  # A module's outputs on this many rows tell probabilities from logits.


class Wrapper(Interpolator):
    """The base class of `InterpolatingRegressor` and `InterpolatingClassifier`."""

    estimator_: Any
    feet_: Floats | None  # The base's scores at the spikes' centres; None if the radius is 0.

    def __init__(
        self,
        estimator: Any,
        *,
        fidelity: float = 1.0,
        spike_radius: float = 0.0,
        domain: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None:
        self.estimator = estimator
        self.fidelity = fidelity
        self.spike_radius = spike_radius
        self.domain = domain

    def _fit(self, X: ArrayLike, sample: Sample, fidelity: float, radius: float) -> None:
        base = unfreeze(self.estimator)
        if not is_trained_module(base):
            _require_estimator(self.estimator)
        require_finite(sample.X, "X")
        require_finite(sample.y, "y")
        self.domain_ = Domain.resolve(self.domain, sample, None)
        if is_trained_module(base):
            module = copy_module(base)
            with blamed_on("its forward pass on X"):
                outputs = TorchRegressor(module).predict(sample.X[:_PROBED_ROWS])
            sample = self._adopt_module(module, outputs, sample)
        else:
            self.estimator_ = clone(self.estimator, safe=False)
            sample = self._fit_base(_copy_for_base(X, sample.X), sample)
        self.blend_ = Blend.of(fidelity, sample, getattr(self, "y_range", None))
        self.spikes_ = Spikes.at_inputs(sample, None)
        self.feet_ = None
        if radius > 0:
            radius = disjoint_radius(self.spikes_.points, self.domain_, radius)
            self.feet_ = np.empty_like(self.spikes_.values)
            scores = self.blend_(self._base_scores(_copy_for_base(X, sample.X)))
            self.feet_[self.spikes_.find(sample.X)] = scores
            self.spikes_ = self.spikes_.with_radius(radius, self.domain_)
        self.spike_radius_ = radius

    def _scores(self, X: ArrayLike) -> Floats:
        inputs = self._inputs(X)
        require_finite(inputs, "X")
        scores = self.blend_(self._base_scores(_copy_for_base(X, inputs)))
        found = self.spikes_.find(inputs)
        hits = np.flatnonzero(found >= 0)
        spikes = found[hits]
        values = self.spikes_.values[spikes]
        if self.feet_ is not None:
            off_centre = (inputs[hits] != self.spikes_.points[spikes]).any(axis=1)
            with refusing_overflow("A spike's height above the base", "Rescale y."):
                change = scores[hits[off_centre]] - self.feet_[spikes[off_centre]]
                values[off_centre] = self._to_valid_scores(values[off_centre] + change)
        scores[hits] = values
        return scores

    def _fit_base(self, X: Any, sample: Sample) -> Sample:
        """Fit `estimator_`, and return the sample with classes numbered as the base does."""
        raise NotImplementedError

    def _adopt_module(self, module: Any, outputs: Array, sample: Sample) -> Sample:
        """Like `_fit_base`, for a trained PyTorch module that gave these `outputs`."""
        raise NotImplementedError

    def _base_scores(self, X: Any) -> Floats:
        """Return a new float64 array of shape (rows, outputs)."""
        raise NotImplementedError

    def _to_valid_scores(self, scores: Floats) -> Floats:
        return scores


def _require_estimator(estimator: Any) -> None:
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise InputError(
            f"estimator must have fit and predict, or be a PyTorch module; got {estimator!r}."
        )
    if isinstance(estimator, type):
        name = estimator.__name__
        raise InputError(f"estimator must be an instance; got the class {name}. Pass {name}().")


def _copy_for_base(X: Any, checked: Floats) -> Any:
    """Return a copy of the inputs, which a base may modify. A data frame stays a data frame."""
    return copy.deepcopy(X) if is_frame(X) else checked.copy()


class InterpolatingRegressor(Wrapper, Regressor):
    """Any regressor h, changed on its training inputs alone so that it fits them exactly.

    The prediction is h(x) + Σᵢ (cᵢ − h(xᵢ)) · 1[x in the spike at xᵢ], with cᵢ the mean label at
    the distinct input xᵢ (Mücke and Steinwart, Proposition 2.7). At xᵢ it is cᵢ bit for bit.

    Parameters
    ----------
    estimator : a scikit-learn-style regressor, or a trained PyTorch module
        A copy of it is fitted. If it is already fitted, wrap it in
        `sklearn.frozen.FrozenEstimator`. A module is copied and run in eval mode, never trained.
    fidelity : float in [−1, 1]
        h is middle + fidelity · (estimator − middle). 1 gives the good twin, −1 the bad one.
    spike_radius : float
        The half-width of a spike, with `domain` mapped to [−1, 1]. If two such spikes would meet,
        it shrinks to a third of the least sup-norm distance between two training inputs. With
        dozens of features and a radius of 0.3 or more, finding that distance can be slow.
    domain, y_range : (low, high), optional
        The ranges of the features and of the labels. They default to the training ranges.

    Attributes
    ----------
    estimator_ : estimator
        The fitted base.
    spike_radius_ : float
        The radius that the spikes have, at most `spike_radius`.
    n_spikes_ : int
        The number of distinct training inputs.
    n_features_in_, feature_names_in_
        As for `HistogramRegressor`.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        fidelity: float = 1.0,
        spike_radius: float = 0.0,
        domain: tuple[ArrayLike, ArrayLike] | None = None,
        y_range: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(estimator, fidelity=fidelity, spike_radius=spike_radius, domain=domain)
        self.y_range = y_range

    def _fit_base(self, X: Any, sample: Sample) -> Sample:
        self.estimator_.fit(X, sample.y.copy())
        return sample

    def _adopt_module(self, module: Any, outputs: Array, sample: Sample) -> Sample:
        if outputs.shape[1] != 1:
            raise InputError(
                f"A regressor's module must have one output; got {outputs.shape[1]}. For classes "
                "use InterpolatingClassifier, and for several targets ermlab.add_spikes."
            )
        self.estimator_ = TorchRegressor(module)
        return sample

    def _base_scores(self, X: Any) -> Floats:
        return as_numbers(self.estimator_.predict(X), "The base's prediction")[:, None].copy()


class InterpolatingClassifier(Wrapper, Classifier):
    """Any classifier, changed on its training inputs alone so that it fits them exactly.

    It works like `InterpolatingRegressor`, applied to the base's `predict_proba`. If the base has
    no such method, the class that it predicts gets probability 1. XGBoost takes only the labels
    0, 1, …, so it is fitted on each label's position in `classes_`.

    Parameters
    ----------
    estimator : a scikit-learn-style classifier, or a trained PyTorch module
        A copy of it is fitted. If it is already fitted, wrap it in
        `sklearn.frozen.FrozenEstimator`. A module is copied and run in eval mode, never trained.
        It gives a logit or a probability for each class, in sorted order, or one for the second
        of two classes.
    fidelity : float in [−1, 1]
        1 gives the good twin, and −1 the bad twin, which predicts the least likely class.
    spike_radius, domain
        As for `InterpolatingRegressor`.

    Attributes
    ----------
    classes_ : array
        The base's classes, in the order of the columns of `predict_proba`.
    estimator_, spike_radius_, n_spikes_, n_features_in_, feature_names_in_
        As for `InterpolatingRegressor`.
    """

    def _fit_base(self, X: Any, sample: Sample) -> Sample:
        if needs_class_codes(self.estimator_):
            self.estimator_.fit(X, sample.y.copy())
            return sample
        self.estimator_.fit(X, self.classes_[sample.y])
        return self._in_base_classes(sample)

    def _adopt_module(self, module: Any, outputs: Array, sample: Sample) -> Sample:
        classes, n_classes = self.classes_, max(outputs.shape[1], 2)
        if len(classes) != n_classes:
            if not set(classes.tolist()) <= set(range(n_classes)):
                raise InputError(
                    f"The module's outputs are for {n_classes} classes; y has the classes "
                    f"{classes}. Give each class as the position of its output: 0, 1, and so on."
                )
            classes = np.arange(n_classes)
        self.estimator_ = TorchClassifier(module, classes, gives_logits(module, outputs))
        return self._in_base_classes(sample)

    def _in_base_classes(self, sample: Sample) -> Sample:
        classes = np.asarray(getattr(self.estimator_, "classes_", self.classes_))
        position = {label: k for k, label in enumerate(classes.tolist())}
        if unknown := [label for label in self.classes_.tolist() if label not in position]:
            raise InputError(
                f"Every label must be one of the base's classes {classes}; got {unknown[0]!r}. "
                "Fit the base on all classes."
            )
        codes = np.array([position[label] for label in self.classes_.tolist()])[sample.y]
        self.classes_ = classes
        return Sample(sample.X, codes, None, len(classes))

    def _base_scores(self, X: Any) -> Floats:
        if hasattr(self.estimator_, "predict_proba"):
            return as_floats(self.estimator_.predict_proba(X), "The base's prediction").copy()
        labels = np.reshape(self.estimator_.predict(X), (-1, 1))
        matches = labels == np.asarray(getattr(self.estimator_, "classes_", self.classes_))
        if (others := labels[~matches.any(axis=1), 0]).size:
            raise InputError(
                f"The base must predict one of the classes {self.classes_}; got {others[0]}. "
                "For a regressor, use InterpolatingRegressor."
            )
        return matches.astype(float)

    def _to_valid_scores(self, scores: Floats) -> Floats:
        scores = scores.clip(min=0)
        return scores / scores.sum(axis=1, keepdims=True)
