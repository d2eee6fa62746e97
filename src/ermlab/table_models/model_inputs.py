"""The forms in which a user's model can be given the rows of a table.

A pipeline does not get the columns that its `ColumnTransformer` drops. LightGBM and XGBoost get the
category dtype, with the levels that they were fitted on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from importlib.util import find_spec
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.compose import ColumnTransformer

from ermlab.core import model_columns, text
from ermlab.core.arrays import Array, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.frames import is_frame
from ermlab.core.libraries import as_pandas
from ermlab.core.models import UserModel
from ermlab.core.options import argument, option
from ermlab.core.validation import check_choice
from ermlab.kernels.ensemble.inputs import ParsedColumns
from ermlab.table_models import frame_columns
from ermlab.table_models.training import TrainingSet
from ermlab.table_models.user_frames import Cells, FileFrame, find
from ermlab.tables.dataset import Dataset
from ermlab.tables.schema import Schema
from ermlab.tables.table import Table

# Those of CatBoost, scikit-learn and LightGBM.
_CATEGORY_OPTIONS = "cat_features", "categorical_features", "categorical_feature"

Shuffled = tuple[Sequence[str], Ints]  # Columns, and the order of rows to take them from.


class Form(StrEnum):
    MATRIX = "matrix"  # Encoded by a schema: categories one-hot, missing values filled.
    FRAME = "frame"  # The table's own columns, by name.
    NUMBERS = "numbers"  # The table's own columns, as an array with NaN for what is missing.


def with_user_frame(data: Dataset, table: Table, given: Any) -> Dataset:
    """Return the rows of a `table` with what the user has `given` for it: a frame or a path."""
    if not table.grid.source.is_file:
        return replace(data, frame=given if is_frame(given) else None)
    has_commas = any(column.number_format.mark == "," for column in data.features.values())
    decimal = table.grid.source.options.decimal or ("," if has_commas else ".")
    return replace(data, frame=FileFrame(table.grid, decimal, table.as_text))


@dataclass(frozen=True)
class ModelInputs:
    """What a model is given: these `columns` as they are, or the matrix that a `schema` encodes.

    Attributes
    ----------
    labels : mapping
        What the model calls each column. ermlab's name may lack blanks, or be a position.
    is_by_name : bool
        Whether the model has named these columns, and so their order.
    categories : mapping or None
        The levels of each column that must have pandas' category dtype, if the model needs it.
    parsed : set of str
        The columns of a file that get ermlab's numbers or dates if pandas leaves them as text.
    cells : Cells
        How a file is read. Blanks are skipped if the model's names show that its user did so.
    offsets : array or float
        Subtracted from the matrix, as the `findings` say.
    encodes_itself : bool
        Whether the model is a saved kernel ensemble, which takes the schema's parsed columns.
    """

    form: Form
    columns: tuple[str, ...] = ()
    schema: Schema | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    is_by_name: bool = False
    categories: Mapping[str, Sequence[Any]] | None = None
    parsed: frozenset[str] = frozenset()
    cells: Cells = Cells.AS_OPTIONS_SAY
    offsets: Array | float = 0.0
    findings: tuple[Finding, ...] = ()
    encodes_itself: bool = False

    @classmethod
    def choose(
        cls, model: UserModel, declared: str | None, columns: Sequence[str], *, is_fitted: bool
    ) -> Self:
        """Return the form that the user declares, or else the one that the model is made for.

        A model that was fitted elsewhere has never seen ermlab's encoding, so it does not get that.
        """
        if declared is not None:
            form = Form(check_choice(declared, argument("inputs"), list(Form)))
        elif model.feature_names or _selections(model):
            form = Form.FRAME
        else:
            form = Form.NUMBERS if is_fitted else Form.MATRIX
        needs_categories = model_columns.needs_category_dtype(model.estimator)
        return cls(form, tuple(columns), categories={} if needs_categories else None)

    def matched(self, model: UserModel, train: Dataset) -> Self:
        """Return the inputs with the columns that a model names, in its order and its spelling."""
        if self.form is Form.MATRIX:
            return self
        frame = _whole_frame(train, self.cells)
        present = list(self.columns) if frame is None else frame.columns
        own = {name: present[j] for name in self.columns if (j := find(name, present)) is not None}
        spellings = {label: name for name, label in own.items()} | {name: name for name in own}
        found = model_columns.columns_named_in(model.estimator, list(spellings))
        if self.form is Form.NUMBERS and not any(found.values()):
            found = {}  # The user overrules names that the table does not have.
        _check_present(train, [name for name, label in found.items() if label is None])
        listed = {name for columns in _selections(model) for name in columns}
        labels = {spellings[label]: label for label in found.values()} or {
            name: name if name in listed else label for name, label in own.items()
        }
        is_file = isinstance(train.frame, FileFrame)
        skips = is_file and any(labels[n] == n and str(own[n]).startswith(" ") for n in labels)
        cells = Cells.SKIPPING_BLANKS if skips and self.cells is not Cells.PLAIN else self.cells
        inputs = replace(
            self, columns=tuple(labels), labels=labels, is_by_name=bool(found), cells=cells
        )
        if is_file and (frame is None or (train.frame.is_piped and train.origin.source.sep)):
            message = (
                f"pandas cannot read {train.origin} again, so your model gets cells that ermlab "
                "has trimmed. If that changes what it predicts, pass a data frame or a plain file."
            )
            inputs = replace(inputs, findings=(Finding("file_format", message),))
        # A stray ? in the other table must not turn a column of numbers into text.
        kinds = zip(labels, inputs._rows(train.take(slice(1))).schema.dtypes(), strict=True)
        return replace(inputs, parsed=frozenset(name for name, kind in kinds if kind.is_numeric()))

    def with_parsed_values(self, train: Dataset) -> Self:
        """Return the inputs for a model that fails on numbers or dates that are left as text."""
        if self.form is not Form.FRAME or not isinstance(train.frame, FileFrame):
            return self
        kinds = zip(self.columns, self._rows(train.take(slice(1))).schema.dtypes(), strict=True)
        names = [n for n, k in kinds if not k.is_temporal() and train.features[n].kind != "text"]
        if not (names := [name for name in names if name not in self.parsed]):
            return self
        message = (
            f"Your model fails on {text.listed(names)} as the text that pandas reads, so it gets "
            "the numbers or dates that ermlab reads."
        )
        note = Finding("number_format", message, tuple(names))
        return replace(self, parsed=self.parsed.union(names), findings=(*self.findings, note))

    def with_categories(self, train: Dataset, fitted: UserModel | None = None) -> Self:
        """Return the inputs with the levels that a `fitted` booster had, or else those of text."""
        if self.categories is None or self.form is not Form.FRAME or find_spec("pandas") is None:
            return self
        frame = as_pandas(self._rows(train).to_native())
        values = [frame_columns.distinct(column) for _, column in frame.items()]
        if fitted is None:
            is_text = [dtype.kind == "O" and dtype.name != "category" for dtype in frame.dtypes]
            levels = {int(j): values[j] for j in np.flatnonzero(is_text)}
        else:
            levels = model_columns.category_levels(fitted.estimator, values)
        return replace(self, categories={self.columns[j]: own for j, own in levels.items()})

    def read_by(self, fitted: UserModel) -> Self:
        """Return the inputs without the columns that a model has dropped when it was fitted."""
        labels = [self.labels.get(name, name) for name in self.columns]
        used = model_columns.columns_named_in(fitted.estimator, labels).values()
        if self.form is not Form.FRAME or not used or None in used:
            return self
        return replace(self, columns=tuple(self.columns[labels.index(label)] for label in used))

    def learned(self, train: TrainingSet) -> Self:
        """Return the inputs of a model that is to be fitted on these rows."""
        if self.form is not Form.MATRIX:
            return self
        offsets, findings = train.float32_offsets()
        return replace(self, schema=train.schema, offsets=offsets, findings=tuple(findings))

    def of(self, data: Dataset, shuffled: Shuffled | None = None) -> Any:
        """Return these rows as a fresh matrix or frame, which the model may change."""
        moved, order = shuffled or ((), np.empty(0, int))
        features = {n: c.take(order) if n in moved else c for n, c in data.features.items()}
        if self.form is Form.MATRIX:
            assert self.schema is not None
            names = (column.name for column in self.schema.encoder.columns)
            _check_present(data, [name for name in names if name not in data.features])
            if self.encodes_itself:
                return ParsedColumns.of(features, self.schema.encoder)
            return self.schema.encoder.encode(features) - self.offsets
        rows = self._rows(data)
        for name, label in zip(self.columns, rows.columns, strict=True):
            if name in moved:
                rows = frame_columns.reordered(rows, label, order)
        if self.form is Form.NUMBERS:
            data = replace(data, features=features)
            pairs = zip(self.columns, rows.iter_columns(), strict=True)
            return np.column_stack([_numbers(name, column, data) for name, column in pairs])
        if not self.categories:
            return rows.to_native()
        frame = as_pandas(rows.to_native())
        for name, levels in self.categories.items():
            label = frame.columns[self.columns.index(name)]
            frame[label] = frame_columns.categorical(frame[label], levels)
        return frame

    def __str__(self) -> str:
        return {
            Form.MATRIX: "the table as a matrix of numbers",
            Form.FRAME: f"a data frame of {text.listed(self.columns)}",
            Form.NUMBERS: f"an array of {text.listed(self.columns)}, in this order",
        }[self.form]

    def _rows(self, data: Dataset) -> nw.DataFrame[Any]:
        """Return a copy of the user's own cells or, if there are none to be had, of ermlab's."""
        whole = _whole_frame(data, self.cells)
        present = list(data.features) if whole is None else whole.columns
        found = {name: find(name, present) for name in self.columns}
        _check_present(data, [name for name, j in found.items() if j is None])
        if whole is None:
            rows = frame_columns.parsed_frame([data.features[name] for name in self.columns])
        else:
            rows = whole[:, [j for j in found.values() if j is not None]][data.origin.positions]
            rows = rows.clone()
        if isinstance(data.frame, FileFrame):
            for name, (label, kind) in zip(self.columns, rows.schema.items(), strict=True):
                if name in self.parsed and name in data.features and not kind.is_numeric():
                    rows.to_native()[label] = frame_columns.typed_values(data.features[name])
        pairs = zip(self.columns, rows.columns, strict=True)
        return rows.rename({label: self.labels.get(name, label) for name, label in pairs})


def _check_present(data: Dataset, missing: Sequence[str]) -> None:
    for name in missing:
        why = data.left_out.get(name, f"{data.origin} has no such feature")
        raise InputError(
            f"The model needs the column {name!r}, but {why}. Pass a model that does without it, "
            f"or correct the table, {option('features')} or {option('drop')}."
        )


def _selections(model: UserModel) -> list[list[str]]:
    """Return the names in each choice of columns that a model makes, or takes for categories."""
    given = []
    for part in model.parts:
        settings = part.get_params() if hasattr(part, "get_params") else {}
        # A word, such as "from_dtype" or "auto", names no column.
        given += [v for n in _CATEGORY_OPTIONS if not isinstance(v := settings.get(n), str | None)]
        if isinstance(part, ColumnTransformer):
            given += [columns for *_, columns in part.transformers]
    return [[name for name in np.ravel(own).tolist() if isinstance(name, str)] for own in given]


def _whole_frame(data: Dataset, cells: Cells) -> nw.DataFrame[Any] | None:
    frame = data.frame
    native = frame.read(cells) if isinstance(frame, FileFrame) else frame
    return None if native is None else nw.from_native(native, eager_only=True)


def _numbers(name: str, own: nw.Series[Any], data: Dataset) -> Array:
    if own.dtype.is_numeric() or own.dtype == nw.Boolean:
        return own.cast(nw.Float64).to_numpy()
    if name not in data.features or data.features[name].kind != "number":
        raise InputError(
            f"A model that was fitted on an array gets the table's numbers as they are; {name!r} "
            f"holds none. Name its columns in order with {option('features')}, or pass a pipeline "
            "that encodes them."
        )
    return data.features[name].values.astype(float)
