"""Models that read tables: fit one, and predict with one from a file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ermlab.core import text
from ermlab.core.arrays import Array
from ermlab.core.checks import SEED_LIMIT, Seed, draw_seed
from ermlab.core.errors import InputError
from ermlab.io.model_files import load_with_schema
from ermlab.io.tables import Table
from ermlab.networks import ReluNetwork, to_network
from ermlab.preprocessing import Encoder, NumberColumn, Schema
from ermlab.studies import training
from ermlab.studies.zoo import Zoo


@dataclass(frozen=True)
class FittedTable:
    """A model that can be saved, how it reads a table, and what a user should know of the fit."""

    model: Any
    schema: Schema
    notes: list[str]


def fit_table(
    table: Table,
    target: str,
    kind: str,
    *,
    task: training.Task | None,
    drop: Sequence[str],
    y_range: tuple[float, float] | None,
    seed: Seed,
) -> FittedTable:
    """Fit one kind of model on all rows that have a target."""
    seed = draw_seed(seed)
    column = training.Target.find(table, target, task)
    rows = column.labelled_rows(table, least=2)
    data = training.prepare(table.take(rows), column, task, drop)
    as_network = kind.endswith("boosted")  # Another library's trees can be saved only as that.
    data = data.in_network_precision() if as_network else data
    zoo = Zoo(data.X, data.y, data.task, seed % SEED_LIMIT, data.declared_range(y_range))
    model = zoo.fit(kind)
    if as_network:
        model = to_network(model, dtype=data.X.dtype)
    notes = [
        f"{data.task.capitalize()}, because {data.task_reason}.",
        f"Fitted on {text.count(len(rows), 'row')} with seed {seed}: {zoo.describe(kind)}.",
        *training.left_out_notes(data.schema, len(table) - len(rows)),
    ]
    if y_range is not None and not kind.startswith(("good", "bad")):
        notes.append("--y-range places the twins' mirror. This kind does not clip to it.")
    return FittedTable(model, data.schema, notes)


def predict_table(file: Path, table: Table) -> tuple[Array, list[str]]:
    """Return a saved model's prediction for each row, and notes on cells that it had to guess."""
    model, schema = load_with_schema(file)
    encoder = _as_numbers(model, table) if schema is None else schema.encoder
    if not len(table):
        raise InputError(f"{table.path} must have at least one row below the column names.")
    columns = training.read_columns(table, encoder)
    notes = []
    for column in encoder.columns:
        unknown = np.flatnonzero(column.is_unknown(columns[column.name]))
        if not unknown.size:
            continue
        where = f"{text.count(unknown.size, 'row')}, first in row {table.row_numbers[unknown[0]]}"
        if schema is None:
            raise InputError(
                f"{column.name!r} is empty in {where}, and {file} holds no rule for gaps. "
                "Fill them in, or fit the model with ermlab fit."
            )
        notes.append(f"{column.name!r} is {column.if_unknown} in {where}.")

    X: Any = encoder.encode(columns)
    if isinstance(model, ReluNetwork):
        return (model.predict(X) if model.classes is None else model.predict_classes(X)), notes
    if hasattr(model, "feature_names_in_"):
        X = pl.DataFrame(dict(zip(model.feature_names_in_, X.T, strict=True)))
    return model.predict(X), notes


def input_names(model: Any, schema: Schema | None) -> list[str] | None:
    """Return what each input of a saved model is, if the file says."""
    if schema is not None:
        return schema.encoder.inputs
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    return None if names is None else list(names)


def _as_numbers(model: Any, table: Table) -> Encoder:
    """Return the encoder of a model that was saved from Python: numbers, with no gaps."""
    n_features = model.n_features if isinstance(model, ReluNetwork) else model.n_features_in_
    names = input_names(model, None) or table.names
    if len(names) != n_features:
        raise InputError(
            f"This model was saved without column names, so the table must hold just its "
            f"{n_features} features, in order; {table.path} has {len(names)} columns."
        )
    return Encoder(tuple(NumberColumn(name, math.nan, marks_gaps=False) for name in names), {})
