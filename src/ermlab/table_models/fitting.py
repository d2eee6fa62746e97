"""Fitting one model on a whole table."""

from dataclasses import dataclass, replace
from typing import Any

from ermlab.core import text
from ermlab.core.findings import Finding
from ermlab.core.options import argument
from ermlab.core.validation import SEED_LIMIT, Seed, draw_seed
from ermlab.networks import to_network
from ermlab.table_models.disclosure import disclosures
from ermlab.table_models.reference_models import BOOSTED_TWINS, TWINS, ReferenceModels
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Roles, read_dataset
from ermlab.tables.schema import Schema
from ermlab.tables.table import Table


@dataclass(frozen=True)
class FittedTable:
    """A model that can be saved, how it reads a table, the fit in words, and findings on it."""

    model: Any
    schema: Schema
    summary: list[str]
    findings: list[Finding]


def fit_table(
    table: Table, roles: Roles, kind: str, *, y_range: tuple[float, float] | None, seed: Seed
) -> FittedTable:
    """Fit one kind of model on all rows that have a target."""
    seed = draw_seed(seed)
    train, y_range = TrainingSet.encode(read_dataset(table, roles, least_rows=2)).within(y_range)
    as_network = kind in BOOSTED_TWINS  # Another library's trees can be saved only as that.
    train = train.in_network_precision() if as_network else train
    models = ReferenceModels.on(train, seed % SEED_LIMIT, y_range)
    model = models.fit(kind)
    if kind == "kernel_ensemble":  # It knows more categories than the matrix has.
        encoder = replace(train.schema.encoder, columns=model.features_.encoder.columns)
        train = replace(train, schema=replace(train.schema, encoder=encoder))
    if as_network:
        model = to_network(model, dtype=train.X.dtype)
    summary = [
        f"The task is {train.task}.",
        f"Fitted on {text.count(len(train.y), 'row')} with seed {seed}: {models.describe(kind)}.",
        *models.caveats(kind),
        *disclosures(model),
    ]
    findings = train.findings()
    if y_range is not None and kind not in TWINS:
        message = f"{argument('y_range')} places the twins' mirror. This kind does not clip to it."
        findings.append(Finding("unused_option", message))
    return FittedTable(model, train.schema, summary, findings)
