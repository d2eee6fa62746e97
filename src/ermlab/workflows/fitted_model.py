"""Running a fitted model on held-out arrays, for `certify`."""

from dataclasses import dataclass, replace
from typing import Any

from ermlab.core import torch_models
from ermlab.core.errors import InputError
from ermlab.core.labels import Classes
from ermlab.core.models import UserModel
from ermlab.core.task import Output
from ermlab.metrics.named_arrays import ClassOptions, NamedArray


@dataclass(frozen=True)
class ModelAnswer:
    """The true labels, the model's output for them, and how that output is to be read."""

    truth: Any
    output: Any
    options: ClassOptions
    assumptions: tuple[str, ...] = ()


def ask_model(
    model: Any,
    X: Any,
    y: Any,
    takes: Output,
    options: ClassOptions,
    threshold: float | None,
    groups: Any,
) -> ModelAnswer:
    """Return the output that a metric `takes`, or with a threshold the model's scores."""
    if torch_models.is_module(model):
        model = (
            torch_models.TorchClassifier(model, options.classes and options.classes.names)
            if takes.is_about_classes
            else torch_models.TorchRegressor(model)
        )
    asked = UserModel.to_ask(model)
    X, y = _labelled(model, X, y, groups)
    if options.classes is None and asked.classes is not None and takes.is_about_classes:
        options = replace(options, classes=Classes.declared(asked.classes))
    kind = takes if threshold is None else Output.RANKING
    if (
        kind in (Output.RANKING, Output.SCORES)
        and options.classes
        and (options.positive is not None or len(options.classes) > 2)
    ):
        # The model and the reader of its output must mean the same class.
        options = replace(options, positive=options.positive_key(NamedArray.of(y, "y")))
    output = asked.output(X, kind, options.classes, options.positive)
    is_module = isinstance(model, torch_models.TorchClassifier)
    return ModelAnswer(y, output, options, (torch_models.AS_CLASSIFIER,) if is_module else ())


def _labelled(model: Any, X: Any, y: Any, groups: Any) -> tuple[Any, Any]:
    """Return the inputs and the labels, which a `DataLoader` holds together."""
    if not torch_models.is_loader(X):
        if y is None:
            raise InputError("y must hold the labels of X; got None. Only a DataLoader needs none.")
        return X, y
    if not isinstance(model, torch_models.TorchRegressor) or y is not None or groups is not None:
        raise InputError(
            "A DataLoader goes with a PyTorch module, and with no y or groups, since it may "
            "shuffle its rows. Let it give (inputs, labels), or pass tensors."
        )
    return model.read_loader(X)
