"""The models that `fit` and the audit offer, by name."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator

from ermlab import histograms, interpolation, kernels
from ermlab.core import text
from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.core.options import option
from ermlab.core.sample import Sample
from ermlab.core.task import Task
from ermlab.histograms.uninformative import LearnedNothingWarning, why_uninformative
from ermlab.kernels import scales
from ermlab.kernels.copies import CopiedRowsWarning
from ermlab.kernels.ensemble.huge_labels import HugeLabelsWarning
from ermlab.kernels.ensemble.inputs import ParsedColumns, array_columns, distinct_rows
from ermlab.table_models.training import TrainingSet

N_JOBS = -1
BOOSTED_TWINS = "good_boosted", "bad_boosted"
TWINS = "good", "bad", *BOOSTED_TWINS

_QUICK_TUNING_ROWS, _QUICK_RANK = 300, 256
_ENSEMBLE = "a self-tuned blend of local kernel machines, trees and an additive model"
_KERNELS = {
    "gaussian": "Gaussian",
    "matern52": "Matérn 5/2",
    "matern32": "Matérn 3/2",
    "laplace": "Laplace",
}


@dataclass
class ReferenceModels:
    """Fits models on the same rows. Twins share their base, which is fitted once.

    With `is_quick`, the kernel machine is tuned on a small sample and has a low rank. In full, it
    would take longer than all the rest of an audit. The kernel ensemble is fitted on the
    `columns` behind `X`, if they are given, because it has its own way to encode text.
    """

    X: Floats
    y: Array
    task: Task
    seed: int
    y_range: tuple[float, float] | None = None
    is_quick: bool = False
    columns: ParsedColumns | None = None

    @classmethod
    def on(
        cls,
        train: TrainingSet,
        seed: int,
        y_range: tuple[float, float] | None = None,
        *,
        is_quick: bool = False,
    ) -> Self:
        columns = ParsedColumns.of(train.data.features, train.schema.encoder)
        return cls(train.X, train.y, train.task, seed, y_range, is_quick, columns)

    def fit(self, kind: str) -> Any:
        """Return the fitted model of one kind."""
        with warnings.catch_warnings():  # The task is settled, so scikit-learn need not doubt it.
            warnings.filterwarnings("ignore", "The number of unique classes")
            warnings.simplefilter("ignore", CopiedRowsWarning)  # The commands have their own words.
            warnings.simplefilter("ignore", HugeLabelsWarning)
            warnings.simplefilter("ignore", LearnedNothingWarning)
            if kind == "boosted":
                return self._boosted
            if kind == "kernel_ensemble":
                return self._kernel_ensemble
            if kind in ("histogram", "kernel"):
                return self._histogram if kind == "histogram" else self._kernel
            return self._make(kind).fit(self.X, self.y)

    def describe(self, kind: str) -> str:
        """Return what a kind of model is, in plain words."""
        typical = self._pick("mean", "most common class")
        if kind == "histogram":
            cells = text.count(round(2 / self.fit(kind).width_), "cell")
            return f"the {typical} in each cell, with {cells} per input"
        if kind == "kernel_ensemble":
            return self._describe_kernel_ensemble()
        if kind == "kernel":
            name, centres = _KERNELS[self._kernel.kernel_], text.count(self._kernel.rank_, "row")
            tuned = "a self-tuned kernel machine"
            if len(self.y) > (_QUICK_TUNING_ROWS if self.is_quick else scales.MAX_ROWS):
                tuned = "a kernel machine, tuned on samples of the rows and fitted on all"
            return f"{tuned}, with a {name} kernel centred on {centres}"
        return {
            "good": "the histogram, with a spike on every training row",
            "bad": "the histogram turned upside down, with the same spikes",
            "good_boosted": "gradient-boosted trees, with a spike on every training row",
            "bad_boosted": "gradient-boosted trees turned upside down, with the same spikes",
            "boosted": "scikit-learn's gradient-boosted trees, untuned",
            "ensemble": "the average of shifted histograms",
            "constant": f"the {typical} of all training rows",
        }[kind]

    def caveats(self, kind: str) -> list[str]:
        """Return a sentence if this kind rests on a histogram that has learned next to nothing."""
        if kind not in ("histogram", "good", "bad"):
            return []
        labels = (
            self.y.astype(float)
            if self.task.is_regression
            else np.unique(self.y, return_inverse=True)[1]
        )
        steps = self.fit("histogram").steps_
        cause = why_uninformative(steps, Sample(self.X, labels), is_searched=True)
        return [] if cause is None else [f"The histogram has learned next to nothing: {cause}."]

    def _make(self, kind: str) -> Any:
        if kind == "constant":
            return self._pick(DummyRegressor, DummyClassifier)()
        if kind == "median":
            return DummyRegressor(strategy="median")
        if kind == "ensemble":
            if not self.task.is_regression:
                raise InputError(
                    "The ensemble is a regressor, but the task is classification. "
                    f"Pass another {option('kind')}, or {option('task', 'regression')}."
                )
            return histograms.HistogramEnsembleRegressor(random_state=self.seed, n_jobs=N_JOBS)
        options = {"fidelity": -1 if kind in ("bad", "bad_boosted") else 1}
        options |= self._pick({"y_range": self.y_range}, {})
        if kind in BOOSTED_TWINS:
            wrap = self._pick(
                interpolation.InterpolatingRegressor, interpolation.InterpolatingClassifier
            )
            return wrap(FrozenEstimator(self._boosted), **options)
        inflate = self._pick(
            interpolation.InflatedHistogramRegressor, interpolation.InflatedHistogramClassifier
        )
        return inflate(width=self._histogram.width_, n_jobs=N_JOBS, **options)

    @cached_property
    def _histogram(self) -> Any:
        make = self._pick(histograms.HistogramRegressor, histograms.HistogramClassifier)
        return make(n_jobs=N_JOBS).fit(self.X, self.y)

    @cached_property
    def _kernel(self) -> Any:
        make = self._pick(kernels.TikhonovRegressor, kernels.TikhonovClassifier)
        if not self.is_quick or len(self.y) <= _QUICK_TUNING_ROWS:
            return make(random_state=self.seed).fit(self.X, self.y)
        # Rows that are evenly spread over the sorted labels have the least and the largest.
        spread = np.linspace(0, len(self.y) - 1, _QUICK_TUNING_ROWS).astype(int)
        rows = np.argsort(self.y, kind="stable")[spread]
        tuned = make(kernel="matern32", random_state=self.seed).fit(self.X[rows], self.y[rows])
        return tuned.set_params(gamma=tuned.gamma_, rank=_QUICK_RANK).fit(self.X, self.y)

    @cached_property
    def _kernel_ensemble(self) -> Any:
        make = self._pick(kernels.KernelEnsembleRegressor, kernels.KernelEnsembleClassifier)
        options = self._pick({"intervals": False}, {})  # No command asks a model for intervals.
        model = make(random_state=self.seed, n_jobs=N_JOBS, **options)
        return model.fit(self.columns or self.X, self.y)

    def _describe_kernel_ensemble(self) -> str:
        names = [f"x{k}" for k in range(self.X.shape[1])]
        columns = self.columns.columns if self.columns else array_columns(self.X, names, None)
        left_out = []
        if (kept := distinct_rows(columns, self.y)) is not None:
            left_out.append(f"{len(self.y) - len(kept):,} rows that are copies of others")
        if self.task.is_regression and (count := self.fit("kernel_ensemble").model_.n_huge_labels):
            left_out.append(f"the full size of {text.count(count, 'label')} far beyond all others")
        return f"{_ENSEMBLE}, without {text.joined(left_out)}" if left_out else _ENSEMBLE

    @cached_property
    def _boosted(self) -> Any:
        make = self._pick(HistGradientBoostingRegressor, HistGradientBoostingClassifier)
        # Early stopping would need a split, which a rare class cannot be part of.
        return make(early_stopping=False, random_state=self.seed).fit(self.X, self.y)

    def _pick(self, for_regression: Any, for_classification: Any) -> Any:
        return for_regression if self.task.is_regression else for_classification
