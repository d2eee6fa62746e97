"""The models that an audit assesses: the user's, an incumbent, or one of ermlab's own."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ermlab.core import torch_models
from ermlab.core.arrays import Array, Floats, as_array
from ermlab.core.class_codes import needs_class_codes
from ermlab.core.errors import InputError
from ermlab.core.labels import Classes, Labels
from ermlab.core.models import UserModel, blamed_on
from ermlab.core.options import option
from ermlab.core.task import Output, Task
from ermlab.core.validation import as_column, as_floats, as_numbers
from ermlab.metrics.inputs import read_eval_set
from ermlab.metrics.named_arrays import ClassOptions, NamedArray
from ermlab.model_files import load_with_schema
from ermlab.table_models.model_inputs import Form, ModelInputs
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Dataset
from ermlab.tables.schema import Schema
from ermlab.workflows.auditing.predictions import Learner, Predictions, in_class_order

PICKLE_SUFFIXES = ".joblib", ".pkl", ".pickle"


def is_model_file(name: str) -> bool:
    """Return whether text names the file of a model, and not a column or something to import."""
    return is_pickle(Path(name)) or name.lower().endswith(".safetensors")


def is_pickle(path: Path) -> bool:
    """Return whether a file's name says that loading it runs code. No other file is unpickled."""
    return any(suffix.lower() in PICKLE_SUFFIXES for suffix in path.suffixes)


@dataclass(frozen=True)
class Given:
    """A model as the user gives it, before the table is known. A file may bring a `schema`."""

    adapter: UserModel
    name: str
    is_fitted: bool
    schema: Schema | None = None

    @classmethod
    def open(cls, model: Any, *, has_test_table: bool) -> Self:
        """Accept an estimator, a PyTorch module or a file. A fitted one needs a test table."""
        schema = None
        if isinstance(model, str | os.PathLike):
            model, schema = _load(Path(model).expanduser())
        name = type(model[-1] if isinstance(model, Pipeline) and model.steps else model).__name__
        name = f"a pipeline of {name}" if isinstance(model, Pipeline) else name
        if torch_models.is_module(model) or (
            hasattr(model, "predict") and not hasattr(model, "fit")
        ):
            adapter, has_learned = UserModel(model), True
        else:
            adapter = UserModel.to_fit(model)
            has_learned = adapter.is_fitted
        if has_learned and not has_test_table:
            raise InputError(
                f"The model is already fitted, so {name} may have seen any rows that the audit "
                f"holds out. Pass {option('test')} with rows that it has never seen, or an "
                "unfitted model, or use ermlab.certify(model, X, y, metric=...)."
            )
        return cls(adapter, name, has_learned and _can_predict(model), schema)


