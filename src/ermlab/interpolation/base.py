"""The base class of the interpolating estimators."""

from typing import Self

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ermlab.core.errors import InputError
from ermlab.core.estimator import Estimator
from ermlab.core.sample import Sample
from ermlab.core.validation import check_number
from ermlab.histograms.estimators import OnCells
from ermlab.interpolation.spikes import Spikes


class Interpolator(Estimator):
    """A base function, scaled by `fidelity`, with a spike on each distinct training input."""

    fidelity: float
    spike_radius: float
    spikes_: Spikes
    spike_radius_: float

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the base, and put a spike on each distinct row of `X`.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)
        """
        advice = "Pass 1 for the good twin, or -1 for the bad one."
        fidelity = check_number(self.fidelity, "fidelity", -1, 1, advice=advice)
        radius = check_number(self.spike_radius, "spike_radius", 0)
        if len(shape := getattr(X, "shape", ())) > 2:
            raise InputError(
                f"X must have the shape (rows, features); got {tuple(shape)}. Flatten each row or, "
                "for a PyTorch module on images, use ermlab.add_spikes."
            )
        with self._all_or_nothing():
            sample = self._sample(X, y, None)
            self._fit(X, sample, fidelity, radius)
        if isinstance(self, OnCells):
            self._warn_if_uninformative(sample)
        return self

    @property
    def n_spikes_(self) -> int:
        """The number of distinct training inputs."""
        return len(self.spikes_)

    def _fit(self, X: ArrayLike, sample: Sample, fidelity: float, radius: float) -> None:
        """Fit on `sample`, which is the checked form of the caller's `X`."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        (tags.regressor_tags or tags.classifier_tags).poor_score = self.fidelity != 1
        return tags
