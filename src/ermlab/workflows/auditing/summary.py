"""What an audit records of its rows: counts, findings, periods, and where the model errs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ermlab.core import text
from ermlab.core.findings import Finding
from ermlab.core.labels import Labels
from ermlab.core.privacy import may_show
from ermlab.core.row_index import as_words
from ermlab.core.task import Output
from ermlab.evaluation.held_out import HeldOut
from ermlab.interpolation.spikes import number_points
from ermlab.plotting.twins_view import local_means
from ermlab.reports.results import Backtest, DataSummary, ErrorProfile, one_or_all
from ermlab.table_models.reference_models import N_JOBS
from ermlab.tables.column_findings import describe_column
from ermlab.tables.encoding import NumberEncoder
from ermlab.tables.new_rows import unknown_values
from ermlab.workflows.auditing import folds, resampling, timeline
from ermlab.workflows.auditing.fits import Fit
from ermlab.workflows.auditing.sources import WEIGHT, Setup
from ermlab.workflows.auditing.split import Split
from ermlab.workflows.options import AuditOptions

# The findings on how ermlab encodes the features, which say nothing of a model that gets its own.
_ON_ENCODING = "missing_values", "pooled_categories", "columns_left_out"


def describe(setup: Setup, fit: Fit, options: AuditOptions) -> tuple[DataSummary, list[Finding]]:
    """Return which rows and columns the audited model got, and what a reader should know."""
    split = setup.split
    train, test, encoder = split.train.data, split.test, split.train.schema.encoder
    columns = {c.name: describe_column(train.features[c.name], c) for c in encoder.columns}
    left_out, inputs = dict(encoder.left_out), split.input_names
    notes = [f for f in split.train.findings() if not _is_settled_by_backtest(f, split)]
    notes += [*(test.findings if split.has_test_table else ()), *_unknown_values(split)]
    if fit.given_columns is not None:
        unused = dict.fromkeys(columns, "the model does not take it")
        columns = dict.fromkeys(fit.given_columns, "given to the model as it is")
        left_out = {name: why for name, why in (left_out | unused).items() if name not in columns}
        notes, inputs = [f for f in notes if f.kind not in _ON_ENCODING], list(columns)
    repeated_inputs, repeated_rows = _count_repeats(split)
    n_unseen = 0
    if train.task.classes is not None and test.labels is not None:
        n_unseen = int((test.labels.codes_in(train.task.classes) < 0).sum())
    if split.folds is not None and test.labels is not None:
        n_unseen = len(test) - folds.count_shared(test.labels.codes, split.folds)
    data = DataSummary(
        table=str(train.origin),
        sha256=setup.hashes[0],
        joined_sha256=setup.tables[0].grid.source.joined_sha256,
        read_as=train.origin.description,
        target=train.target.name,
        rows=len(test) + (len(train) if split.folds is None else 0),
        rows_without_target=len(train.without_target)
        + split.has_test_table * len(test.without_target),
        by=one_or_all(setup.held_out.by),
        group=train.group,
        weight=test.extras[WEIGHT].name if WEIGHT in test.extras else None,
        prevalence=options.prevalence and float(options.prevalence),
        time=test.extras[timeline.TIME].name if split.is_backtest else None,
        test_table=str(test.origin) if split.has_test_table else None,
        test_sha256=setup.hashes[1] if split.has_test_table else None,
        task=train.task.kind.value,
        task_reason=train.task.reason,
        classes=None if train.task.classes is None else list(train.task.classes.names),
        folds=None if split.folds is None else int(split.folds[-1]) + 1,
        train_rows=len(train),
        test_rows=len(test),
        test_groups=None if test.groups is None else len(test.groups.classes),
        rows_not_sampled=split.rows_not_sampled,
        repeated_inputs=repeated_inputs,
        repeated_rows=repeated_rows,
        unseen_class_rows=n_unseen,
        features=list(columns),
        columns=columns,
        left_out=left_out,
        inputs=inputs,
        y_range=None if options.y_range is None else list(map(float, options.y_range)),
        ranges={} if setup.ranged is None else {n: list(r) for n, r in setup.ranged.ranges.items()},
    )
    return data, [*_on_held_out_rows(data, has_twins=options.twins), *notes]


def backtest(split: Split, fit: Fit) -> Backtest | None:
    if not split.is_backtest:
        return None
    extras, periods = split.test.extras, resampling.refit_periods(split)
    return Backtest(
        time=extras[timeline.TIME].name,
        series=extras[timeline.SERIES].name if timeline.SERIES in extras else None,
        periods=[timeline.describe(split.test.take(rows)) for rows in periods],
        refitted=fit.learner is not None and len(periods) > 1,
    )


def error_profile(split: Split, held_out: HeldOut, fit: Fit) -> ErrorProfile | None:
    """Return the model's mean error along the input that says most about the target."""
    takes, j = Output.NUMBERS if split.task.is_regression else Output.LABELS, split.telling_input
    (rows,) = held_out.read([fit.on_held_out], takes)
    counted = rows.weights_or_ones > 0
    x, weights = split.X_test[counted, j].astype(float), rows.weights_or_ones[counted]
    _, mean_weights, counts = local_means(x, weights)
    x, error = (
        local_means(x, weights * values)[1] / mean_weights
        for values in (x, rows.errors(takes)[counted])
    )
    shown = np.array([may_show(n) for n in counts])
    return ErrorProfile(split.input_names[j], x[shown], error[shown]) if shown.any() else None


