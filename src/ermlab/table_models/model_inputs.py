"""The forms in which a user's model can be given the rows of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer

from ermlab.core import text
from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.models import UserModel
from ermlab.core.options import argument, option
from ermlab.core.validation import check_choice
from ermlab.table_models.training import TrainingSet
from ermlab.tables.columns import Column, is_missing
from ermlab.tables.dataset import Dataset
from ermlab.tables.schema import Schema

_MICROSECONDS_PER_DAY = 86_400e6
# Those of CatBoost, scikit-learn and LightGBM.
_CATEGORY_OPTIONS = "cat_features", "categorical_features", "categorical_feature"


class Form(StrEnum):
    MATRIX = "matrix"  # Encoded by a schema: categories one-hot, missing values filled.
    FRAME = "frame"  # The table's own columns, by name.
    NUMBERS = "numbers"  # The table's own columns, as an array with NaN for what is missing.


@dataclass(frozen=True)
class ModelInputs:
    """What a model is given: these `columns` as they are, or the matrix that a `schema` encodes."""

    form: Form
    columns: tuple[str, ...] = ()
    schema: Schema | None = None
    categories: Mapping[str, list[str]] | None = None  # Of text, if the model needs that dtype.
    offsets: Array | float = 0.0  # Subtracted from the matrix, as the `findings` say.
    findings: tuple[Finding, ...] = ()

    @classmethod
    def choose(
        cls, model: UserModel, declared: str | None, columns: Sequence[str], *, is_fitted: bool
    ) -> Self:
        """Return the form that the user declares, or else the one that the model is made for.

        A model that was fitted elsewhere has never seen ermlab's encoding, so it does not get that.
        """
        names = model.feature_names if is_fitted else []
        if declared is not None:
            form = Form(check_choice(declared, argument("inputs"), list(Form)))
        elif names or any(map(_wants_columns, model.parts)):
            form = Form.FRAME
        else:
            form = Form.NUMBERS if is_fitted else Form.MATRIX
        own = {name.replace(" ", "_"): name for name in columns}  # As LightGBM records them.
        wanted = [name if name in columns else own.get(name, name) for name in names] or columns
        return cls(form, tuple(wanted), categories={} if _needs_categories(model) else None)

    def with_categories(self, train: Dataset) -> Self:
        """Return the inputs with the categories of the training rows, if the model needs any."""
        if self.categories is None:
            return self
        text_columns = (c for c in train.features.values() if c.kind == "text")
        return replace(
            self, categories={c.name: sorted({*c.values} - {None}) for c in text_columns}
        )

    def learned(self, train: TrainingSet) -> Self:
        """Return the inputs of a model that is to be fitted on these rows."""
        if self.form is not Form.MATRIX:
            return self
        offsets, findings = train.float32_offsets()
        return replace(self, schema=train.schema, offsets=offsets, findings=tuple(findings))

    def of(self, data: Dataset) -> Any:
        """Return these rows as a fresh matrix or frame, which the model may change."""
        if self.form is Form.MATRIX:
            assert self.schema is not None
            self._check_present(data, [column.name for column in self.schema.encoder.columns])
            return self.schema.encoder.encode(data.features) - self.offsets
        self._check_present(data, self.columns)
        if self.form is Form.FRAME:
            return _frame(data, self.columns, self.categories or {})
        if others := [name for name in self.columns if data.features[name].kind != "number"]:
            raise InputError(
                "A model that was fitted on an array gets the table's numbers as they are; "
                f"{text.listed(others)} holds none. Name its columns in order with "
                f"{option('features')}, or pass a pipeline that encodes them."
            )
        return np.column_stack([data.features[name].values.astype(float) for name in self.columns])

    def __str__(self) -> str:
        return {
            Form.MATRIX: "the table as a matrix of numbers",
            Form.FRAME: f"a data frame of {text.listed(self.columns)}",
            Form.NUMBERS: f"an array of {text.listed(self.columns)}, in this order",
        }[self.form]

    @staticmethod
    def _check_present(data: Dataset, names: Sequence[str]) -> None:
        for name in names:
            if name not in data.features:
                why = data.left_out.get(name, f"{data.origin} has no such feature")
                raise InputError(
                    f"The model needs the column {name!r}, but {why}. Pass a model that does "
                    f"without it, or correct the table, {option('features')} or {option('drop')}."
                )


def _wants_columns(part: Any) -> bool:
    """Return whether an estimator selects columns, or is told to treat some as categories."""
    settings = part.get_params() if hasattr(part, "get_params") else {}
    # A word, such as "from_dtype" or "auto", names no column.
    names_columns = (not isinstance(settings.get(name), str | None) for name in _CATEGORY_OPTIONS)
    return isinstance(part, ColumnTransformer) or any(names_columns)


def _needs_categories(model: UserModel) -> bool:
    """Return whether a model takes text only in pandas' category dtype."""
    return type(model.estimator).__module__.startswith(("lightgbm.", "xgboost."))


def _frame(data: Dataset, names: Sequence[str], categories: Mapping[str, list[str]]) -> Any:
    """Return rows of the user's own frame or, for a file, what pandas would have read."""
    if isinstance(data.frame, pl.DataFrame):
        return data.frame[data.origin.lines, list(names)]
    if data.frame is not None:
        positions = {str(name): k for k, name in enumerate(data.frame.columns)}
        return data.frame.iloc[data.origin.lines, [positions[name] for name in names]].copy()
    columns = {name: _typed(data.features[name]) for name in names}
    if find_spec("pandas") is None:
        return pl.DataFrame({n: v.tolist() if v.dtype == object else v for n, v in columns.items()})
    import pandas

    frame = pandas.DataFrame(columns).fillna(np.nan)
    for name in categories.keys() & set(frame.select_dtypes(exclude="bool")):
        known = frame[name].where(frame[name].isin(categories[name]))
        frame[name] = pandas.Categorical(known, categories[name])
    return frame


def _typed(column: Column) -> Array:
    """Return a column as dates, whole numbers or booleans if it holds those."""
    values = column.values
    if column.kind == "date":
        return (values * _MICROSECONDS_PER_DAY).round().astype("datetime64[us]")
    if is_missing(values).any():
        return values.copy()
    if column.kind == "text":
        words = {word: word.lower() for word in set(values)}
        if set(words.values()) <= {"true", "false"}:
            return np.array([words[word] == "true" for word in values])
    elif not (values % 1).any() and np.abs(values).max() < 2**53:
        return values.astype(np.int64)
    return values.copy()
