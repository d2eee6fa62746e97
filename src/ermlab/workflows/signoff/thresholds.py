"""A guaranteed threshold, from a table of truths and scores."""

from dataclasses import replace

from ermlab.certificates import Certificate
from ermlab.core.errors import InputError
from ermlab.core.task import Output
from ermlab.evaluation.thresholds import threshold_for
from ermlab.tables.table import Table
from ermlab.workflows.signoff.reading import Evaluation, Predictor


def threshold_from_table(
    table: Table,
    truth: str,
    prediction: str,
    levels: dict[str, float | None],
    positive: str | None,
    delta: float,
) -> tuple[float, str, Certificate]:
    """As `choose_threshold`, with the rule in words between its two results.

    There is no gate for a serious finding to fail, so it is refused.
    """
    truth, model = table.choose(truth), Predictor((table.choose(prediction),))
    if truth == model.name:
        raise InputError(
            f"The truths and the scores must be different columns; got {truth!r} twice."
        )
    evaluation = Evaluation.read(table, truth, Output.RANKING, by=None, group=None)
    (rows,) = evaluation.eval_sets(Output.RANKING, [model], positive)
    findings = (*evaluation.findings, *rows.findings)
    if serious := [finding for finding in findings if finding.is_serious]:
        raise InputError(serious[0].message)
    threshold, certificate = threshold_for(replace(rows, findings=findings), levels, delta)
    rule = f"{model.name} >= {threshold!r}"
    if levels["recall"] is None:  # It is the next float above a score, which rounding would undo.
        rule = f"{model.name} > {rows.predicted[rows.predicted < threshold].max()!s}"
    return threshold, rule, certificate
