"""An audit's rows as the checks see them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ermlab.checks import seen
from ermlab.checks.inputs import CheckInput
from ermlab.core import rows
from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import Labels
from ermlab.evaluation.outcomes import Evaluation
from ermlab.evaluation.predictions import Predictions
from ermlab.tables.columns import Column
from ermlab.tables.dataset import Dataset
from ermlab.tables.table import Table, readable_columns
from ermlab.workflows.auditing import timeline
from ermlab.workflows.auditing.fits import Fit
from ermlab.workflows.auditing.references import LEARNING, TITLES, References
from ermlab.workflows.auditing.sources import WEIGHT, Setup
from ermlab.workflows.auditing.split import Split
from ermlab.workflows.checking import MAX_OTHER_COLUMNS
from ermlab.workflows.options import AuditOptions


def of_audit(setup: Setup, fit: Fit, references: References, options: AuditOptions) -> CheckInput:
    """Describe all rows. A random split is undone, so that its seed changes no finding."""
    split, test = setup.split, setup.split.test
    sides = [test] if split.folds is not None else [split.train.data, test]
    tables = [setup.tables[0], setup.table][-len(sides) :]
    is_fixed = split.has_test_table or split.is_backtest
    order = np.arange(sum(map(len, sides)))
    n_train = len(order) - len(test)
    if not split.is_backtest:
        positions = np.concatenate([side.origin.positions for side in sides])
        order = np.lexsort([positions, (order >= n_train) * is_fixed])

    def joined(parts: list[Column]) -> Column:
        return replace(parts[0], values=np.concatenate([part.values for part in parts])[order])

    first, *others = (_columns(*pair, sides[0]) for pair in zip(sides, tables, strict=True))
    columns = {
        name: joined([column, *(other[name] for other in others)])
        for name, column in first.items()
        if all(name in other and other[name].kind == column.kind for other in others)
    }
    extras = {
        role: rows.as_ranks_if_text(joined([side.extras[role] for side in sides]).values)
        for role in (timeline.TIME, timeline.SERIES)
        if role in test.extras
    }
    groups = extras.get(timeline.SERIES)
    if test.groups is not None:
        keys = [np.array(s.groups.classes.keys, object)[s.groups.codes] for s in sides if s.groups]
        groups = rows.as_ranks_if_text(np.concatenate(keys)[order])
    y = np.concatenate([_codes(side.y, split) for side in sides])
    errors = _codes(fit.on_held_out.values, split) - y[n_train:]
    losses = np.append(
        np.full(n_train, np.nan), errors**2 if split.classes is None else errors != 0
    )
    tested = order[order >= n_train] - n_train

    def refits() -> Iterator[tuple[str, Floats]]:
        yield "the model", _as_matrix(fit.on_held_out, split)[tested]
        for kind in LEARNING if options.rivals else ():
            rival = references.on_held_out(kind, with_scores=True)
            yield f"the {TITLES[kind]}", _as_matrix(rival, split)[tested]
        with suppress(InputError):  # A copy may need more than the rows to be fitted.
            if fit.refit is not None and (predicted := fit.refit()) is not None:
                yield seen.ITSELF, _as_matrix(predicted, split)[tested]

    encoded = [column.name for column in split.train.schema.encoder.columns]
    roles = (
        test.extras[role].name
        for role in (WEIGHT, timeline.TIME, timeline.SERIES)
        if role in test.extras
    )
    cells, sample = setup.incumbent_cells, setup.held_out.groups and setup.held_out.groups.by_class
    is_positive = None
    if sample:
        positives = y[n_train:][sample.is_positive[: len(test)]]
        is_positive = np.isin(y[order][n_train * is_fixed :], positives)
    return CheckInput(
        columns=columns,
        y=y[order],
        target=test.target.name,
        has_classes=split.classes is not None,
        inputs=[name for name in fit.given_columns or encoded if name in columns],
        named={*roles, *filter(None, [test.group]), *([] if cells is None else cells.names)},
        groups=None if groups is None else rows.codes_of(groups),
        times=extras.get(timeline.TIME),
        n_train=n_train if is_fixed else None,
        tested_share=len(test) / len(order),
        losses=losses[order],
        unweighted=WEIGHT not in test.extras,
        is_positive=is_positive,
        refits=None if fit.refit is None else refits,
    )


def with_limits_in_view(flaws: Iterable[Finding], found: Evaluation) -> Iterator[Finding]:
    """Make a note on related rows serious if a rise in error of its size would undo a pass.

    The model is taken to fall as many times further short of perfect as the small forest does.
    """
    for note in flaws:
        evidence = note.evidence
        stricter = evidence.get("error_on_stretches", evidence.get("error_split_by_entity"))
        for entry, decided in found.decisions if stricter and evidence["is_significant"] else ():
            own, wanted = entry.certificate, decided.requirement
            if note.is_serious or decided.outcome != "passed" or own.is_difference or entry.gap:
                continue
            best = own.max_loss if own.higher_is_better else own.min_value
            worse = best + (wanted.bound_of(own) - best) * stricter / max(evidence["error"], 1e-12)
            if own.higher_is_better is not None and not wanted.is_met_by(worse):
                message = f"{note.message} So large a rise would undo the pass of {wanted}."
                note = replace(note, message=message, severity="serious")
        yield note


def _columns(side: Dataset, table: Table, train: Dataset) -> dict[str, Column]:
    """Return the features and the other columns: a dropped id still shows how rows are related."""
    others = [name for name in table.names if name not in (*side.features, train.target.name)]
    read = readable_columns(table.take(side.origin.positions), others[:MAX_OTHER_COLUMNS])
    return {**side.features, **{column.name: column for column in read}}


def _codes(values: Array, split: Split) -> Floats:
    """Return numbers as they are, and classes by their position."""
    if split.classes is None:
        return np.asarray(values, float).ravel()
    return Labels.of(values, "the classes").codes_in(split.classes).astype(float)


def _as_matrix(predicted: Predictions, split: Split) -> Floats:
    """Return a column of numbers, or one of probabilities for each class."""
    if split.classes is None:
        return _codes(predicted.values, split)[:, None]
    if predicted.scores is not None and predicted.are_probabilities:
        return predicted.scores
    return 1.0 * (_codes(predicted.values, split)[:, None] == np.arange(len(split.classes)))