@dataclass(frozen=True, kw_only=True)
class Model:
    """An estimator with the `inputs` that it takes.

    Attributes
    ----------
    came_fitted : bool
        Whether the user fitted it. It is then never fitted again.
    coded : Classes or None
        The class that each of 0, 1, … stands for, if the estimator knows only such codes.
    """

    adapter: UserModel
    name: str
    inputs: ModelInputs
    came_fitted: bool = False
    coded: Classes | None = None

    @classmethod
    def of(
        cls, given: Given, data: Dataset, columns: list[str], form: str | None, positive: Any
    ) -> Self:
        """Prepare a user's model for a dataset's task, and for these of its `columns`."""
        adapter, classes = given.adapter, data.task.classes
        adapter.check_task(data.task)
        inputs = ModelInputs.choose(adapter, form, columns, is_fitted=given.is_fitted)
        inputs = inputs.with_categories(data)
        if given.schema is not None:
            inputs = ModelInputs(Form.MATRIX, schema=given.schema)
        if torch_models.is_module(module := adapter.estimator):
            adapter = UserModel(
                torch_models.TorchRegressor(module)
                if classes is None
                else torch_models.TorchClassifier(module, list(range(len(classes))))
            )
        coded = _coded_classes(adapter, classes, positive) if given.is_fitted else None
        return cls(
            adapter=adapter,
            name=given.name,
            inputs=inputs,
            came_fitted=given.is_fitted,
            coded=coded,
        )

    def fit(self, train: TrainingSet, seed: int) -> Self:
        """Return a copy that is fitted on these rows, unless the model came fitted."""
        if self.came_fitted:
            inputs = replace(self.inputs, schema=self.inputs.schema or train.schema)
            return replace(self, inputs=inputs)._with_codes_settled(train.data)
        adapter = self.adapter.unfitted_copy(seed)
        inputs = self.inputs.learned(train)
        X, y, coded = inputs.of(train.data), train.y.copy(), None
        if train.data.labels is not None and needs_class_codes(adapter.estimator):
            y, coded = train.data.labels.codes.copy(), train.data.labels.classes
        with blamed_on(f"{adapter.name}.fit, where it gets {inputs}", _other_inputs()):
            adapter.estimator.fit(X, y)
        return replace(self, adapter=adapter, inputs=inputs, coded=coded)

    def predict(self, data: Dataset, task: Task, *, with_scores: bool = False) -> Predictions:
        """Return a fitted model's predictions. The `task` has all classes that can occur."""
        call = f"{self.adapter.name}.predict, where it gets {self.inputs}"
        X, scores = self.inputs.of(data), None
        with blamed_on(call, _other_inputs()):
            if task.classes is None:
                values = as_numbers(self._checked(X, Output.NUMBERS, len(data)), "prediction")
                return Predictions(self.name, values)
            labels = self._labels(X, data, task.classes)
            if with_scores:  # The model may have changed its inputs.
                scores = class_scores(self.adapter, self.inputs.of(data), task.classes, self.coded)
        return Predictions(self.name, labels, scores, self.adapter.has_probabilities)

    def learner(self, task: Task, seed: int) -> Learner:
        """Return the function that fits a copy on some rows, and predicts others."""
        return lambda train, test: self.fit(train, seed).predict(test, task, with_scores=True)

    def assumptions(self, role: str) -> str:
        """Return what a reader must know of how the model was used, in this `role`."""
        lines = [
            f"The {role} ({self.name}) came fitted. It is assumed never to have seen a held-out "
            "row, in training, tuning or preprocessing. ermlab cannot check that."
            if self.came_fitted
            else f"The {role} ({self.name}) came unfitted, and knew nothing of these rows. ermlab "
            "notices one that looks fitted, but cannot see all that a model holds."
        ]
        if self.inputs.form is not Form.MATRIX:
            lines.append(f"It is given {self.inputs}.")
        if isinstance(self.adapter.estimator, torch_models.TorchClassifier):
            lines.append(torch_models.AS_CLASSIFIER)
        if self.came_fitted and self.coded is not None:
            lines.append(f"Its classes, counted from 0, stand for {self.coded}, in this order.")
        return " ".join(lines)

    def _with_codes_settled(self, train: Dataset) -> Self:
        """Let the training rows decide where two conventions for the codes 0 and 1 disagree.

        The 1 may be the positive class or, as from `LabelEncoder`, the later in sorted order.
        """
        labels, classes = train.labels, train.task.classes
        if self.coded is None or labels is None or classes is None or self.coded == classes:
            return self
        is_right = self.predict(train, train.task).values == train.y
        recalls = np.bincount(labels.codes, is_right) / np.bincount(labels.codes)
        return self if recalls.mean() >= 0.5 else replace(self, coded=classes)

    def _checked(self, X: Any, kind: Output, n_rows: int) -> Array:
        predicted = as_array(self.adapter.output(X, kind), "prediction")
        if len(predicted) != n_rows:
            raise InputError(f"{n_rows:,} rows need as many predictions; got {len(predicted):,}.")
        return predicted

    def _labels(self, X: Any, data: Dataset, classes: Classes) -> Array:
        predicted = as_column(self._checked(X, Output.LABELS, len(data)), "prediction")
        if self.coded is not None:
            return Labels(self.coded, predicted.astype(np.intp)).to_array()
        # This refuses probabilities, and other codes for the classes.
        truth, prediction = NamedArray("y", data.y), NamedArray("prediction", predicted)
        read_eval_set(Output.LABELS, truth, prediction, ClassOptions(classes=classes))
        return predicted


def class_scores(
    model: UserModel, X: Any, classes: Classes, coded: Classes | None = None
) -> Floats | None:
    """Return probabilities or margins with a column for each class, if the model has any."""
    has_scores = model.has_probabilities or hasattr(model.estimator, "decision_function")
    if not has_scores or (coded is None and model.classes is None):
        return None
    own = coded or Classes.declared(model.classes)
    if model.has_probabilities:
        chances = as_floats(as_array(model.output(X, Output.RANKING), "scores"), "scores")
        return in_class_order(chances, own, classes, 0.0)
    if len(own) > 2 and "ovo" in model.parameters("decision_function_shape").values():
        return None
    margins = as_floats(as_array(model.estimator.decision_function(X), "scores"), "scores")
    margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return in_class_order(margins, own, classes, margins.min())


def _other_inputs() -> str:
    return f"{option('inputs')} sets the form: frame, numbers or matrix."


def _load(path: Path) -> tuple[Any, Schema | None]:
    if not path.is_file():
        raise InputError(f"The model's file {path} does not exist. Check the path.")
    if not is_pickle(path):
        try:
            return load_with_schema(path)
        except InputError as error:
            raise InputError(
                f"{error} If it is a joblib file whose code you trust, end its name in .joblib."
            ) from None
    with blamed_on(f"joblib.load of {path}"):
        return joblib.load(path), None


def _can_predict(model: Any) -> bool:
    """Return whether a model that has learned something is whole, and no pipeline half fitted."""
    try:
        if isinstance(model, Pipeline):
            check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _coded_classes(model: UserModel, classes: Classes | None, positive: Any) -> Classes | None:
    """Return what a fitted model's classes 0, 1, … stand for, if the table has other labels.

    Several classes are in sorted order, as from `LabelEncoder`. Of two, either could be the 1.
    """
    if classes is None or model.classes is None:
        return None
    own, codes = Classes.declared(model.classes), Classes(tuple(range(len(classes))))
    if own.keys != codes.keys or set(classes.keys) == set(codes.keys):
        return None
    if len(classes) > 2:
        return classes
    truth = NamedArray("the target", np.array(classes.names, object))
    is_second = ClassOptions(positive=positive).positive_key(truth) == classes.keys[1]
    return classes if is_second else Classes(classes.names[::-1])
