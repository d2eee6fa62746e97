"""Progressive validation: fit on the first rows, score the next block, refit, and so on.

Each loss is that of a model which has not seen its row. So on independent rows its expectation,
given the earlier rows, is that model's risk, and `bounds.progressive_upper` bounds a weighted mean
of these risks. That is the risk of drawing one of the models for each row, and for a convex loss
at least the risk of their average. The idea is from Blum, Kalai and Langford, "Beating the
hold-out: bounds for k-fold and progressive cross-validation".
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from ermlab import bounds
from ermlab.bounds.numbers import log_inverse_delta
from ermlab.bounds.rounding import ROUND_UP
from ermlab.certificates.certificate import Certificate
from ermlab.certificates.training import refits
from ermlab.certificates.training.refits import ProgressivePredictor, Refit, take_rows
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.labels import Classes, Labels
from ermlab.core.models import UserModel
from ermlab.core.seeds import seed_from
from ermlab.core.task import Output
from ermlab.core.validation import Seed, as_numbers, draw_seed, require_within
from ermlab.metrics.classification import BrierScore
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.mean_metric import MeanLoss
from ermlab.metrics.registry import AnyLoss, loss_name, make_loss
from ermlab.metrics.regression import AbsoluteError, SquaredError

N_FITS = 12
FIRST_SHARE = 0.25  # Of the rows, for the first fit.
_USELESS_SHARE = 0.2  # A model that was fitted on so few of the rows would get no weight.
_MAX_STAKE = 0.99  # As a share of the stake at which one loss could take all the wealth.
_MIN_ROWS = 2


def certify(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    loss: AnyLoss,
    y_range: Any,
    classes: Any,
    delta: float,
    random_state: Seed,
) -> tuple[ProgressivePredictor, Certificate]:
    """Return a predictor made of copies of the estimator, and an upper bound on its risk."""
    model, metric = UserModel.to_fit(estimator), _make_loss(loss, y_range)
    _check_model(model, metric)
    data = _TrainingRows.check(X, y, metric, classes)
    if random_state is None:
        random_state = seed_from(*refits.as_arrays(data.X), data.truth)
    seed, largest = draw_seed(random_state), metric.check_summable(len(data), data.n_classes)
    # A separate random stream, in case the data were simulated from the same seed.
    generator = np.random.default_rng([seed, *b"progressive"])
    order, edges = generator.permutation(len(data)), block_edges(len(data))

    fitted, losses = [], []
    for start, end in pairwise(edges):
        copy = model.unfitted_copy(int(generator.integers(2**31)))
        fitted.append(data.fit(copy, order[:start]))
        losses.append(metric.losses(data.scored_by(fitted[-1], order[start:end])))
    shares = (np.concatenate(losses) / largest).clip(0, 1)
    stakes, guesses = choose_stakes(shares, edges, delta)
    upper = bounds.progressive_upper(shares, stakes, guesses, delta=delta)
    weights = np.add.reduceat(stakes, edges[:-1] - edges[0]) / stakes.sum()

    predictor, qualifier, description = _combine(fitted, weights, data, seed)
    return predictor, Certificate(
        loss=metric.name,
        qualifier=metric.qualifier + qualifier,
        empirical=float(np.average(shares, weights=stakes)) * largest,
        upper=min(upper * ROUND_UP + _rounding(metric), 1.0) * largest,
        lower=None,
        max_loss=largest,
        delta=delta,
        n=len(shares),
        unit="validation row",
        method="progressive",
        seed=seed,
        assumptions=(
            *_ASSUMPTIONS,
            *_on_classes(data, are_declared=classes is not None),
            *metric.assumptions(),
            f"The claim is about the predictor returned with it: {description}.",
        ),
        baseline=metric.baseline(data.eval_set(np.arange(len(data)), data.truth)),
        terms=(("training rows", float(len(data))), ("fits", float(len(fitted)))),
    )


def block_edges(n_rows: int) -> Ints:
    """Return the number of rows of each fit, and then that of all rows."""
    first = math.ceil(FIRST_SHARE * n_rows)
    return np.unique(np.linspace(first, n_rows, N_FITS + 1).round().astype(np.intp))


def choose_stakes(losses: Floats, edges: Ints, delta: float) -> tuple[Floats, Floats]:
    """Return a stake and a guess for each loss in [0, 1]. Both depend on earlier losses only.

    The best stake grows with the distance of a model's risk below the bound. Risks tend to fall
    like the logarithm of the number of training rows, so the stakes rise like it. Their scale is
    the best one for the variance so far, bent to stay below the largest stake that is allowed.
    """
    counts = np.arange(1, len(losses) + 1)
    guesses = (0.5 + _sums_before(losses)) / counts
    variances = (0.25 + _sums_before((losses - guesses) ** 2)) / counts
    shape = np.log(edges[:-1] / (_USELESS_SHARE * edges[-1])).repeat(np.diff(edges))
    ideal = shape * np.sqrt(2 * log_inverse_delta(delta) / (variances * (shape**2).sum()))
    return np.minimum(-np.expm1(-ideal * (1 - guesses)), _MAX_STAKE) / (1 - guesses), guesses


_ASSUMPTIONS = (
    "The training rows are independent draws from the distribution that the model will meet.",
    "Nothing given was chosen by looking at these rows: not the estimator's arguments, the "
    "features and their preprocessing, the loss, the method, delta or the seed. What the estimator "
    "itself learns or tunes in its fit is covered.",
    "The estimator learns only from the rows that its fit is given, and predicts each row on its "
    "own.",
    "The seed, which shuffles the rows, was drawn at random, once. A seed that is always the same "
    "may fit the order of sorted rows badly, and then the bound fails more often.",
)


@dataclass(frozen=True, eq=False)
class _TrainingRows:
    """The inputs as the caller has them, and each row's number or its position among `classes`."""

    X: Any
    truth: Array
    classes: Classes | None
    metric: MeanLoss

    @classmethod
    def check(cls, X: Any, y: Any, metric: MeanLoss, declared: Any) -> Self:
        X, classes = refits.as_rows(X), None
        if metric.takes is Output.NUMBERS:
            truth: Array = as_numbers(y, "y")
            require_within(truth, _y_range(metric) or (-math.inf, math.inf))
        else:
            labels = Labels.of(y, "y")
            classes = labels.classes if declared is None else Classes.declared(declared)
            if ((truth := labels.codes_in(classes)) < 0).any():
                raise InputError(
                    f"Every true label must be one of the classes {list(classes.names)}; got "
                    f"{labels.classes.names[labels.codes[truth.argmin()]]!r}. List that class too."
                )
        if not refits.count_rows(X) == len(truth) >= _MIN_ROWS:
            raise InputError(
                f"X and y must have the same number of rows, at least {_MIN_ROWS}; got "
                f"{refits.count_rows(X):,} and {len(truth):,}."
            )
        if metric.takes is Output.PROBABILITIES and len(classes or ()) < 2:
            raise InputError(
                "The Brier score needs at least two classes; got one. List all in classes=."
            )
        return cls(X, truth, classes, metric)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    def fit(self, model: UserModel, rows: Ints) -> Refit:
        """Fit a model that learns nothing of the other rows, not even their classes."""
        X = take_rows(self.X, rows)
        if self.classes is None:
            return Refit.of_numbers(model, X, self.truth[rows], _y_range(self.metric))
        return Refit.of_labels(model, X, Labels(self.classes, self.truth).take(rows))

    def scored_by(self, refit: Refit, rows: Ints) -> EvalSet:
        X = take_rows(self.X, rows)
        if self.classes is None:
            return self.eval_set(rows, refit.predict(X))
        if self.metric.takes is Output.PROBABILITIES:
            return self.eval_set(rows, refit.predict_proba(X, self.classes))
        return self.eval_set(rows, refit.predict_codes(X, self.classes))

    def eval_set(self, rows: Ints, predicted: Array) -> EvalSet:
        return EvalSet(truth=self.truth[rows], predicted=predicted, n_classes=self.n_classes)


