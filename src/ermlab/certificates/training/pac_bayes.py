"""PAC-Bayes certificates, with a Gaussian prior on the weights of features fixed beforehand.

This module holds the search over kernels and the regressor, which averages clipped predictions over
the posterior. The classifier is in `gibbs_classifier`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ermlab import bounds
from ermlab.bounds.gaussian import loss_moments
from ermlab.certificates.training.gibbs_classifier import GibbsClassifier
from ermlab.certificates.training.kernel_classes import LEVELS, NOISE, KernelClasses
from ermlab.certificates.training.setting import TrainingBound
from ermlab.certificates.training.span import Candidate, Span
from ermlab.core.algebra import times
from ermlab.core.arrays import Floats
from ermlab.core.validation import Seed

_PRIOR_VARIANCES = 2.0 ** np.arange(-10, 14)  # In units of 1/κ².
_SEARCH_ROWS = 4000
_MIN_ROWS_TO_DRAW = 8


def why_inapplicable(classes: KernelClasses) -> str | None:
    """Return the reason why PAC-Bayes does not cover this fit, or None if it does."""
    if classes.rank == "full":
        return 'its prior must not see the rows, and rank="full" makes each of them a centre'
    if classes.setting.classes is not None and len(classes.problem) < _MIN_ROWS_TO_DRAW:
        return f"it needs {_MIN_ROWS_TO_DRAW} rows, and got {len(classes.problem)}"
    return None


def certify(classes: KernelClasses, delta: float, seed: Seed) -> TrainingBound:
    """Move the kernel's scale up or down a level while the estimated bound falls, and certify.

    The search needs no share of delta; only the chosen kernel's prior cost enters the bound.
    """
    fit = PosteriorAverage if classes.setting.classes is None else GibbsClassifier
    local_optima = []
    for base in classes.learned_kernels():
        level, best = base.level, fit(Span(classes, classes.choice(base, base.level)), delta)
        for step in (1, -1) if classes.has_levels else ():
            while level + step in LEVELS and (step > 0 or level <= base.level):
                other = fit(Span(classes, classes.choice(base, level + step)), delta)
                if other.estimated_bound >= best.estimated_bound:
                    break
                level, best = level + step, other
        local_optima.append(best)
    return min(local_optima, key=lambda optimum: optimum.estimated_bound).certify(seed)


class _Posterior(NamedTuple):
    """A Gaussian posterior: its mean, its variance along each eigenvector, and KL to the prior."""

    candidate: Candidate
    variances: Floats
    divergence: float


class PosteriorAverage:
    """The posterior on one span with the least bound, as estimated on a sample of the rows."""

    def __init__(self, span: Span, delta: float) -> None:
        self._span, self._delta = span, delta
        self._prior_cost = span.choice.prior_cost + math.log(len(_PRIOR_VARIANCES))
        y, V = span.classes.setting.labels, span.eigen[1]
        rows, Phi = span.sample(_SEARCH_ROWS)
        squares = times(Phi, V) ** 2

        def estimated_bound(posterior: _Posterior) -> float:
            mean = times(Phi, posterior.candidate.coordinates)[:, 0]
            std = np.sqrt(times(squares, posterior.variances))
            return self._bound(loss_moments(y[rows], mean, std), posterior)

        self._best = min(self._posteriors(), key=estimated_bound)
        self.estimated_bound = estimated_bound(self._best)

    def certify(self, seed: Seed) -> TrainingBound:
        """Build the estimator, and bound the risk of its stored function on all rows."""
        span, best, setting = self._span, self._best, self._span.classes.setting
        model = span.estimator(best.candidate, span.eigen[1] * np.sqrt(best.variances))
        moments = loss_moments(setting.labels, *model.expansion_.standardized(setting.X))
        terms = {
            "posterior's mean loss": moments[0] * 4 * setting.unit**2,
            "divergence": best.divergence,
            "price of the prior": self._prior_cost,
        }
        description = (
            "the average of clipped predictions over a Gaussian posterior, on fixed centres"
        )
        return TrainingBound(model, self._bound(moments, best), terms, description)

    def _bound(self, moments: Floats, posterior: _Posterior) -> float:
        divergence = (posterior.divergence + self._prior_cost) * (1 + 1e-6)
        n = len(self._span.classes.problem)
        return bounds.pac_bayes_betting_upper(moments, n, divergence=divergence, delta=self._delta)

    def _posteriors(self) -> Iterator[_Posterior]:
        """Yield the posteriors to choose from, for each prior variance and noise level.

        Each has the covariance of a Gaussian process posterior. If the estimator fixes a penalty, a
        norm or a loss, the mean is one of its solutions. Otherwise it is the Gaussian process's.
        """
        span, classes = self._span, self._span.classes
        values, V, cross = span.eigen
        is_unconstrained = classes.grid.values is None and classes.problem.loss == "squared"
        for prior in _PRIOR_VARIANCES / span.choice.kappa**2:
            for noise in (NOISE, 2.5 * NOISE):
                penalty = noise / (len(classes.problem) * prior)
                shrunk = penalty / (values + penalty)
                narrowing = (shrunk - 1 - np.log(shrunk)).sum() / 2
                own = Candidate(penalty, times(V, cross / (values + penalty)[:, None]))
                for candidate in [own] if is_unconstrained else span.candidates:
                    shift = (candidate.coordinates**2).sum() / (2 * prior)
                    yield _Posterior(candidate, prior * shrunk, float(narrowing + shift))
