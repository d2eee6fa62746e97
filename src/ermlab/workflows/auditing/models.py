"""The models that an audit assesses: the user's, an incumbent, or one of ermlab's own."""

import inspect
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np

from ermlab.core import model_columns, torch_models
from ermlab.core.arrays import Array, Floats, as_array
from ermlab.core.class_codes import needs_class_codes
from ermlab.core.errors import InputError
from ermlab.core.files import file_sha256
from ermlab.core.findings import Finding
from ermlab.core.installed import versions
from ermlab.core.labels import Classes, Labels
from ermlab.core.libraries import adapted, is_onnx
from ermlab.core.models import UserModel, blamed_on
from ermlab.core.options import option
from ermlab.core.predictors import Predictor
from ermlab.core.seeds import global_seed
from ermlab.core.task import Output, Task
from ermlab.core.validation import as_column, as_floats, as_numbers
from ermlab.evaluation.predictions import Predictions
from ermlab.kernels.ensemble.estimators import takes_columns
from ermlab.metrics.inputs import read_eval_set
from ermlab.metrics.named_arrays import ClassOptions, NamedArray
from ermlab.model_files import load_with_schema
from ermlab.reports.results import ModelRecord
from ermlab.table_models import identity
from ermlab.table_models.model_inputs import Form, ModelInputs, Shuffled
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Dataset
from ermlab.tables.schema import Schema
from ermlab.workflows.auditing import probing
from ermlab.workflows.fitted_model import coded_classes
from ermlab.workflows.options import PICKLE_SUFFIXES


def is_model_file(name: str) -> bool:
    """Return whether text names the file of a model, and not a column or something to import."""
    return is_pickle(Path(name)) or is_onnx(Path(name)) or name.lower().endswith(".safetensors")


def is_pickle(path: Path) -> bool:
    """Return whether a file's name says that loading it runs code. No other file is unpickled."""
    return any(suffix.lower() in PICKLE_SUFFIXES for suffix in path.suffixes)


