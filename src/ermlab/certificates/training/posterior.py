"""A regressor that averages clipped predictions over a Gaussian posterior."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ermlab import bounds
from ermlab.bounds.gaussian import loss_moments
from ermlab.certificates.training.kernel_classes import NOISE
from ermlab.certificates.training.setting import Finding
from ermlab.certificates.training.span import Member, Span
from ermlab.core.algebra import times
from ermlab.core.arrays import Floats
from ermlab.core.checks import Seed

_PRIOR_VARIANCES = 2.0 ** np.arange(-10, 14)  # In units of 1/κ².
_SEARCH_ROWS = 4000


class _Posterior(NamedTuple):
    """The mean in the coordinates of the features, and the variance along each eigenvector."""

    member: Member
    variances: Floats
    divergence: float


class PosteriorAverage:
    """The most promising posterior on one span, judged on a sample of the rows."""

    def __init__(self, span: Span, delta: float) -> None:
        self._span, self._delta = span, delta
        self._length = span.choice.length + math.log(len(_PRIOR_VARIANCES))
        y, V = span.classes.setting.labels, span.eigen[1]
        rows, Phi = span.sample(_SEARCH_ROWS)
        squares = times(Phi, V) ** 2

        def promise(posterior: _Posterior) -> float:
            mean = times(Phi, posterior.member.coordinates)[:, 0]
            std = np.sqrt(times(squares, posterior.variances))
            return self._bound(loss_moments(y[rows], mean, std), posterior)

        self._best = min(self._posteriors(), key=promise)
        self.promise = promise(self._best)

    def finish(self, seed: Seed) -> Finding:
        """Certify the stored function itself, on all rows."""
        span, best, setting = self._span, self._best, self._span.classes.setting
        model = span.estimator(best.member, span.eigen[1] * np.sqrt(best.variances))
        moments = loss_moments(setting.labels, *model.expansion_.standardized(setting.X))
        terms = {
            "posterior's mean loss": moments[0] * 4 * setting.unit**2,
            "divergence": best.divergence,
            "price of the prior": self._length,
        }
        about = "the average of clipped predictions over a Gaussian posterior, on fixed centres"
        return Finding(model, self._bound(moments, best), terms, about)

    def _bound(self, moments: Floats, posterior: _Posterior) -> float:
        divergence = (posterior.divergence + self._length) * (1 + 1e-6)
        n = len(self._span.classes.problem)
        return bounds.pac_bayes_betting_upper(moments, n, divergence=divergence, delta=self._delta)

    def _posteriors(self) -> Iterator[_Posterior]:
        """Yield a Gaussian process's covariance around its own mean, or the estimator's."""
        span, classes = self._span, self._span.classes
        values, V, cross = span.eigen
        is_free = classes.goal.values is None and classes.problem.loss == "squared"
        for prior in _PRIOR_VARIANCES / span.choice.kappa**2:
            for noise in (NOISE, 2.5 * NOISE):
                penalty = noise / (len(classes.problem) * prior)
                shrunk = penalty / (values + penalty)
                narrowing = (shrunk - 1 - np.log(shrunk)).sum() / 2
                own = Member(penalty, times(V, cross / (values + penalty)[:, None]))
                for member in [own] if is_free else span.members:
                    shift = (member.coordinates**2).sum() / (2 * prior)
                    yield _Posterior(member, prior * shrunk, float(narrowing + shift))
