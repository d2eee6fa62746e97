"""An average of randomly shifted histograms."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ermlab.core.arrays import Floats
from ermlab.core.domain import Domain
from ermlab.core.estimator import Regressor
from ermlab.core.sample import Sample
from ermlab.core.validation import (
    Seed,
    check_whole,
    draw_seed,
    is_auto,
    per_feature,
    require_finite,
)
from ermlab.histograms.cells import CellSums, StepFunction
from ermlab.histograms.ensemble_widths import choose_widths, draw_shifts, shifted_partition
from ermlab.histograms.width import check_width


class HistogramEnsembleRegressor(Regressor):
    """The average of histograms with random offsets, and one width per feature.

    Averaging smooths the steps of one histogram, and wide cells along unimportant features leave
    more rows in each cell. The result is still a sum of boxes, so `to_network` accepts it.

    Parameters
    ----------
    n_estimators : int
        The number of histograms.
    width : float, array of one per feature, or "auto"
        The sides of a cell, with `domain` mapped to [−1, 1]. Along a feature with a width w above
        2, only a fraction 2/w of the histograms have a split. "auto" picks the widths by the exact
        leave-one-out error of the average.
    domain, n_jobs
        As for `HistogramRegressor`.
    random_state : int or NumPy generator, optional
        Seeds the offsets.

    Attributes
    ----------
    width_ : array of one float per feature
    offset_ : array of shape (n_estimators, features)
    n_features_in_, feature_names_in_
        As for `HistogramRegressor`.
    """

    members_: list[StepFunction]

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        width: ArrayLike | str = "auto",
        domain: tuple[ArrayLike, ArrayLike] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.width = width
        self.domain = domain
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the widths, and average the labels in each cell of each histogram.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)
        """
        with self._all_or_nothing():
            self._fit(self._sample(X, y, None))
        return self

    def _fit(self, sample: Sample) -> None:
        n_members = check_whole(self.n_estimators, "n_estimators")
        require_finite(sample.X, "X")
        require_finite(sample.y, "y")
        rng = np.random.default_rng(draw_seed(self.random_state))
        domain = Domain.resolve(self.domain, sample, self.n_jobs)
        shifts = draw_shifts(n_members, self.n_features_in_, rng)
        if is_auto(self.width):
            widths = choose_widths(sample, domain, shifts, rng, self.n_jobs)
        else:
            widths = per_feature(self.width, "width", self.n_features_in_, 'Or pass "auto".')
            check_width(widths.min())
        partitions = [shifted_partition(domain, widths, shift) for shift in shifts]
        self.members_ = [CellSums.tally(sample, p, self.n_jobs).means(None) for p in partitions]

    @property
    def width_(self) -> Floats:
        """The sides of a cell, with the domain mapped to [−1, 1]."""
        return np.asarray(self.members_[0].partition.width)

    @property
    def offset_(self) -> Floats:
        """For each histogram, the position of one face along each feature."""
        return np.array([member.partition.offset for member in self.members_])

    def _scores(self, X: ArrayLike) -> Floats:
        inputs = self._inputs(X)
        scores = np.zeros((len(inputs), 1))
        for member in self.members_:
            scores += member(inputs, self.n_jobs) / len(self.members_)
        return scores
