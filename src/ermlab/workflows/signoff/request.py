"""What a sign-off is asked for: its metrics with their limits, and the models in the table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ermlab.core.errors import InputError
from ermlab.core.options import argument, option
from ermlab.core.task import Output
from ermlab.core.validation import check_number
from ermlab.metrics import registry
from ermlab.metrics.protocol import Metric
from ermlab.metrics.scores import MeanScore
from ermlab.tables.options import as_texts
from ermlab.tables.table import Table
from ermlab.workflows.signoff.reading import Predictor
from ermlab.workflows.signoff.requirements import Requirement


@dataclass(frozen=True)
class Request:
    """Each metric by its name, the name of the one that came as `loss`, and the requirements."""

    metrics: dict[str, Metric]
    loss_name: str | None
    requirements: list[Requirement]

    @classmethod
    def of(cls, loss: Any, metrics: Any, require: Any, options: Mapping[str, Any]) -> Self:
        """Return the loss, the metrics, and any other that a requirement names."""
        requirements = list(dict.fromkeys(map(Requirement.parse, as_texts(require))))
        wanted = list(metrics) if isinstance(metrics, list | tuple | set) else [metrics]
        wanted = [
            part
            for one in wanted
            if one is not None
            for part in (one.split(",") if isinstance(one, str) else [one])
        ]
        found, loss_name = {}, None
        if loss is not None:
            found[loss_name := registry.loss_name(loss)] = registry.make_loss(loss, **options)
        for given in (*wanted, *(requirement.metric for requirement in requirements)):
            if (name := registry.metric_name(given)) not in found:
                found[name] = registry.make_metric(given, **options)
        if not found:
            raise InputError(
                f"Say what to certify, such as {option('metrics', 'accuracy')}, "
                f"{option('require', 'recall>=0.8')} or {option('loss', 'brier')}."
            )
        if len({metric.takes.is_about_classes for metric in found.values()}) > 1:
            raise InputError(
                f"The metrics must all be for classes, or all for numbers; got {', '.join(found)}. "
                "Certify them in two runs."
            )
        registry.refuse_unused(found.values(), **options)
        return cls(found, loss_name, requirements)

    @classmethod
    def of_scores(cls, score_range: Any, require: Any) -> Self:
        requirements = list(dict.fromkeys(map(Requirement.parse, as_texts(require))))
        if others := [found for found in requirements if found.metric != "score"]:
            raise InputError(f'Scores have one metric, as in "score>=0.8"; got {others[0]}.')
        return cls({"score": MeanScore(score_range=score_range)}, None, requirements)

    def __post_init__(self) -> None:
        for requirement in self.requirements:
            requirement.check_direction(self.metrics[requirement.metric])

    @property
    def takes(self) -> Output:
        """The first metric's kind of output, which decides how the truths are read."""
        return next(iter(self.metrics.values())).takes


def find_models(
    table: Table, columns: Sequence[tuple[str, ...]], threshold: Any
) -> list[Predictor]:
    """Return the models in these columns. `threshold` is one for all, or maps columns to theirs."""
    if not isinstance(threshold, Mapping):
        return [Predictor(some, threshold) for some in columns]
    own = {table.choose(name): value for name, value in threshold.items() if name is not None}
    if strangers := own.keys() - {some[0] for some in columns}:
        raise InputError(
            f"{option('threshold')} must name a column of predictions; got {min(strangers)!r}."
        )
    return [Predictor(some, own.get(some[0], threshold.get(None))) for some in columns]


def names_only(metrics: Any) -> list[str]:
    """Return the metrics if all are given by name, and else none."""
    listed = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    return listed if all(isinstance(metric, str) for metric in listed) else []


def distinct_columns(columns: Sequence[str | None]) -> list[str]:
    names = [name for name in columns if name is not None]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"{option('truth')}, {option('prediction')} and {option('against')} must name "
            f"different columns; got {twice[0]!r} twice."
        )
    return names


def time_column(time: str, used: Sequence[str]) -> str:
    if time in used:
        raise InputError(
            f"{option('time')} must name a column of its own, since the order of the rows must not "
            f"depend on their outcomes; got {time!r}, which is scored. Name the column of dates."
        )
    return time


def refuse_beside_score(options: Mapping[str, Any]) -> None:
    if extra := [name for name, value in options.items() if value is not None]:
        raise InputError(
            f"{option('score')} is for scores that need no truth; {option(extra[0])} does not go "
            "with it. Leave one out."
        )


def check_max_risk(max_risk: Any, request: Request, *, is_difference: bool) -> float | None:
    if max_risk is None:
        return None
    if request.loss_name is None:
        raise InputError(
            f"{option('max_risk')} is the limit on {option('loss')}, and there is none. For a "
            f"metric, pass a limit such as {option('require', 'recall>=0.8')}."
        )
    return check_number(max_risk, argument("max_risk"), -math.inf if is_difference else 0)