@dataclass(frozen=True, kw_only=True)
class Model:
    """A user's model, from how it is given (`open`) to its predictions (`prepared`, then `fit`).

    Attributes
    ----------
    record, libraries
        Which model it is, and the version of each package that it needs.
    has_learned : bool
        Whether the user fitted it, or a part of it.
    came_fitted : bool
        Whether the user fitted all of it. It is then never fitted again.
    inputs : ModelInputs
        What it is given.
    fallbacks : tuple of ModelInputs
        What it is given instead, in turn, if it fails on that.
    is_opaque : bool
        Whether neither the fitted model nor the user has said in which order it takes the columns.
    coded : Classes or None
        The class that each of 0, 1, … stands for, if the estimator knows only such codes.
    """

    adapter: UserModel
    record: ModelRecord
    libraries: Mapping[str, str]
    has_learned: bool
    came_fitted: bool
    inputs: ModelInputs
    fallbacks: tuple[ModelInputs, ...] = ()
    is_opaque: bool = False
    positive: Any = None
    coded: Classes | None = None

    @classmethod
    def open(cls, model: Any) -> Self:
        """Accept a model of any library, a function or a file."""
        schema, path, given = None, None, model
        if isinstance(model, str | os.PathLike):
            path = Path(model).expanduser()
            given, schema = _load(path)
        model = adapted(given)
        name = identity.model_name(model)
        cannot_fit = hasattr(model, "predict") and not hasattr(model, "fit")
        has_learned = (
            cannot_fit or torch_models.is_module(model) or UserModel.to_fit(model).is_fitted
        )
        record = ModelRecord(role="model", name=name)
        if path is not None:
            record = replace(record, file=str(path), sha256=file_sha256(path))
        elif has_learned and not inspect.isroutine(given):  # A function's pickle is only its name.
            record = replace(record, state=identity.state_hash(given))
        if schema is None:  # The parameters of ermlab's saved models may be learned from the rows.
            record = replace(record, parameters=identity.parameters(given))
        encodes_itself = schema is not None and takes_columns(given, schema)
        runtime = versions("onnxruntime") if path and is_onnx(path) else {}
        return cls(
            adapter=UserModel(model),
            record=record,
            libraries=identity.libraries(given) | runtime,
            has_learned=has_learned,
            came_fitted=has_learned and not UserModel(model).needs_fit,
            inputs=ModelInputs(Form.MATRIX, schema=schema, encodes_itself=encodes_itself),
        )

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def task(self) -> Task | None:
        """The task that the model is made for, if it says."""
        return self.adapter.task

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.inputs.findings

    @property
    def given_columns(self) -> tuple[str, ...] | None:
        """The table's own columns that the model gets, or None if it gets ermlab's matrix."""
        return None if self.inputs.form is Form.MATRIX else self.inputs.columns

    def prepared(self, train: Dataset, columns: list[str], form: str | None, positive: Any) -> Self:
        """Return the model for a dataset's task, and for these `columns`, in the user's order."""
        adapter, classes, estimator = self.adapter, train.task.classes, self.adapter.estimator
        if classes is not None or not isinstance(estimator, Predictor):  # Logit also fits shares.
            adapter.check_task(train.task)
        if is_module := torch_models.is_module(estimator):
            adapter = UserModel(
                torch_models.TorchRegressor(estimator)
                if classes is None
                else torch_models.TorchClassifier(estimator, list(range(len(classes))))
            )
        model = replace(self, adapter=adapter, positive=positive)
        if self.inputs.schema is not None:  # The model's file brought it.
            return model
        says = is_module or model_columns.states_its_inputs(estimator)
        is_opaque = self.came_fitted and not says and not adapter.feature_names
        is_fitted = self.came_fitted or (self.has_learned and says)
        inputs, *fallbacks = probing.candidates(
            adapter, train, columns, form, is_fitted=is_fitted, is_opaque=is_opaque
        )
        is_ordered = form is not None or train.insisted.issuperset(columns)
        return replace(
            model, inputs=inputs, fallbacks=tuple(fallbacks), is_opaque=is_opaque and not is_ordered
        )

    def fit(self, train: TrainingSet, seed: int) -> Self:
        """Return a copy that is fitted on these rows or, if it came fitted, tried out on them."""
        errors = []
        for inputs in self.inputs, *self.fallbacks:
            model = replace(self, inputs=inputs, fallbacks=())
            try:
                model = model._tried(train) if self.came_fitted else model._fitted(train, seed)
            except InputError as error:
                errors.append(error)
            else:
                return model._with_best_inputs(train.data, self.fallbacks)
        raise errors[0]

    def unfitted(self) -> Self | None:
        """Return the model as it was before its user fitted it, if it can be copied so."""
        estimator = self.adapter.estimator
        if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
            return None
        with blamed_on(f"Copying {self.name}"):
            is_fresh = not self.adapter.unfitted_copy(seed=0).is_fitted
        return replace(self, came_fitted=False) if is_fresh else None

    def predict(
        self,
        data: Dataset,
        task: Task,
        *,
        with_scores: bool = False,
        shuffled: Shuffled | None = None,
    ) -> Predictions:
        """Return a fitted model's predictions. The `task` has all classes that can occur."""
        X, scores = self.inputs.of(data, shuffled), None
        with self._blamed_on("predict"):
            if task.classes is None:
                values = as_numbers(self._checked(X, Output.NUMBERS, len(data)), "prediction")
                return Predictions(self.name, values)
            labels = self._labels(X, data, task.classes)
            if with_scores:  # The model may have changed its inputs.
                X = self.inputs.of(data, shuffled)
                scores = class_scores(self.adapter, X, task.classes, self.coded)
        return Predictions(self.name, labels, scores, self.adapter.has_probabilities)

    def assumptions(self, role: str) -> str:
        """Return what a reader must know of how the model was used, in this `role`."""
        state = "fitted" if self.came_fitted else "with fitted parts"
        lines = [
            f"The {role} ({self.name}) came {state}. It is assumed never to have seen a held-out "
            "row, in training, tuning or preprocessing. ermlab cannot check that."
            if self.has_learned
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

    def _fitted(self, train: TrainingSet, seed: int) -> Self:
        model = replace(self, inputs=self.inputs.learned(train))
        adapter, inputs = self.adapter.unfitted_copy(seed), model.inputs
        X, y, coded = inputs.of(train.data), train.y.copy(), None
        if train.data.labels is not None and needs_class_codes(adapter.estimator):
            y, coded = train.data.labels.codes.copy(), train.data.labels.classes
        with model._blamed_on("fit"), global_seed(seed):
            adapter.estimator.fit(X, y)
        return replace(self, adapter=adapter, inputs=inputs.read_by(adapter), coded=coded)

    def _tried(self, train: TrainingSet) -> Self:
        """Find out from the training rows what a fitted model gives, and for which class."""
        inputs = replace(self.inputs, schema=self.inputs.schema or train.schema)
        model, rows, classes = replace(self, inputs=inputs), train.data, train.task.classes
        if classes is None:
            model.predict(probing.sample(rows), train.task)
            return model
        adapter, X = self.adapter, inputs.of(rows)
        if adapter.classes is None and not adapter.has_probabilities:
            predictor = adapter.estimator
            if not isinstance(predictor, Predictor):
                predictor = Predictor(adapter.name, predictor.predict)
            with model._blamed_on("predict"):
                adapter = UserModel(predictor.as_classifier(X, classes))
        own = None if adapter.classes is None else Classes.declared(adapter.classes)
        truth = NamedArray("the target", np.array(classes.names, object))
        options = ClassOptions(positive=self.positive)
        coded = own and coded_classes(own, truth, options, Output.LABELS, may_guess=True)
        model = replace(model, adapter=adapter, coded=coded)
        predicted = model.predict(rows, train.task, with_scores=True)
        # The code 1 may be the positive class or, as from LabelEncoder, the later in sorted order.
        is_swapped = coded not in (None, classes) and probing.is_inverted(predicted, rows)
        return replace(model, coded=classes) if is_swapped else model

    def _with_best_inputs(self, train: Dataset, others: Sequence[ModelInputs]) -> Self:
        if not self.came_fitted or self.inputs.form is Form.MATRIX:
            return self
        rows = probing.sample(train)

        def predict(inputs: ModelInputs) -> Predictions:
            return replace(self, inputs=inputs).predict(rows, rows.task, with_scores=True)

        inputs = probing.best_inputs(predict, rows, self.inputs, others, self.is_opaque)
        return replace(self, inputs=inputs)

    def _blamed_on(self, method: str) -> AbstractContextManager[None]:
        is_own = hasattr(self.adapter.estimator, "fit")
        call = f"{self.adapter.name}.{method}" if is_own else self.name
        advice = f"{option('inputs')} sets the form: frame, numbers or matrix."
        advice += f" {option('features')} names the columns, in order."
        return blamed_on(f"{call}, where it gets {self.inputs}", advice)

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
        classes = with_model_classes(classes, self.adapter.classes)
        read_eval_set(Output.LABELS, truth, prediction, ClassOptions(classes=classes))
        return predicted


def with_model_classes(classes: Classes, own: Any) -> Classes:
    """Add the further classes of a fitted model, unless its `own` are mere codes for these."""
    known = classes if own is None else Classes.declared(own)
    return classes.extended(known) if set(classes.keys) <= set(known.keys) else classes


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
        return _in_class_order(chances, own, classes, 0.0)
    if len(own) > 2 and "ovo" in model.parameters("decision_function_shape").values():
        return None
    margins = as_floats(as_array(model.estimator.decision_function(X), "scores"), "scores")
    margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return _in_class_order(margins, own, classes, margins.min())


def _in_class_order(scores: Floats, own: Classes, classes: Classes, fill: float) -> Floats:
    """Return scores with a column for each of `classes`, from those with one for each of `own`."""
    if scores.ndim != 2 or scores.shape[1] != len(own):
        raise InputError(f"Scores must have a column for each of {own}; got shape {scores.shape}.")
    positions = own.positions(classes)
    return np.where(positions >= 0, scores[:, positions], fill)


def _load(path: Path) -> tuple[Any, Schema | None]:
    if not path.is_file():
        raise InputError(f"The model's file {path} does not exist. Check the path.")
    if is_onnx(path):
        return path, None
    if not is_pickle(path):
        try:
            return load_with_schema(path)
        except InputError as error:
            raise InputError(
                f"{error} If it is a joblib file whose code you trust, end its name in .joblib."
            ) from None
    with blamed_on(f"joblib.load of {path}"):
        return joblib.load(path), None
