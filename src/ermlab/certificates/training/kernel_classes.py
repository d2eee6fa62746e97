"""The kernels that a certified fit may choose from, and a fixed prior over them.

The prior cost of a choice is ln(1/π), for prior weights π that sum to at most 1. With gamma="auto",
a feature's scale on the domain mapped to [−1, 1] is 2^(level/2) · factor / √d. The level is shared
by all features, and each feature has its own factor. Half of the prior weight goes to the isotropic
kernels, whose factors are all 1.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from ermlab.certificates.training.setting import Setting
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.validation import is_auto
from ermlab.kernels import options, scales
from ermlab.kernels.functions import Scaled
from ermlab.kernels.labels import sign_columns
from ermlab.kernels.problem import TrainingProblem

LEVELS = range(-8, 16)
# For labels in [−1, 1], the PAC-Bayes bound acts roughly like a Gaussian likelihood with this noise
# variance.
NOISE = 2.1
_FACTORS = np.array([0, 0.25, 0.5, 1, 2, 4, 8])
_FACTOR_WEIGHTS = np.array([0.2, 0.1, 0.15, 0.3, 0.12, 0.08, 0.05])


@dataclass(frozen=True, eq=False)
class KernelChoice:
    """A fully specified kernel, its prior cost, and κ, the largest √k(x, x) on the domain."""

    kernel: Scaled
    prior_cost: float
    kappa: float


@dataclass(frozen=True, eq=False)
class BaseKernel:
    """A kernel with its scales at level 0, its prior cost, and the level to try first."""

    kernel: Scaled
    prior_cost: float
    level: int


class KernelClasses:
    """A kernel machine's validated arguments and possible kernels, for labels in [−1, 1]."""

    def __init__(self, setting: Setting) -> None:
        self.setting, estimator, domain = setting, setting.estimator, setting.domain
        grid, self.rank, self.budget = estimator._check_arguments()
        self.budget.check(self.rank, len(setting))
        if estimator.kernel == "precomputed":
            raise InputError(
                f"A certificate needs a kernel by name; got kernel={estimator.kernel!r}. Nothing "
                "shows that it is bounded, or was fixed without these rows. Use certify on "
                "held-out rows."
            )
        self._middle = domain.low / 2 + domain.high / 2
        arguments = estimator.kernel, estimator.gamma, estimator.degree, estimator.coef0
        self._kernels = cast(list[Scaled], options.check_kernel(*arguments, self._middle[None]))
        self.has_levels = is_auto(estimator.gamma) and options.has_gamma(self._kernels[0])

        n, classes = len(setting), setting.classes
        self.budget.check_columns(n, 1 if classes is None else len(classes), self.rank, grid)
        self.problem = TrainingProblem(
            X=setting.X,
            index=np.arange(n),
            Y=setting.labels[:, None] if classes is None else sign_columns(setting.labels, classes),
            weights=np.full(n, 1 / n),
            shares=np.ones(n),
            loss=estimator.loss,
            fit_intercept=False,
            joint=True,
        )
        self.grid = grid.in_units(self.problem, np.array([setting.unit]))

    def isotropic_kernel(self, kernel: Scaled | None = None, level: int = 0) -> BaseKernel:
        """Return a kernel, by default the smoothest, with all factors 1."""
        kernel = kernel or self._kernels[0]
        if not self.has_levels:
            return BaseKernel(kernel, 0.0, 0)
        prior_cost = math.log(2 * len(self._kernels) * len(LEVELS))
        return BaseKernel(
            replace(kernel, shift=self._middle, scale=self._isotropic_scale), prior_cost, level
        )

    def learned_kernels(self) -> list[BaseKernel]:
        """Return the kernels of the prior that are nearest to the one of best marginal likelihood.

        The first is isotropic. The second, if there is one, has a factor for each feature.
        """
        if not self.has_levels:
            return [self.isotropic_kernel()]
        noise = NOISE * min(scales.MAX_ROWS / len(self.problem), 1)
        # With many rows this noise level is so low that the fit on the subsample would mistake
        # noise for signal. Then the noise level is learned as well.
        known = noise if noise > 0.6 * self.problem.Y.var(axis=0).mean() else None
        rng = np.random.default_rng(0)
        learned = scales.learn_scales(self._kernels, self.problem, rng, lambda _: None, known)
        with np.errstate(over="ignore"):
            ratios = (learned.scale / self._isotropic_scale.clip(5e-324)).clip(2.0**-8, 2.0**8)
        isotropic = self.isotropic_kernel(learned, _level(np.sqrt(np.mean(ratios**2))))
        level = _level(max(np.median(ratios[ratios > ratios.max() / 16]), ratios.max() / 8))
        logs = np.log2(ratios) - level / 2
        picks = np.where(logs < -2.7, 0, (logs.round().clip(-2, 3) + 3)).astype(int)
        if len(ratios) == 1 or not picks.any():
            return [isotropic]
        kernel = replace(isotropic.kernel, scale=self._isotropic_scale * _FACTORS[picks])
        return [
            isotropic,
            BaseKernel(kernel, isotropic.prior_cost - np.log(_FACTOR_WEIGHTS[picks]).sum(), level),
        ]

    def choice(self, base: BaseKernel, level: int) -> KernelChoice:
        kernel, domain = base.kernel, self.setting.domain
        if self.has_levels:
            kernel = replace(kernel, scale=kernel.scale * 2 ** (level / 2))
        ends = np.abs(kernel.transform(np.stack([domain.low, domain.high])))
        corner = np.where(ends[0] > ends[1], domain.low, domain.high)
        kappa = math.sqrt(kernel.diagonal(corner[None], np.arange(1))[0])
        if kappa < 1e-100:
            raise InputError(
                f"The {kernel.name} kernel must reach 1e-200 on the domain; it stays below that. "
                "Rescale the features."
            )
        return KernelChoice(kernel, base.prior_cost, kappa * (1 + 1e-12))

    @cached_property
    def _isotropic_scale(self) -> Floats:
        domain = self.setting.domain
        varies = (domain.low < domain.high) & (domain.half_range > scales.MIN_SPREAD)
        return varies / np.where(varies, domain.half_range, 1) / math.sqrt(max(varies.sum(), 1))


def _level(ratio: float) -> int:
    return min(max(round(2 * math.log2(ratio)), LEVELS[0]), LEVELS[-1])
