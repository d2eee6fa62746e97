"""Inflated histograms: a histogram with a spike on every training input."""

from dataclasses import replace
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ermlab.core.arrays import Floats
from ermlab.core.checks import check_number, check_y_range, require_finite, require_within
from ermlab.core.domain import Domain
from ermlab.core.estimator import Classifier, Estimator, Regressor
from ermlab.core.sample import Sample
from ermlab.histograms.cells import CellSums
from ermlab.histograms.partition import Partition
from ermlab.histograms.width import resolve_width
from ermlab.interpolation.alignment import align, disjoint_radius, sorted_levels
from ermlab.interpolation.fidelity import blend_probabilities, blend_values, check_fidelity
from ermlab.interpolation.spikes import Spikes


class InflatedHistogram(Estimator):
    """What `InflatedHistogramRegressor` and `InflatedHistogramClassifier` share."""

    def __init__(
        self,
        *,
        width: float | str = "auto",
        smoothness: float | None = None,
        domain: tuple[ArrayLike, ArrayLike] | None = None,
        fidelity: float = 1.0,
        spike_radius: float = 0.0,
        empty: Any = "mean",
        n_jobs: int | None = None,
    ) -> None:
        self.width = width
        self.smoothness = smoothness
        self.domain = domain
        self.fidelity = fidelity
        self.spike_radius = spike_radius
        self.empty = empty
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the histogram, and put a spike on each distinct row of `X`."""
        with self._all_or_nothing():
            self._fit(self._sample(X, y, None))
        return self

    def _fit(self, sample: Sample) -> None:
        fidelity = check_fidelity(self.fidelity)
        radius = check_number(self.spike_radius, "spike_radius", 0)
        empty = self._fixed_scores(self.empty, "empty")
        domain = Domain.resolve(self.domain, sample, self.n_jobs)
        width = resolve_width(
            self.width,
            self.smoothness,
            sample,
            domain,
            offset=None,
            empty=empty,
            n_jobs=self.n_jobs,
        )
        spikes = Spikes.at_inputs(sample, self.n_jobs)
        partition = Partition(domain, width)
        if radius > 0:
            require_finite(sample.X, "X")
            levels = sorted_levels(spikes.points, self.n_jobs)
            partition, room = align(levels, len(spikes), domain, width, self.n_jobs)
            radius = min(radius, room, disjoint_radius(levels, domain))
            spikes = replace(spikes, radii=radius * domain.half_range, levels=levels)
        steps = CellSums.tally(sample, partition, self.n_jobs).means(empty)

        self.steps_ = replace(steps, values=self._blend(steps.values, fidelity, sample))
        self.spikes_ = spikes
        self.width_ = width
        self.offset_ = partition.offset
        self.spike_radius_ = radius
        self.n_occupied_cells_ = len(steps.index)
        self.n_spikes_ = len(spikes)

    def _blend(self, values: Floats, fidelity: float, sample: Sample) -> Floats:
        raise NotImplementedError

    def _evaluate(self, X: Floats) -> Floats:
        scores = self.steps_(X, self.n_jobs)
        self.spikes_.overwrite(scores, X, self.n_jobs)
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        (tags.regressor_tags or tags.classifier_tags).poor_score = self.fidelity != 1
        return tags


class InflatedHistogramRegressor(InflatedHistogram, Regressor):
    """A histogram with a spike on every training input, so that it fits them all exactly.

    At a training input it returns the label bit for bit, or the mean where samples contradict
    each other. `fidelity` decides how it generalizes (Mücke and Steinwart, Examples 2.8, 2.9).

    Parameters
    ----------
    width, smoothness, domain, empty, n_jobs
        As for `HistogramRegressor`.
    y_range : (low, high), optional
        The range of the labels, about whose middle `fidelity` acts. Defaults to the training
        range. Labels outside it are refused.
    fidelity : float in [−1, 1]
        Between the spikes, the prediction is middle + fidelity · (histogram − middle).
        1 gives the good twin, which learns, and −1 the bad twin, which learns the mirror image.
    spike_radius : float
        The largest half-side of a spike, in the units of `width`. At 0 a spike is one point.
        A positive radius shifts the cells, and shrinks until the spikes are disjoint and each
        lies inside one cell (Theorem 2.5).

    Attributes
    ----------
    width_, offset_, n_occupied_cells_
        As for `HistogramRegressor`.
    spike_radius_ : float
    n_spikes_ : int
        The number of distinct training inputs.
    """

    def __init__(
        self,
        *,
        width: float | str = "auto",
        smoothness: float | None = None,
        domain: tuple[ArrayLike, ArrayLike] | None = None,
        y_range: tuple[float, float] | None = None,
        fidelity: float = 1.0,
        spike_radius: float = 0.0,
        empty: float | str = "mean",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            width=width,
            smoothness=smoothness,
            domain=domain,
            fidelity=fidelity,
            spike_radius=spike_radius,
            empty=empty,
            n_jobs=n_jobs,
        )
        self.y_range = y_range

    def _blend(self, values: Floats, fidelity: float, sample: Sample) -> Floats:
        if self.y_range is None:
            y_range = float(sample.y.min()), float(sample.y.max())
        else:
            y_range = check_y_range(self.y_range)
            require_within(sample.y, y_range)
        return blend_values(values, fidelity, y_range)


class InflatedHistogramClassifier(InflatedHistogram, Classifier):
    """A histogram of class frequencies with a spike on every training input.

    At a training input it returns the class frequencies of the samples there, and so predicts
    their label or their majority. Parameters and attributes are those of
    `InflatedHistogramRegressor` without `y_range`, and `classes_`. Between the spikes `fidelity`
    moves the probabilities towards or past the uniform distribution, so that the bad twin
    predicts the least likely class.
    """

    def _blend(self, values: Floats, fidelity: float, sample: Sample) -> Floats:
        return blend_probabilities(values, fidelity)
