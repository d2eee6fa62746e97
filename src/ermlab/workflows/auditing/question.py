"""What an audit is asked: the metrics that suit its task, and the limits on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ermlab.certificates.over_time import has_bound_in_order, require_bound_in_order
from ermlab.core.errors import InputError
from ermlab.core.options import option
from ermlab.core.task import Output
from ermlab.metrics.protocol import Metric
from ermlab.metrics.registry import Capped, make_metric, metric_name
from ermlab.workflows.auditing.predictions import DecisionRule, Predictions
from ermlab.workflows.auditing.split import Split
from ermlab.workflows.signoff.request import Request

# The metrics that have a paired bound, and that no constant can make perfect.
_FOR_COMPARISONS = "accuracy balanced_accuracy auc zero_one brier rmse mae squared absolute"


@dataclass(frozen=True, kw_only=True)
class Question:
    """The options of these names, for the rows of a `split`."""

    split: Split
    rule: DecisionRule
    metrics: Any
    require: Any
    y_range: tuple[float, float] | None
    cap: float | None
    tolerance: float | None

    def request(self, predicted: Predictions) -> Request:
        """Return the metrics that the user names, or else those that suit such predictions."""
        options = {"y_range": self.y_range, "cap": self.cap, "tolerance": self.tolerance}
        wanted = self._defaults(predicted) if self._wants_defaults else self.metrics
        request, task = Request.of(None, wanted, self.require, options), self.split.task
        for name, metric in request.metrics.items():
            is_for_classes = metric.takes.is_about_classes
            if metric.takes is not Output.ANYTHING and is_for_classes == task.is_regression:
                raise InputError(
                    f"The metric {name} is for {'classes' if is_for_classes else 'numbers'}, but "
                    f"the task is {task}. Choose another {option('metrics')}, or set "
                    f"{option('task')}."
                )
            if self.split.is_backtest:
                require_bound_in_order(metric)
        return request

    def for_comparisons(self, request: Request) -> tuple[str, Metric]:
        """Return the metric by which rivals are compared: the user's first that suits, if any."""
        for name, metric in request.metrics.items():
            gives_enough = not self.split.is_backtest or not _needs_scores(metric)
            if name in _FOR_COMPARISONS.split() and gives_enough:
                return name, metric
        default = self._main_metric
        return metric_name(default), make_metric(default, y_range=self.y_range)

    def suits_difference(self, metric: Metric, other: Predictions) -> bool:
        """Return whether a model can be compared with another by this metric."""
        has_bound = not self.split.is_backtest or has_bound_in_order(metric, paired=True)
        return has_bound and other.gives(metric.takes)

    @property
    def share_of_delta(self) -> float:
        """A third class among the held-out rows ends the default metrics of two classes.

        Those are at most two thirds of the defaults. Their share of δ must not pass to the others,
        since the held-out labels would then choose it.
        """
        trained, found = self.split.train.task.classes or (), self.split.classes or ()
        return 1 / 3 if self._wants_defaults and len(trained) == 2 < len(found) else 1

    @property
    def _wants_defaults(self) -> bool:
        return self.metrics is None or self.metrics in ([], ())

    @property
    def _main_metric(self) -> str | Capped:
        """In time order, an error needs a limit. Without one, it is the training labels' spread."""
        if not self.split.task.is_regression:
            return "accuracy"
        if not self.split.is_backtest or self.y_range is not None:
            return "rmse"
        spread = float(f"{np.ptp(self.split.train.y):.3g}")
        return Capped("absolute", spread if self.cap is None else self.cap)

    def _defaults(self, predicted: Predictions) -> list[Any]:
        split, main = self.split, self._main_metric
        has_independent_rows = not split.is_backtest and split.test.groups is None
        if split.task.is_regression:
            others = ["mae", "r2"] if has_independent_rows else ["mae"]
            return [main, *others] if main == "rmse" else [main]
        names = [main] if split.is_backtest else [main, "balanced_accuracy"]
        if has_independent_rows and len(split.classes or ()) == 2 and predicted.scores is not None:
            names.append("auc")
        return [*names, "precision", "recall"] if self.rule.knows_positive else names


def _needs_scores(metric: Metric) -> bool:
    return metric.takes in (Output.RANKING, Output.SCORES, Output.PROBABILITIES)
