"""The base class of the kernel estimators: argument checks, `fit`, and the fitted attributes."""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.core.estimator import Estimator
from ermlab.core.validation import (
    check_choice,
    check_number,
    check_weights,
    draw_seed,
    is_auto,
    require_finite,
)
from ermlab.kernels import options
from ermlab.kernels.budget import MemoryBudget
from ermlab.kernels.expansion import Expansion
from ermlab.kernels.fit_warnings import fit_warnings
from ermlab.kernels.functions import Scaled, require_no_underflow
from ermlab.kernels.problem import CandidateGrid, Report
from ermlab.kernels.scaled_problem import ScaledProblem
from ermlab.kernels.scales import learn_scales
from ermlab.kernels.solve import Solver

SizeCheck = Callable[[int, int], None]  # Raises if labels of this shape exceed the memory budget.


class KernelMachine(Estimator):
    """Empirical risk minimization in a reproducing kernel Hilbert space."""

    _tuned: ClassVar[Literal["regularization", "max_norm"]]
    _losses: ClassVar[tuple[str, ...]]

    expansion_: Expansion
    regularization_: Any
    rkhs_norm_: Any
    norm_bound_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model, tuning each argument that is "auto" or a sequence, and return it.

        Parameters
        ----------
        X : array or data frame
            The inputs or, with kernel="precomputed", their kernel matrix.
        y : array
            The labels. A regressor also takes a column for each of several targets.
        sample_weight : array, optional
            One non-negative weight for each row.
        """
        with self._all_or_nothing():
            grid, rank, budget = self._check_arguments()
            check_size = partial(budget.check_columns, rank=rank, grid=grid)
            scaled, plain, is_flat = self._scaled_problems(X, y, sample_weight, check_size)
            problem, units = scaled.problem, scaled.units
            budget.check(rank, len(problem))

            rng, report = np.random.default_rng(draw_seed(self.random_state)), reporter(self)
            arguments = self.kernel, self.gamma, self.degree, self.coef0
            kernels = options.check_kernel(*arguments, problem.X)
            kernel = kernels[0]
            if options.has_gamma(kernel) and is_auto(self.gamma):
                kernel = learn_scales(cast(list[Scaled], kernels), plain.problem, rng, report)
            require_no_underflow(kernel, problem.X, problem.index)
            solver = Solver(problem, kernel, grid.in_units(problem, units), budget, rng, report)
            solution, self.solver_ = solver.solve(rank)
            for warning in fit_warnings(scaled, kernel, grid, solution, self.solver_):
                warnings.warn(warning, stacklevel=2)

            centres = kernel.centres(problem.X, solution.centres)
            self.expansion_ = Expansion(kernel, centres, *scaled.function(solution))
            self.rank_ = len(problem if self.solver_ == "full" else centres)
            for name, value in scaled.results(grid, solution, flat=is_flat).items():
                setattr(self, name, value)
            report(f"Done, at rank {self.rank_:,}")
        return self

    def _check_arguments(self) -> tuple[CandidateGrid, int | str, MemoryBudget]:
        """Return the candidates, the rank and the memory that the arguments ask for."""
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False; got {self.fit_intercept!r}.")
        loss = check_choice(self.loss, "loss", self._losses)
        grid = options.check_grid(self._tuned, getattr(self, self._tuned), loss)
        budget = MemoryBudget(check_number(self.max_memory, "max_memory, in GiB,", 1e-3, 1e6))
        return grid, options.check_rank(self.rank), budget

    @property
    def kernel_(self) -> Any:
        """The name of the fitted kernel, or the function that was given."""
        check_is_fitted(self)
        return getattr(self.expansion_.kernel, "name", self.kernel)

    @property
    def gamma_(self) -> Floats | None:
        """The fitted γ of each feature, or None for a kernel that takes none."""
        check_is_fitted(self)
        kernel = self.expansion_.kernel
        if not (isinstance(kernel, Scaled) and options.has_gamma(kernel)):
            return None
        with np.errstate(over="ignore"):
            return kernel.scale ** options.gamma_power(kernel.name)

    def _scaled_problems(
        self, X: Any, y: Any, sample_weight: Any, check_size: SizeCheck
    ) -> tuple[ScaledProblem, ScaledProblem, bool]:
        """Return the problem with and without class weights, and whether it has no target axis.

        Scales are learned without class weights. The likelihood reads a large weight as little
        noise, and would choose a kernel that puts a spike on each row of a rare class.
        """
        tags = self.__sklearn_tags__()
        joint = tags.estimator_type == "classifier"
        X, y = self._validate(X, y, multi_output=not joint)
        require_finite(X, "X")
        with_weights = partial(
            ScaledProblem.of,
            X,
            self._columns(y, check_size),
            merge=not tags.input_tags.pairwise,
            loss=self.loss,
            fit_intercept=bool(self.fit_intercept),
            joint=joint,
        )
        given = check_weights(sample_weight, len(X))
        weights, plain = self._row_weights(y, given), with_weights(given)
        return plain if weights is given else with_weights(weights), plain, joint or y.ndim == 1

    def _columns(self, y: Array, check_size: SizeCheck) -> Floats:
        """Return the labels as columns of numbers."""
        raise NotImplementedError

    def _row_weights(self, y: Array, sample_weight: Floats | None) -> Floats | None:
        """Return the weight of each row in the mean loss, or None for equal ones."""
        return sample_weight

    def _scores(self, X: ArrayLike) -> Floats:
        inputs = self._inputs(X)
        require_finite(inputs, "X")
        return self.expansion_(inputs)


def reporter(model: Any) -> Report:
    """Return a function that prints a step of the model's fit with its time, if it is `verbose`."""
    start = time.perf_counter()

    def report(step: str) -> None:
        if model.verbose:
            seconds = time.perf_counter() - start
            sys.stderr.write(f"[{type(model).__name__} {seconds:6.1f} s] {step}\n")

    return report
