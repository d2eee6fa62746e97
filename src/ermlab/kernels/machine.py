"""What the kernel estimators share: from arguments to a problem, and from its solution back."""

import sys
import time
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from ermlab.core.arrays import Array, Floats
from ermlab.core.checks import (
    check_choice,
    check_number,
    check_weights,
    draw_seed,
    is_auto,
    require_finite,
)
from ermlab.core.errors import InputError
from ermlab.core.estimator import X_RULES, Estimator
from ermlab.core.sample import repeat_unit
from ermlab.kernels import options
from ermlab.kernels.expansion import Expansion
from ermlab.kernels.functions import Scaled
from ermlab.kernels.losses import loss_values
from ermlab.kernels.problem import Goal, Problem, RegularizationPath, Report, Solution
from ermlab.kernels.scales import learn_scales
from ermlab.kernels.solve import Budget, Solver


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
        """Choose whatever is "auto" or a sequence, and solve."""
        with self._all_or_nothing():
            goal, rank, budget = self.check_arguments()
            problem, units, is_flat = self._problem(X, y, sample_weight)
            budget.check(rank, len(problem))

            rng, report = np.random.default_rng(draw_seed(self.random_state)), self._reporter()
            kernels = options.check_kernel(
                self.kernel, self.gamma, self.degree, self.coef0, problem.X
            )
            kernel = kernels[0]
            if options.has_gamma(kernel) and is_auto(self.gamma):
                kernel = learn_scales(cast(list[Scaled], kernels), problem, rng, report)
            solver = Solver(problem, kernel, goal.in_units(problem, units), budget, rng, report)
            solution, self.solver_ = solver.solve(rank)

            centres = kernel.centres(problem.X, solution.centres)
            function = solution.coefficients * units, solution.intercept * units
            self.expansion_ = Expansion(kernel, centres, *function)
            self.rank_ = len(problem if self.solver_ == "full" else centres)
            self._store(problem, goal, solution, units, is_flat)
            report(f"Done, at rank {self.rank_:,}")
        return self

    def check_arguments(self) -> tuple[Goal, int | str, Budget]:
        """Return the candidates, the rank and the memory that the arguments ask for."""
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False; got {self.fit_intercept!r}.")
        loss = check_choice(self.loss, "loss", self._losses)
        goal = options.check_goal(self._tuned, getattr(self, self._tuned), loss)
        budget = Budget(check_number(self.max_memory, "max_memory, in GiB,", 1e-3, 1e6))
        return goal, options.check_rank(self.rank), budget

    @property
    def kernel_(self) -> Any:
        return getattr(self.expansion_.kernel, "name", self.kernel)

    @property
    def gamma_(self) -> Floats | None:
        kernel = self.expansion_.kernel
        if not (isinstance(kernel, Scaled) and options.has_gamma(kernel)):
            return None
        with np.errstate(over="ignore"):
            return kernel.scale ** options.gamma_power(kernel.name)

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> tuple[Problem, Floats, bool]:
        """Return the problem, the unit of each column of its labels, and whether y is flat."""
        joint = self.__sklearn_tags__().estimator_type == "classifier"
        X, y = validate_data(self, X, y, multi_output=not joint, **X_RULES)
        require_finite(X, "X")
        Y = self._columns(y)
        given = check_weights(sample_weight, len(X))
        weights = np.ones(len(X)) if given is None else given / given.max()
        index = np.flatnonzero(weights > 1e-100)
        shares: Floats = np.ones(len(index))
        if given is not None and (unit := repeat_unit(given)) is not None:
            shares = unit / given[index]
        units: Floats = np.ones(Y.shape[1])
        if not joint:
            units = np.ldexp(units, np.frexp(np.abs(Y[index]).max(axis=0))[1].clip(-1000, 1023))
        problem = Problem(
            X=X,
            index=index,
            Y=Y[index] / units,
            weights=weights[index] / weights[index].sum(),
            shares=shares,
            loss=self.loss,
            fit_intercept=bool(self.fit_intercept),
            joint=joint,
        )
        return problem, units, joint or y.ndim == 1

    def _columns(self, y: Array) -> Floats:
        """Return the labels as columns of numbers."""
        raise NotImplementedError

    def _store(
        self, problem: Problem, goal: Goal, solution: Solution, units: Floats, is_flat: bool
    ) -> None:
        """Set the attributes that describe the fit, in the caller's units."""
        path, unit = solution.path, units[: problem.n_targets]
        zero_loss = loss_values(problem.loss, problem.Y, problem.offset)
        zero_loss = problem.pool(np.einsum("i,ik->k", problem.weights, zero_loss))
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            penalty_unit, loss_unit = (
                (1.0, unit**2) if problem.loss == "squared" else (1 / unit, unit)
            )
            columns = (
                path.regularization * penalty_unit,
                path.rkhs_norm * unit,
                path.train_loss * loss_unit,
                path.loo_loss * loss_unit,
            )
            results = {
                "regularization_": solution.regularization * penalty_unit,
                "rkhs_norm_": solution.norm * unit,
                "norm_bound_": np.nan_to_num(
                    np.sqrt(zero_loss / solution.regularization), posinf=np.inf
                )
                * unit,
            }
        if goal.values is not None:
            results[f"{goal.kind}_"] = goal.values[solution.chosen, 0]
        elif goal.kind == "max_norm":
            results["max_norm_"] = results["rkhs_norm_"]
        for name, values in results.items():
            setattr(self, name, float(values[0]) if is_flat else values)
        self.path_ = RegularizationPath(
            *(column[:, 0] if is_flat else column for column in columns)
        )
        self.approximation_error_ = solution.error
        self.loo_residuals_ = None
        if solution.loo_residuals is not None:
            residuals = np.full((len(problem.X), len(units)), np.nan)
            residuals[problem.index] = solution.loo_residuals * units
            self.loo_residuals_ = residuals[:, 0] if is_flat and len(units) == 1 else residuals

    def _scores(self, X: ArrayLike) -> Floats:
        inputs = self._inputs(X)
        require_finite(inputs, "X")
        return self.expansion_(inputs)

    def _reporter(self) -> Report:
        start = time.perf_counter()

        def report(step: str) -> None:
            if self.verbose:
                seconds = time.perf_counter() - start
                print(f"[{type(self).__name__} {seconds:6.1f} s] {step}", file=sys.stderr)

        return report