def _unknown_values(split: Split) -> Iterator[Finding]:
    for encoder in split.train.schema.encoder.columns:
        if isinstance(encoder, NumberEncoder) and not encoder.marks_gaps:
            column = split.test.features[encoder.name]
            for unknown in unknown_values(split.test.origin, encoder, column):
                yield replace(unknown, message=f"Among the held-out rows, {unknown.message}")


def _is_settled_by_backtest(finding: Finding, split: Split) -> bool:
    """Return whether a finding only suspects the order in time that the user has declared."""
    if not split.is_backtest:
        return False
    is_of_times = finding.columns == (split.test.extras[timeline.TIME].name,)
    return finding.kind == "time_order" or (finding.kind == "identifier" and is_of_times)


def _count_repeats(split: Split) -> tuple[int, int]:
    """Count the held-out rows that have the inputs of a training row, and its label too."""
    if split.folds is not None:
        inputs = number_points(split.X_test, N_JOBS)[1].astype(np.int64)
        rows = inputs * len(inputs) + np.unique(split.test.y, return_inverse=True)[1]
        return folds.count_shared(inputs, split.folds), folds.count_shared(rows, split.folds)
    y = [split.train.y, split.test.y]
    if split.classes is not None:
        y = [Labels.of(labels, "y").codes_in(split.classes) for labels in y]
    labels, codes = np.unique(np.concatenate(y), return_inverse=True)
    codes_train, codes_test = np.split(codes, [len(y[0])])
    index, inputs_train = number_points(split.train.X, N_JOBS)
    inputs_test = index.find(as_words(split.X_test))
    rows_train = inputs_train.astype(np.int64) * len(labels) + codes_train
    rows_test = inputs_test.astype(np.int64) * len(labels) + codes_test
    return int(np.count_nonzero(inputs_test >= 0)), int(np.isin(rows_test, rows_train).sum())


def _on_held_out_rows(data: DataSummary, *, has_twins: bool) -> Iterator[Finding]:
    held_out = text.count(data.test_rows or 0, "held-out row")
    if data.rows_not_sampled:
        yield Finding(
            "sampled",
            f"To bound its memory, the audit works on "
            f"{'a random sample' if data.time is None else 'the latest rows'}: "
            f"{data.train_rows:,} training rows and {held_out}. The other "
            f"{data.rows_not_sampled:,} are not used.",
        )
    if data.unseen_class_rows:
        yield Finding(
            "unknown_class",
            f"The class of {data.unseen_class_rows:,} of {held_out} occurs in no training row, "
            "so no model can learn it from them. Check its spelling.",
            (str(data.target),),
        )
    if data.repeated_inputs and has_twins:
        yield Finding(
            "repeated_rows",
            f"In {data.repeated_inputs:,} of {held_out} the inputs repeat those of a training "
            f"row, and both twins answer from memory. In {data.repeated_rows:,} the label repeats "
            "too.",
        )
