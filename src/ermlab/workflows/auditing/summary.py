"""What an audit says of its rows: counts, assumptions and findings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ermlab.core import text
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.core.row_index import as_words
from ermlab.interpolation.spikes import number_points
from ermlab.table_models.reference_models import N_JOBS
from ermlab.tables.column_findings import describe_column
from ermlab.tables.encoding import NumberEncoder
from ermlab.tables.new_rows import unknown_values
from ermlab.workflows.auditing import sources, timeline
from ermlab.workflows.auditing.contenders import Incumbent
from ermlab.workflows.auditing.predictions import DecisionRule
from ermlab.workflows.auditing.records import DataSummary
from ermlab.workflows.auditing.scores import Scorer
from ermlab.workflows.auditing.split import Split
from ermlab.workflows.auditing.subject import Subject


def summarize(
    scorer: Scorer,
    hashes: list[str],
    ranges: dict[str, tuple[float, float]],
    *,
    y_range_declared: bool,
) -> DataSummary:
    split = scorer.split
    train, test, encoder = split.train.data, split.test, split.train.schema.encoder
    repeated_inputs, repeated_rows = _count_repeats(scorer)
    classes = train.task.classes
    return DataSummary(
        table=str(train.origin),
        test_table=str(test.origin) if split.has_test_table else None,
        sha256=hashes[0],
        test_sha256=hashes[1] if hashes[1:] else None,
        read_as=train.origin.description,
        target=train.target.name,
        task=train.task,
        rows=len(train) + len(test),
        train_rows=len(train),
        test_rows=len(test),
        rows_without_target=train.n_without_target
        + (test.n_without_target if split.has_test_table else 0),
        rows_not_sampled=split.rows_not_sampled,
        repeated_rows=repeated_rows,
        repeated_inputs=repeated_inputs,
        unseen_class_rows=0 if classes is None else int((scorer.y_test >= len(classes)).sum()),
        features=[column.name for column in encoder.columns],
        columns={c.name: describe_column(train.features[c.name], c) for c in encoder.columns},
        left_out=dict(encoder.left_out),
        inputs=encoder.inputs,
        y_range=scorer.y_range,
        y_range_declared=y_range_declared,
        clipped_rows=0 if y_range_declared else scorer.n_clipped(scorer.y_test),
        group=train.group,
        test_groups=None if test.groups is None else len(test.groups.classes),
        ranges=ranges,
    )


def assumptions_of_verdict(
    data: DataSummary,
    subject: Subject,
    incumbent: Incumbent | None,
    rule: DecisionRule,
    by: str | None,
) -> list[str]:
    """Return what the audited model's certificates rest on, beyond what their metrics need."""
    lines = [*subject.assumptions, *(incumbent.assumptions if incumbent else ())]
    if rule.threshold is not None:
        lines.append("The threshold was chosen without the held-out rows.")
    if by is not None:
        lines.append(f"The segments by {by!r} were defined without the held-out rows.")
    if data.rows_without_target:
        lines.append("The claims are about rows whose target is known; others may differ.")
    return lines


def assumptions_of_table(data: DataSummary) -> list[str]:
    """Return what the table of all models, and any training-only bounds, rest on in addition."""
    lines = _range_assumptions(data)
    if data.ranges:
        known = data.ranges | ({} if data.y_range is None else {data.target: data.y_range})
        ranges = "; ".join(f"{name} in {list(ends)}" for name, ends in known.items())
        classes = "" if data.task.is_regression else "no class can occur that they lack, "
        lines.append(
            f"For the training-only bounds, the training rows are independent draws too, {classes}"
            f"and these ranges were known without them: {ranges}."
        )
    return lines


def findings(data: DataSummary, split: Split, *, has_twins: bool) -> list[Finding]:
    """Return what a reader should know about this table before trusting the numbers."""
    found = [*_on_held_out_rows(data, split), *(_on_the_twins(data) if has_twins else ())]
    found += (f for f in split.train.findings() if not _is_settled_by_backtest(f, split))
    found += _on_untested_segments(split)
    if split.has_test_table:
        found += split.test.findings
    for encoder in split.train.schema.encoder.columns:
        if isinstance(encoder, NumberEncoder) and not encoder.marks_gaps:
            found += (
                replace(unknown, message=f"Among the held-out rows, {unknown.message}")
                for unknown in unknown_values(
                    split.test.origin, encoder, split.test.features[encoder.name]
                )
            )
    return found


def _is_settled_by_backtest(finding: Finding, split: Split) -> bool:
    """Return whether a finding only suspects the order in time that the user has declared."""
    if not split.is_backtest:
        return False
    is_of_times = finding.columns == (split.test.extras[timeline.TIME].name,)
    return finding.kind == "time_order" or (finding.kind == "identifier" and is_of_times)


def _count_repeats(scorer: Scorer) -> tuple[int, int]:
    """Count the held-out rows that have the inputs of a training row, and its label too."""
    labels, codes = np.unique(np.concatenate([scorer.y_train, scorer.y_test]), return_inverse=True)
    codes_train, codes_test = np.split(codes, [len(scorer.y_train)])
    index, inputs_train = number_points(scorer.split.train.X, N_JOBS)
    inputs_test = index.find(as_words(scorer.split.X_test))
    rows_train = inputs_train.astype(np.int64) * len(labels) + codes_train
    rows_test = inputs_test.astype(np.int64) * len(labels) + codes_test
    return int(np.count_nonzero(inputs_test >= 0)), int(np.isin(rows_test, rows_train).sum())


def _range_assumptions(data: DataSummary) -> list[str]:
    if data.y_range is None:
        return []
    if data.y_range_declared:
        return [
            f"Every label that can occur lies in {list(data.y_range)}, a range known without the "
            "held-out rows. The table of all models is for predictions clipped to it."
        ]
    return [
        f"The table of all models is for labels and predictions clipped to {list(data.y_range)}, "
        "the range of the training labels. It says nothing of errors beyond that."
    ]


def _on_held_out_rows(data: DataSummary, split: Split) -> Iterator[Finding]:
    held_out = text.count(data.test_rows, "held-out row")
    if data.rows_not_sampled:
        yield Finding(
            "sampled",
            f"To bound its memory, the audit works on "
            f"{'the latest rows' if split.is_backtest else 'a random sample'}: "
            f"{data.train_rows:,} training rows and {held_out}. The other "
            f"{data.rows_not_sampled:,} are not used.",
        )
    if data.group is not None:
        yield Finding(
            "groups",
            f"Rows are grouped by {data.group!r}. Held-out errors and intervals are means over "
            f"{text.count(data.test_groups or 0, 'group')}, each of which counts the same.",
            (data.group,),
        )
    if data.unseen_class_rows:
        yield Finding(
            "unknown_class",
            f"The class of {data.unseen_class_rows:,} of {held_out} occurs in no training row, "
            "so no model can learn it from them. Check its spelling.",
            (data.target,),
        )


def _on_untested_segments(split: Split) -> Iterator[Finding]:
    trained, tested = (rows.extras.get(sources.BY) for rows in (split.train.data, split.test))
    if trained is None or tested is None:
        return
    if names := sorted(set(trained.values) - set(tested.values) - {None}, key=text.natural_order):
        message = (
            f"No held-out row has {text.listed(names, most=5)} for {tested.name!r}, though "
            "training rows do. Nothing is claimed about such rows."
        )
        yield Finding("empty_segment", message, (tested.name,))


def _on_the_twins(data: DataSummary) -> Iterator[Finding]:
    held_out = text.count(data.test_rows, "held-out row")
    if data.y_range is not None and not data.y_range_declared:
        yield Finding(
            "clipped",
            f"No {option('y_range')} was given, so in the table of all models labels and "
            f"predictions are clipped to the training range {list(data.y_range)}. That changed the "
            f"label in {data.clipped_rows:,} of {held_out}.",
            (data.target,),
        )
    if data.repeated_inputs:
        yield Finding(
            "repeated_rows",
            f"In {data.repeated_inputs:,} of {held_out} the inputs repeat those of a training "
            f"row, and both twins answer from memory. In {data.repeated_rows:,} the label repeats "
            "too.",
        )