def _sums_before(values: Floats) -> Floats:
    return np.append(0, values[:-1].cumsum())


def _combine(
    fitted: list[Refit], weights: Floats, data: _TrainingRows, seed: int
) -> tuple[ProgressivePredictor, str, str]:
    """Return the predictor that the bound covers, the words for the claim, and its description."""
    copies = (
        f"{len(fitted)} copies of the estimator, fitted on {fitted[0].n_rows:,} to "
        f"{fitted[-1].n_rows:,} of the {len(data):,} rows"
    )
    if not _is_averaged(data.metric):
        return (
            refits.RandomizedPredictor(fitted, weights, data.classes, seed),
            ", on average over the predictor's random draws,",
            f"for each row it draws one of {copies}. No single copy is covered, nor their vote",
        )
    kind = refits.AveragedRegressor if data.classes is None else refits.AveragedClassifier
    return kind(fitted, weights, data.classes), "", f"a weighted average of {copies}"


def _is_averaged(metric: MeanLoss) -> bool:
    """Return whether the loss is convex, so that an average of models is no worse than a draw."""
    return isinstance(metric, SquaredError | AbsoluteError | BrierScore) and not metric.is_capped


def _make_loss(loss: AnyLoss, y_range: Any) -> MeanLoss:
    if y_range is None and isinstance(loss, str) and loss_name(loss) in ("squared", "absolute"):
        raise InputError(
            f'certify_training needs y_range=(low, high) for loss="{loss}", known without these '
            f'rows; got None. Without a range, pass loss=Capped("{loss}", cap) or Tolerance(t). '
            'For a classifier, pass loss="zero_one".'
        )
    return cast(MeanLoss, make_loss(loss, y_range=y_range))


