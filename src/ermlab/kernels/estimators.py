"""Tikhonov and Ivanov regularization as scikit-learn estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.core.estimator import Classifier, Regressor
from ermlab.core.validation import Seed, as_floats, check_weights
from ermlab.kernels.class_weights import check_class_weight
from ermlab.kernels.functions import Radial
from ermlab.kernels.labels import sign_columns
from ermlab.kernels.machine import KernelMachine, SizeCheck
from ermlab.kernels.simplex import nearest_probabilities


class Tikhonov(KernelMachine):
    """Minimizes the mean loss plus `regularization` times the squared norm."""

    _tuned = "regularization"

    def __init__(
        self,
        *,
        regularization: ArrayLike = "auto",
        kernel: Any = "auto",
        gamma: ArrayLike = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        loss: str = "squared",
        fit_intercept: bool = True,
        rank: int | str = "auto",
        max_memory: float = 2.0,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.regularization = regularization
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.rank = rank
        self.max_memory = max_memory
        self.random_state = random_state
        self.verbose = verbose

    def to_ivanov(self) -> "Ivanov":
        """Return this fitted function as the Ivanov estimator with ``max_norm=rkhs_norm_``."""
        twin = _convert(self, IvanovClassifier if hasattr(self, "classes_") else IvanovRegressor)
        twin.max_norm = twin.max_norm_ = self.rkhs_norm_
        return twin


class Ivanov(KernelMachine):
    """Minimizes the mean loss among functions whose norm is at most `max_norm`."""

    _tuned = "max_norm"

    def __init__(
        self,
        *,
        max_norm: ArrayLike = "auto",
        kernel: Any = "auto",
        gamma: ArrayLike = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        loss: str = "squared",
        fit_intercept: bool = True,
        rank: int | str = "auto",
        max_memory: float = 2.0,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.max_norm = max_norm
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.rank = rank
        self.max_memory = max_memory
        self.random_state = random_state
        self.verbose = verbose

    def to_tikhonov(self) -> Tikhonov:
        """Return this fitted function as the Tikhonov estimator at ``regularization_``."""
        kind = TikhonovClassifier if hasattr(self, "classes_") else TikhonovRegressor
        twin = _convert(self, kind)
        twin.regularization = self.regularization_
        vars(twin).pop("max_norm_", None)
        return twin


def _convert(model: KernelMachine, kind: type[KernelMachine]) -> Any:
    """Return a fitted copy of the other kind, with a learned radial kernel as fixed arguments."""
    check_is_fitted(model)
    if np.ndim(model.rkhs_norm_):
        raise InputError(
            "Each target has its own penalty and norm, so only a model of one target converts. "
            "Read the pairs from regularization_ and rkhs_norm_."
        )
    twin: Any = kind()
    vars(twin).update({name: v for name, v in vars(model).items() if name != model._tuned})
    if isinstance(model.expansion_.kernel, Radial):
        twin.set_params(kernel=model.kernel_, gamma=model.gamma_)
    return twin


class KernelRegressor(Regressor, KernelMachine):
    """A kernel machine for regression."""

    _losses = "squared", "absolute"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: ArrayLike) -> Floats:
        """Return the prediction for each row of `X`, with a column per target if `y` had them."""
        scores = self._scores(X)
        return scores if np.ndim(self.rkhs_norm_) else scores[:, 0]

    def _columns(self, y: Array, check_size: SizeCheck) -> Floats:
        Y = as_floats(y, "y").reshape(len(y), -1)
        check_size(*Y.shape)
        return Y


class KernelClassifier(Classifier, KernelMachine):
    """A kernel machine for classification: one function for two classes, else one per class."""

    _losses = "squared", "hinge", "logistic", "absolute"
    class_weight: Any = None  # For pickles of classifiers that had no such argument.

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return each row's score for every class, or with two classes for the second only."""
        scores = self._scores(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        """Return the class with the highest score for each row of `X`. Ties go to the first."""
        winners = self._class_scores(X).argmax(axis=1)
        return self.classes_[winners]

    @available_if(lambda self: self.loss in ("squared", "logistic"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class in `classes_`, for each row of `X`.

        This method exists only for squared and logistic loss. Hinge and absolute loss do not
        estimate probabilities. No probability is exactly 0.
        """
        scores = self._class_scores(X)
        if self.loss == "logistic":
            return softmax(log_expit(scores), axis=1).clip(np.finfo(float).tiny)
        return nearest_probabilities(scores / 2)

    def _class_scores(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return np.hstack([-scores, scores]) if len(self.classes_) == 2 else scores

    def _columns(self, y: Array, check_size: SizeCheck) -> Floats:
        codes, n_classes = self._encode(y)
        check_size(len(y), n_classes)
        return sign_columns(codes, self.classes_)

    def _row_weights(self, y: Array, sample_weight: Floats | None) -> Floats | None:
        if self.class_weight is None:
            return sample_weight
        codes = np.searchsorted(self.classes_, y)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        by_class = check_class_weight(self.class_weight, self.classes_, np.bincount(codes, weights))
        return check_weights(weights * by_class[codes], len(y))


class TikhonovRegressor(KernelRegressor, Tikhonov):
    """Minimize (1/n) Σ loss(yᵢ, f(xᵢ) + b) + λ‖f‖² over the kernel's Hilbert space.

    With squared loss this is kernel ridge regression, and scikit-learn's `alpha` is nλ. With sample
    weights the mean is a weighted one. Each column of a two-dimensional `y` is a target with its
    own λ and norm. docs/kernels.md explains the methods.

    Parameters
    ----------
    regularization : float, sequence or "auto"
        The penalty λ. Leave-one-out cross-validation chooses it from a sequence, or for "auto" from
        a wide grid. With squared loss, 0 gives the minimum-norm interpolant.
    kernel : str or callable
        "gaussian", "matern52", "matern32", "laplace", "polynomial", "linear", "precomputed", or a
        function of two arrays of rows that returns their kernel matrix. "auto" picks one of the
        first four by marginal likelihood, or is "gaussian" if `gamma` is given.
    gamma : float, array of one per feature, or "auto"
        The γ in exp(−γ‖x − x′‖²), exp(−γ‖x − x′‖) and (γ⟨x, x′⟩ + coef0)^degree; for Matérn
        kernels, 1 / length scale. "auto" learns one per feature by marginal likelihood. The other
        kernels ignore it.
    degree, coef0 : int, float
        The degree and the constant term of the polynomial kernel.
    loss : "squared" or "absolute"
        Absolute loss resists outlying labels, and is several times slower.
    fit_intercept : bool
        Whether to fit the intercept b. It is not penalized.
    rank : int, "full" or "auto"
        How many training rows serve as centres of the kernel expansion (Nyström's method).
    max_memory : float
        The budget, in GiB, for the large arrays of a fit.
    random_state : int or NumPy generator, optional
        Seeds the choice of centres, and of the rows that scales are learned from.
    verbose : bool
        Whether to report progress on standard error.

    Attributes
    ----------
    regularization_, rkhs_norm_ : float, or one per target
        The λ that was chosen, and ‖f‖.
    norm_bound_ : float, or one per target
        √(C₀/λ), which `rkhs_norm_` cannot exceed. C₀ is the mean loss of f = 0.
    kernel_, gamma_
        The kernel's name, and its γ for each feature or None. A polynomial kernel that learns its γ
        also centres the features.
    rank_ : int
        The number of centres.
    solver_ : "full", "low_rank" or "blocked"
        "full" uses all rows as centres. The others use some of them: "low_rank" keeps their kernel
        values in memory, and "blocked" recomputes them block by block.
    approximation_error_ : float
        The mean of k(x, x) that the centres leave unexplained. k(x, x) is 1 for a radial kernel.
    path_ : RegularizationPath
        Each candidate's `regularization`, `rkhs_norm`, `train_loss` and `loo_loss`.
    loo_residuals_ : array or None
        For squared loss, each label minus the prediction of the fit without its row. NaN for rows
        of weight zero, and for those that the blocked solver did not sample.
    expansion_ : callable
        The fitted function, with its `centres`, `coefficients` and `intercept`.
    n_features_in_, feature_names_in_
        The number of features and, for a data frame, their names.
    """


class IvanovRegressor(KernelRegressor, Ivanov):
    """Minimize (1/n) Σ loss(yᵢ, f(xᵢ) + b) subject to ‖f‖ ≤ `max_norm`.

    `regularization_` is a penalty λ at which `TikhonovRegressor` finds the same function.

    Parameters
    ----------
    max_norm : float, sequence or "auto"
        The bound on ‖f‖. Leave-one-out cross-validation chooses it from a sequence, or for "auto"
        from a wide grid.
    kernel, gamma, degree, coef0, loss, fit_intercept, rank, max_memory, random_state, verbose
        As for `TikhonovRegressor`.

    Attributes
    ----------
    max_norm_ : float, or one per target
        The bound that was chosen.
    regularization_, rkhs_norm_, norm_bound_, kernel_, gamma_, rank_, solver_
        As for `TikhonovRegressor`.
    approximation_error_, path_, loo_residuals_, expansion_, n_features_in_, feature_names_in_
        As for `TikhonovRegressor`.
    """


class TikhonovClassifier(KernelClassifier, Tikhonov):
    """`TikhonovRegressor` on labels of ±1: one function for two classes, or else one per class.

    The functions of all classes share λ, and their squared norms add up to `rkhs_norm_`².

    Parameters
    ----------
    regularization
        As for `TikhonovRegressor`.
    loss : "squared", "logistic", "hinge" or "absolute"
        "hinge" gives a support vector machine. Only the first two have `predict_proba`.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each row of a class; "balanced" makes all classes count the same
        in total. Probabilities are then those for classes in such proportions.
    kernel, gamma, degree, coef0, fit_intercept, rank, max_memory, random_state, verbose
        As for `TikhonovRegressor`.

    Attributes
    ----------
    classes_ : array
        The classes, in increasing order.
    regularization_, rkhs_norm_, norm_bound_, kernel_, gamma_, rank_, solver_
        As for `TikhonovRegressor`.
    approximation_error_, path_, loo_residuals_, expansion_, n_features_in_, feature_names_in_
        As for `TikhonovRegressor`.
    """

    def __init__(
        self,
        *,
        regularization: ArrayLike = "auto",
        kernel: Any = "auto",
        gamma: ArrayLike = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        loss: str = "squared",
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        rank: int | str = "auto",
        max_memory: float = 2.0,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            regularization=regularization,
            kernel=kernel,
            gamma=gamma,
            degree=degree,
            coef0=coef0,
            loss=loss,
            fit_intercept=fit_intercept,
            rank=rank,
            max_memory=max_memory,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight


class IvanovClassifier(KernelClassifier, Ivanov):
    """`TikhonovClassifier` with the bound `max_norm` in place of a penalty.

    Parameters
    ----------
    max_norm
        As for `IvanovRegressor`.
    loss, class_weight
        As for `TikhonovClassifier`.
    kernel, gamma, degree, coef0, fit_intercept, rank, max_memory, random_state, verbose
        As for `TikhonovRegressor`.

    Attributes
    ----------
    max_norm_ : float
        The bound that was chosen.
    classes_ : array
        The classes, in increasing order.
    regularization_, rkhs_norm_, norm_bound_, kernel_, gamma_, rank_, solver_
        As for `TikhonovRegressor`.
    approximation_error_, path_, loo_residuals_, expansion_, n_features_in_, feature_names_in_
        As for `TikhonovRegressor`.
    """

    def __init__(
        self,
        *,
        max_norm: ArrayLike = "auto",
        kernel: Any = "auto",
        gamma: ArrayLike = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        loss: str = "squared",
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        rank: int | str = "auto",
        max_memory: float = 2.0,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            max_norm=max_norm,
            kernel=kernel,
            gamma=gamma,
            degree=degree,
            coef0=coef0,
            loss=loss,
            fit_intercept=fit_intercept,
            rank=rank,
            max_memory=max_memory,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight
