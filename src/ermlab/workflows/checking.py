"""A table of predictions as the checks see it, for sign-offs and thresholds alike."""

from collections.abc import Collection

import numpy as np

from ermlab.checks.inputs import CheckInput
from ermlab.core.arrays import Floats
from ermlab.evaluation.held_out import HeldOut
from ermlab.tables.table import Table, readable_columns

MAX_OTHER_COLUMNS = 100


def of_predictions(
    table: Table,
    held_out: HeldOut,
    losses: Floats,
    predictions: Collection[str],
    named: Collection[str | None],
    *,
    has_classes: bool,
) -> CheckInput:
    """Describe the scored rows of a `table`. Options have `named` some of its other columns."""
    truth, n, groups = held_out.truth, len(held_out), held_out.groups
    own = [*predictions, *filter(None, named)]
    others = [name for name in table.names if name not in (*own, *truth.columns)]
    wanted = [name for name in (*own, *others[:MAX_OTHER_COLUMNS]) if name not in truth.columns]
    y = None
    if held_out.has_truth:
        is_text = has_classes or truth.values.dtype.kind not in "biuf"
        y, has_classes = (truth.labels.codes if is_text else truth.values).astype(float), is_text
    sample = None if groups is None else groups.by_class
    design = groups if sample is None else sample.design
    return CheckInput(
        columns={column.name: column for column in readable_columns(table, dict.fromkeys(wanted))},
        y=y,
        has_classes=has_classes and y is not None,
        predictions=predictions,
        named=set(filter(None, named)),
        groups=None
        if design is None or design.are_rows
        else np.unique(design.codes[:n], return_inverse=True)[1],
        times=None if held_out.timeline is None else held_out.timeline.times,
        losses=np.asarray(losses, float),
        unweighted=design is None or design.weights is None,
        is_labelled=None if held_out.human is None else ~np.isnan(held_out.human),
        is_positive=None if sample is None else sample.is_positive[:n],
    )