def _check_model(model: UserModel, metric: MeanLoss) -> None:
    is_brier = isinstance(metric, BrierScore) and not metric.is_capped
    if not (is_brier or metric.takes in (Output.NUMBERS, Output.LABELS)):
        raise InputError(
            'method="progressive" takes the losses "zero_one" and "brier" of a classifier, and '
            f'"squared", "absolute", Capped and Tolerance of a regressor; got the {metric.name}. '
            "Use certify on held-out rows."
        )
    if model.task is not None and model.task.is_regression != (metric.takes is Output.NUMBERS):
        wanted = "squared" if model.task.is_regression else "zero_one"
        raise InputError(
            f"The loss must suit the estimator; {model.task.reason}, but got the {metric.name}. "
            f'Pass loss="{wanted}".'
        )
    if is_brier and not hasattr(model.estimator, "predict_proba"):
        raise InputError(
            f"The Brier score takes probabilities, but {model.name} has no predict_proba. Pass "
            'loss="zero_one".'
        )
    if isinstance(model.estimator, BaseEstimator) and get_tags(model.estimator).input_tags.pairwise:
        raise InputError(
            f"X must hold each row's own features; {model.name} takes a precomputed matrix of all "
            "pairs of rows. Give it the kernel or the distance as a function."
        )
    if model.unfitted_copy(seed=0).is_fitted:
        raise InputError(
            f"The estimator must start unfitted; a copy of this {model.name} keeps what it has "
            "learned, perhaps from these rows. Pass one with no fitted or frozen part."
        )


def _on_classes(data: _TrainingRows, *, are_declared: bool) -> tuple[str, ...]:
    """The Brier score depends on the number of classes. An error rate covers unseen ones too."""
    if data.classes is None or data.metric.takes is not Output.PROBABILITIES:
        return ()
    whose = "" if are_declared else ", which are those of the training rows"
    return (f"No class can occur but {list(data.classes.names)}{whose}.",)


def _y_range(metric: MeanLoss) -> tuple[float, float] | None:
    return metric.y_range if isinstance(metric, SquaredError | AbsoluteError) else None


def _rounding(metric: MeanLoss) -> float:
    """Return the most that rounding the average to floats adds to a loss scaled to [0, 1]."""
    if not _is_averaged(metric):
        return 0.0
    low, high = _y_range(metric) or (0.0, 1.0)
    return 8 * N_FITS * math.ulp(max(abs(low), abs(high))) / (high - low)
