"""`certify_training`: run the bounds that apply to an estimator, and certify the best result."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab.bounds.rounding import ROUND_UP
from ermlab.certificates.certificate import Certificate
from ermlab.certificates.training import network_bound, norm_bounds, occam, pac_bayes, progressive
from ermlab.certificates.training.kernel_classes import KernelClasses
from ermlab.certificates.training.prior_training import is_network
from ermlab.certificates.training.rows import TrainingRows, bounded_loss, check_model
from ermlab.certificates.training.setting import Setting, TrainingBound
from ermlab.checks.of_arrays import check_training_rows
from ermlab.core.errors import InputError
from ermlab.core.models import UserModel
from ermlab.core.seeds import seed_from
from ermlab.core.validation import Seed, check_choice, check_delta, check_number
from ermlab.histograms.estimators import Histogram
from ermlab.histograms.uninformative import LearnedNothingWarning
from ermlab.interpolation.base import Interpolator
from ermlab.kernels.machine import KernelMachine
from ermlab.metrics.registry import AnyLoss

TRAINING_METHODS = (
    "best",
    "pac_bayes",
    "rademacher",
    "covering",
    "stability",
    "occam",
    "progressive",
)

Method = Callable[[float], TrainingBound]  # The argument is the method's share of δ.


class _NotGiven(str):
    """The default loss, told apart from a "squared" that the caller passes for a classifier."""


_DEFAULT_LOSS = _NotGiven("squared")


def certify_training(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    domain: tuple[ArrayLike, ArrayLike] | None = None,
    y_range: tuple[float, float] | None = None,
    loss: AnyLoss = _DEFAULT_LOSS,
    delta: float = 0.05,
    method: str = "best",
    classes: ArrayLike | None = None,
    random_state: Seed = None,
    accept: str | Sequence[str] = (),
) -> tuple[Any, Certificate]:
    """Fit a model, and bound its true risk with no rows held out.

    The returned model is the one that the theorem covers, so it is a variant of what
    ``estimator.fit`` gives; fitting it again voids the certificate. For ermlab's kernel machines
    and histograms, each argument that is "auto" is chosen from a grid that is fixed beforehand, and
    the bound accounts for that choice. Any other estimator is fitted on more and more of the rows,
    and each copy is scored on rows that it has not seen. A `TorchNetClassifier`, a
    `TorchNetRegressor` or a scikit-learn MLP, alone or last in a pipeline, also takes "pac_bayes",
    which returns a network with random weights. A scikit-learn MLP is rebuilt in PyTorch from its
    layers, its `alpha` and any changed `learning_rate_init`. docs/training.md has the details.

    Parameters
    ----------
    estimator : anything with `fit` and `predict`
        Its arguments must have been chosen without these rows. It is not changed.
    X, y : arrays or data frames
        The training rows, and their labels. For "progressive" and for networks, `X` is whatever
        the estimator takes.
    domain, y_range : (low, high), optional
        Ranges known without these rows; rows outside them are refused. Each end of `domain` is one
        number or one per feature. "progressive" and networks ignore it; all else needs it.
        Only regression needs `y_range`.
    loss : str, Capped or Tolerance
        By default "squared" for a regressor, and "zero_one" for a classifier. "progressive" and
        networks also take "absolute" and "brier", and for a regressor `Capped` and `Tolerance`,
        which need no `y_range`.
    delta : float
        The probability with which the bound may fail.
    method : str
        "pac_bayes", "rademacher", "covering" or "stability" for a kernel machine, "occam" for a
        histogram, "pac_bayes" for a network, and "progressive" for any estimator. For a kernel
        machine or a histogram, "best" tries all of the first five that apply, and splits `delta`
        among them. For any other estimator it is "progressive".
    classes : array, optional
        Every class that can occur. By default those in `y`, which the certificate then assumes.
    random_state : int or NumPy generator, optional
        Seeds the kernel classifier that "pac_bayes" draws; there the default is the estimator's
        `random_state`. For "progressive" and for networks it seeds the order of the rows, the
        copies and all draws. Otherwise it is derived from the rows, so a second call gives the
        same bound. Trying several seeds to get a better number voids the guarantee.
    accept : str or list of str
        Findings that are false alarms, as in an audit. Otherwise rows that are clearly not
        independent, such as copies, are refused.

    Returns
    -------
    model : a fitted estimator of the same class, a `ProgressivePredictor` or a `StochasticNetwork`
        The last draws its weights at random. For a loss that is not convex, such as "zero_one",
        a `ProgressivePredictor` draws one of its copies. So two calls of `predict` may differ.
        An estimator of the same class can be saved by `save`. A kernel machine then has only the
        fitted attributes `kernel_`, `gamma_`, `rank_`, `rkhs_norm_` and `regularization_`. The last
        is NaN for a drawn classifier whose posterior was optimized without a penalty.
    certificate : Certificate
        An upper bound on the model's risk. Its `lower` is None.
    """
    delta, method = check_delta(delta), check_choice(method, "method", TRAINING_METHODS)
    check_number(delta, "Without held-out rows, delta", 1e-305)
    model = UserModel.to_fit(estimator)
    if loss is _DEFAULT_LOSS and model.task is not None and not model.task.is_regression:
        loss = "zero_one"
    obstacle = _why_not_kernel_or_histogram(estimator)
    by_refitting = {"progressive": progressive.certify} | (
        {"pac_bayes": network_bound.certify} if is_network(estimator) else {}
    )
    method = "progressive" if method == "best" and obstacle else method
    if method in by_refitting:
        check_model(model, bounded := bounded_loss(loss, y_range), method)
        data = TrainingRows.check(X, y, bounded, classes)
        findings = check_training_rows(data.X, data.truth, accept, has_classes=bool(data.classes))
        with _without_fit_advice():
            fitted, found = by_refitting[method](model, data, delta, data.seed(random_state))
        return fitted, replace(found, findings=(*found.findings, *findings))
    if obstacle:
        others = " or ".join(f'method="{name}"' for name in by_refitting)
        raise InputError(
            f'method="{method}" does not cover this fit: {obstacle}. Use {others}, or certify on '
            "held-out rows."
        )
    setting = Setting.check(estimator, X, y, domain, y_range, loss, classes)
    methods = _applicable(method, _methods_for(setting, random_state), type(estimator).__name__)
    findings = check_training_rows(
        X,
        setting.y if setting.classes is None else setting.labels,
        accept,
        has_classes=setting.classes is not None,
    )
    with _without_fit_advice():
        results = {name: run(delta / len(methods) / ROUND_UP) for name, run in methods.items()}
    winner = min(results, key=lambda name: results[name].upper)
    best = results[winner]

    metric, rows = setting.metric, setting.eval_set(best.model.predict(X))
    empirical, max_loss = float(metric.losses(rows).mean()), metric.limits(rows.n_classes)[1]

    def in_units(share: float) -> float:
        return min(share * ROUND_UP + setting.rounding, 1.0) * max_loss

    terms = dict(best.terms)
    if len(results) > 1:
        terms |= {f"{name} bound": in_units(found.upper) for name, found in results.items()}
    return best.model, Certificate(
        loss=metric.name,
        empirical=empirical,
        upper=in_units(best.upper),
        lower=None,
        max_loss=max_loss,
        delta=delta,
        n=len(setting),
        method=winner,
        seed=best.seed,
        assumptions=_assumptions(setting, best),
        baseline=metric.baseline(rows),
        unit="training row",
        findings=findings,
        terms=tuple((name, float(value)) for name, value in terms.items()),
    )


def _without_fit_advice() -> AbstractContextManager[None]:
    """Silence the many trial fits. The certificate itself shows what the model has learned."""
    return warnings.catch_warnings(action="ignore", category=LearnedNothingWarning)


def _why_not_kernel_or_histogram(estimator: Any) -> str | None:
    """Return why the theorems on kernel machines and histograms do not apply, or None."""
    name = type(estimator).__name__
    penalty = getattr(estimator, "regularization", None)
    has_no_penalty = isinstance(estimator, KernelMachine) and (
        0 in np.ravel(np.array(penalty, object)).tolist()
    )
    if isinstance(estimator, Interpolator) or has_no_penalty:
        return (
            f"this {name} interpolates{', with regularization=0' if has_no_penalty else ''}. Its "
            "bad twin has the same training error and a far worse risk, so no bound from that "
            "error can tell the two apart"
        )
    if not isinstance(estimator, Histogram | KernelMachine):
        return (
            "it has theorems for Tikhonov, Ivanov and plain histogram estimators, with no step "
            f"before them; got {name}"
        )
    if getattr(estimator, "class_weight", None) is not None:
        return "its theorems are for fits in which all rows count the same, with no class_weight"
    if isinstance(estimator, KernelMachine) and callable(estimator.kernel):
        return "it needs a kernel by name, since nothing shows that a function is bounded"
    return None


def _methods_for(setting: Setting, random_state: Seed) -> dict[str, Method | str]:
    """Return each method for this kind of estimator, or the reason why it does not apply."""
    if isinstance(setting.estimator, Histogram):
        return {"occam": lambda delta: occam.certify(setting, delta)}
    classes = KernelClasses(setting)
    seed = setting.estimator.random_state if random_state is None else random_state
    seed = seed_from(setting.X, setting.labels) if seed is None else seed
    by_norm = norm_bounds.NormBounds(classes)
    return {
        "pac_bayes": pac_bayes.why_inapplicable(classes)
        or (lambda d: pac_bayes.certify(classes, d, seed)),
        "rademacher": by_norm.why_inapplicable() or by_norm.by_rademacher,
        "covering": by_norm.why_inapplicable() or by_norm.by_covering,
        "stability": by_norm.why_inapplicable(stability=True) or by_norm.by_stability,
    }


def _applicable(method: str, methods: dict[str, Method | str], name: str) -> dict[str, Method]:
    usable = {key: run for key, run in methods.items() if not isinstance(run, str)}
    if method == "best" and usable:
        return usable
    if method in usable:
        return {method: usable[method]}
    reasons = [methods.get(method, f"it has no theorem for a {name}")]
    if method == "best":
        reasons = list(dict.fromkeys(methods.values()))
    others = " or ".join(f'method="{key}"' for key in (*usable, "progressive"))
    raise InputError(
        f'method="{method}" does not cover this fit: {"; ".join(map(str, reasons))}. Use {others}.'
    )


def _assumptions(setting: Setting, result: TrainingBound) -> tuple[str, ...]:
    if setting.classes is None:
        labels = (
            f"Every label that can occur lies in {list(setting.y_range or ())}, a range known "
            "without these rows."
        )
    else:
        labels = f"No class can occur but {setting.classes.tolist()}"
        labels += "." if setting.classes_declared else ", which are those of the training rows."
    return (
        "The training rows are independent draws from the distribution that the model will meet.",
        "Nothing given was chosen by looking at these rows: not the estimator's arguments, the "
        "features and their preprocessing, the method, delta or the seed.",
        "Every input that can occur lies in the declared domain, known without these rows.",
        labels,
        f"The claim is about the model returned with it: {result.model_description}.",
    )
