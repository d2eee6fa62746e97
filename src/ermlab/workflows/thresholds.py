"""A guaranteed threshold, from a table of truths and scores."""

from dataclasses import replace

from ermlab.checks import acceptance
from ermlab.checks.registry import run_checks
from ermlab.core.errors import InputError
from ermlab.core.task import Output
from ermlab.evaluation.from_tables import read_predictions, read_truths, read_weights
from ermlab.evaluation.threshold_rates import ThresholdCertificate
from ermlab.evaluation.thresholds import threshold_for
from ermlab.metrics.eval_set import Groups
from ermlab.tables.truths import read_groups
from ermlab.workflows import checking, selection
from ermlab.workflows.options import SignOffOptions

_OPTIONS = "group", "stretch", "weight", "where"  # Those that a finding may advise.


def threshold_from_table(
    options: SignOffOptions, levels: dict[str, float | None]
) -> tuple[float, str, ThresholdCertificate]:
    """As `choose_threshold`, with the rule in words between its two results.

    There is no gate for a serious finding to fail, so it is refused.
    """
    wanted, accepted = (
        [str(options.truth), str(options.prediction)],
        acceptance.read_accepted(options.accept),
    )
    table = selection.open_table(options.data, options, wanted)
    table, grouping = selection.with_stretches(table, options)
    options = replace(options, **grouping)
    table, truth, (name,) = selection.truth_and_predictions(
        table, wanted[0], wanted[1:], are_classes=True
    )
    if truth == name:
        raise InputError(
            f"The truths and the scores must be different columns; got {truth!r} twice."
        )
    at, held_out = read_truths(table, truth, Output.RANKING)
    labelled, held_out = table.take(at), replace(held_out, positive=options.positive)
    (rows,) = held_out.read([read_predictions(labelled, [name], [Output.RANKING])], Output.RANKING)
    group, weight = (
        None if n is None else table.choose(n) for n in (options.group, options.weight)
    )
    labels, doubts = (None, []) if group is None else read_groups(labelled, group)
    groups = Groups.of(
        None if labels is None else labels.codes, options.average, options.max_weight
    )
    checked = checking.of_predictions(
        labelled,
        replace(held_out, groups=groups),
        rows.errors(Output.RANKING),
        [name],
        [group, weight],
        has_classes=True,
    )
    flaws = run_checks(replace(checked, unweighted=weight is None, options=_OPTIONS))
    findings = acceptance.accept(
        [*table.grid.findings, *held_out.findings, *rows.findings, *doubts, *flaws], accepted
    )
    acceptance.refuse_serious(findings)
    rows = replace(rows, findings=tuple(findings), n_missing=len(table) - len(at), groups=groups)
    weights = None if weight is None else read_weights(labelled, weight)
    threshold, certificate = threshold_for(rows, levels, options.delta, weights)
    rule = f"{name} >= {threshold!r}"
    if levels["recall"] is None:  # It is the next float above a score, which rounding would undo.
        rule = f"{name} > {rows.predicted[rows.predicted < threshold].max()!s}"
    return threshold, rule, certificate
