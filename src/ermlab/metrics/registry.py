"""Every metric by its name, what else users may pass as `loss`, and from either to a metric."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

from numpy.typing import ArrayLike

from ermlab.core.arrays import Array, as_written
from ermlab.core.errors import InputError
from ermlab.core.options import argument, either, option, option_like
from ermlab.core.validation import check_number
from ermlab.metrics import classification, errors, ranking, rates, regression
from ermlab.metrics.mean_metric import MeanLoss
from ermlab.metrics.protocol import Metric

METRICS: dict[str, type[Metric]] = {
    "squared": regression.SquaredError,
    "absolute": regression.AbsoluteError,
    "tolerance": regression.LargeErrorRate,
    "zero_one": classification.ErrorRate,
    "brier": classification.BrierScore,
    "log": classification.LogLoss,
    "hinge": classification.HingeLoss,
    "accuracy": rates.Accuracy,
    "balanced_accuracy": rates.BalancedAccuracy,
    "precision": rates.Precision,
    "recall": rates.Recall,
    "specificity": rates.Specificity,
    "npv": rates.NegativePredictiveValue,
    "f1": rates.F1,
    "auc": ranking.AreaUnderCurve,
    "rmse": errors.RootMeanSquaredError,
    "mae": errors.MeanAbsoluteError,
    "mape": errors.MeanAbsolutePercentageError,
    "r2": errors.RSquared,
    "q90": errors.ErrorPercentile,  # And any other percentile.
}
LOSSES = "squared", "absolute", "tolerance", "zero_one", "brier", "log", "hinge"
_SYNONYMS = {"mse": "squared", "mae": "absolute", "error": "zero_one", "log_loss": "log"}
_SYNONYMS |= {"roc_auc": "auc", "auroc": "auc", "sensitivity": "recall", "ppv": "precision"}
_PERCENTILE = re.compile(r"q(\d\d?(?:\.\d+)?)")


@dataclass(frozen=True)
class Loss:
    """Your own loss, with the largest value that it can take.

    Parameters
    ----------
    function : callable
        ``function(y_true, y_pred)`` of two arrays returns one value in [0, `upper`] per row.
        Small dtypes are widened first, so that its arithmetic does not wrap around.
    upper : float
        It must hold for every row that could occur, and is checked on the rows given.
    """

    function: Callable[[Array, Array], ArrayLike]
    upper: float

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"function must be callable; got {self.function!r}.")
        object.__setattr__(self, "upper", check_number(self.upper, "upper", 0, ends="(]"))


@dataclass(frozen=True)
class Tolerance:
    """The loss that is 1 if a prediction is off by more than `t`, and else 0.

    An error that exceeds `t` only by the rounding of floats, as 1.1 - 1.0 exceeds 0.1, is none.

    Parameters
    ----------
    t : float
        The largest error that counts as none, in the units of the labels.
    """

    t: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "t", check_number(as_written(self.t), "A tolerance", 0))


@dataclass(frozen=True)
class Capped:
    """The smaller of `loss` and `cap`: for targets with no known range, and for "log" loss.

    Parameters
    ----------
    loss : str, Loss, Tolerance or Capped
        The names are "squared", "absolute", "zero_one", "brier", "hinge", and "log" or "log_loss".
    cap : float
        A positive number, in the units of `loss`.
    """

    loss: "AnyLoss"
    cap: float

    def __post_init__(self) -> None:
        loss_name(self.loss)
        check_number(self.cap, "cap", 0, ends="(]")


AnyLoss: TypeAlias = str | Loss | Tolerance | Capped


def loss_name(loss: AnyLoss) -> str:
    """Return the key in `METRICS` of a loss as the user gives it, or "loss" for their own."""
    if isinstance(loss, Capped | Tolerance | Loss):
        return metric_name(loss)
    name = _SYNONYMS.get(_plain(loss), _plain(loss))
    if name not in LOSSES or not isinstance(loss, str):
        objects = either(
            python=", or Capped(loss, cap), Tolerance(t) or Loss(function, upper)", command_line=""
        )
        advice = f" That is a metric: pass {option('metric', name)}." if name in METRICS else ""
        raise InputError(
            f"{argument('loss')} must be one of {', '.join(LOSSES)}{objects}; got {loss!r}.{advice}"
        )
    return name


def metric_name(metric: AnyLoss) -> str:
    """Return the name under which results hold a metric or a loss, as the user gives it."""
    match metric:
        case Capped():
            return loss_name(metric.loss)
        case Tolerance():
            return "tolerance"
        case Loss():
            return "loss"
    name = _plain(metric)
    name = name if name in METRICS else _SYNONYMS.get(name, name)
    percentile = _PERCENTILE.fullmatch(name)
    if name not in METRICS and not (percentile and float(percentile[1]) >= 1):
        advice = "Average precision has no bound here. " if name == "average_precision" else ""
        raise InputError(
            f"{argument('metric')} must be one of {', '.join(METRICS)}; got {metric!r}. "
            f"{advice}In place of q90, any percentile of the absolute error from q1 will do."
        )
    return name


def make_loss(loss: AnyLoss, **options: Any) -> Metric:
    """As `make_metric`, for what must be a loss."""
    return make_metric(
        loss_name(loss) if not isinstance(loss, Capped | Tolerance | Loss) else loss, **options
    )


def make_metric(given: AnyLoss, **options: Any) -> Metric:
    """Return a metric or a loss as the user gives it, with those `options` that it takes."""
    metric = _build(given, {name: value for name, value in options.items() if value is not None})
    if metric.lacks_range and (name := metric_name(given)) in LOSSES:
        remedy = either(
            python=f'Capped("{name}", cap)',
            command_line="--cap C to count a row's loss as at most C",
        )
        if "y_range" in metric.options:
            known, other = (
                option_like("y_range", "low", "high"),
                "rmse" if name == "squared" else "mae",
            )
            remedy = (
                f"{known}, a range of labels known without these rows, or {remedy}. Or use "
                f"{option('metric', other)}, whose approximate interval needs neither, and put any "
                f"limit on it in {option('require')}, with {option('approximate')}"
            )
        raise InputError(
            f"A certificate needs a loss with an upper limit; {metric.name} has none. "
            f"Pass {remedy}."
        )
    return metric


def refuse_unused(metrics: Iterable[Metric], **options: Any) -> None:
    """Refuse an option that means nothing to any of the metrics, since the user expects it to."""
    kinds = {type(metric): metric.name for metric in metrics}
    for key, value in options.items():
        if value is not None and not any(_takes_option(kind, key) for kind in kinds):
            users = [
                option("loss" if name in LOSSES else "metric", name)
                for name, kind in METRICS.items()
                if _takes_option(kind, key)
            ]
            raise InputError(
                f"{option(key)} goes with "
                f"{', '.join(users[:4])}{' and others' if users[4:] else ''}; it means nothing to "
                f"the {' or the '.join(kinds.values())}. Leave it out."
            )


def _plain(name: object) -> str:
    return str(name).strip().lower().replace("-", "_").replace("²", "2")


def _takes_option(kind: type[Metric], name: str) -> bool:
    if name == "threshold":
        return kind.takes.is_labels
    if name == "positive":
        return kind.takes.is_about_classes
    return name in kind.options


def _build(given: AnyLoss, options: dict[str, Any]) -> Metric:
    match given:
        case Capped():
            is_name = isinstance(given.loss, str)
            inner = cast(
                MeanLoss, _build(loss_name(given.loss) if is_name else given.loss, options)
            )
            return replace(inner, cap=min(inner.cap, float(given.cap)))
        case Tolerance():
            if options.get("tolerance", given.t) != given.t:
                raise InputError(
                    f"There can be one tolerance; got {given} and {options['tolerance']}. Leave "
                    f"out {option('tolerance')}."
                )
            return regression.LargeErrorRate(tolerance=given.t)
        case Loss():
            return regression.CustomLoss(function=given.function, upper=given.upper)
    name = metric_name(given)
    if percentile := _PERCENTILE.fullmatch(name):
        return errors.ErrorPercentile(percent=float(percentile[1]))
    kind = METRICS[name]
    return kind(**{key: value for key, value in options.items() if key in kind.options})
