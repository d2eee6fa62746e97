"""A diagnosis on the columns of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ermlab.io.tables import Table
from ermlab.studies import training
from ermlab.studies.diagnosis.result import Diagnosis
from ermlab.studies.diagnosis.run import LEAST_ROWS, diagnose
from ermlab.studies.estimators import check_task


def diagnose_table(
    model: Any,
    table: Table,
    target: str,
    *,
    task: training.Task | None,
    drop: Sequence[str],
    **options: Any,
) -> Diagnosis:
    """Encode the table as an audit does, but from all rows. `options` are those of `diagnose`."""
    column = training.Target.find(table, target, task)
    rows = column.labelled_rows(table, LEAST_ROWS)
    data = training.prepare(table.take(rows), column, task, drop)
    check_task(model, data.task, data.task_reason)
    result = diagnose(model, data.X, data.y, task=data.task, **options)
    notes = training.left_out_notes(data.schema, len(table) - len(rows))
    return replace(result, notes=result.notes + notes)
