"""A diagnosis on the columns of a table."""

from dataclasses import replace
from typing import Any

from ermlab.io.tables import Table
from ermlab.studies.diagnosis.result import Diagnosis
from ermlab.studies.diagnosis.run import LEAST_ROWS, diagnose
from ermlab.studies.estimators import check_task
from ermlab.studies.tabular.features import Roles
from ermlab.studies.tabular.notes import training_notes
from ermlab.studies.tabular.target import Target
from ermlab.studies.tabular.training import prepare


def diagnose_table(model: Any, table: Table, roles: Roles, **options: Any) -> Diagnosis:
    """Encode the table as an audit does, but from all rows. `options` are those of `diagnose`."""
    target = Target.find(table, roles.target, roles.task)
    data = prepare(table.take(target.labelled_rows(table, LEAST_ROWS)), target, roles)
    check_task(model, data.task, data.task_reason)
    result = diagnose(model, data.X, data.y, task=data.task, **options)
    return replace(result, notes=result.notes + training_notes(table, data))
