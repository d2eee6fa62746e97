"""The checks for functions that take arrays, and have no requirement for a finding to fail."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ermlab.checks import acceptance
from ermlab.checks.inputs import CheckInput
from ermlab.checks.registry import run_checks
from ermlab.core.arrays import Array, Floats, Ints, as_array
from ermlab.core.findings import Finding
from ermlab.core.frames import is_frame
from ermlab.tables.columns import Column
from ermlab.tables.readers import read_table
from ermlab.tables.table import readable_columns

_MAX_COLUMNS = 200
_ON_TRAINING_ROWS = (
    "For independent rows, keep one of each group or stretch, or use certify on "
    "held-out rows with groups=."
)


def check_training_rows(
    X: Any, y: Array, accept: str | Sequence[str], *, has_classes: bool
) -> tuple[Finding, ...]:
    """Refuse rows that are not independent, and return the other findings.

    A leak is among those: it leaves a bound true, of a model that may be useless.
    """
    columns, inputs = _columns(X, len(y))
    data = CheckInput(
        columns=columns,
        y=y.astype(float),
        has_classes=has_classes,
        inputs=inputs,
        n_train=None,
        options=(),
        remedy=_ON_TRAINING_ROWS,
    )
    findings = acceptance.accept(run_checks(data) if inputs else [], accept)
    acceptance.refuse_serious(finding for finding in findings if finding.kind != "target_leak")
    return tuple(findings)


def check_scores(
    y: Array, scores: Array, losses: Floats, groups: Ints | None, accept: str | Sequence[str]
) -> list[Finding]:
    """Refuse classes and their scores if they are not independent, and return any notes."""
    data = CheckInput(
        columns={"scores": Column("scores", "number", scores.astype(float))},
        y=y.astype(float),
        has_classes=True,
        predictions=["scores"],
        groups=groups,
        losses=losses,
        options=(),
        remedy="Pass groups=, with the case or the stretch of rows that each row belongs to.",
    )
    acceptance.refuse_serious(findings := acceptance.accept(run_checks(data), accept))
    return findings


def _columns(X: Any, n_rows: int) -> tuple[dict[str, Column], list[str]]:
    """Return the columns, with those of a frame's index, and the names of the others."""
    if is_frame(X):
        table = read_table(X)
        names = [name for name in table.names if name not in table.grid.unnamed][:_MAX_COLUMNS]
        read = {c.name: c for c in readable_columns(table, [*names, *table.grid.unnamed])}
        return read, [name for name in names if name in read]
    if hasattr(X, "tocsr"):
        X = X.tocsr()[:, :: 1 + X.shape[1] // _MAX_COLUMNS].toarray()
    cells = as_array(X, "X").reshape(n_rows, -1)
    columns = {}
    for j in range(0, cells.shape[1], 1 + cells.shape[1] // _MAX_COLUMNS):
        name, values = f"X[:, {j}]", cells[:, j]
        columns[name] = (
            Column(name, "number", np.where(np.isfinite(values), values, np.nan).astype(float))
            if cells.dtype.kind in "biuf"
            else Column(name, "text", np.array(list(map(str, values)), object))
        )
    return columns, list(columns)
