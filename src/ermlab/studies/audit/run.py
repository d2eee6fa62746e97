"""The steps of an audit, in order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ermlab import __version__
from ermlab.certificates.held_out import HELD_OUT_ASSUMPTIONS
from ermlab.core import text
from ermlab.core.checks import Seed, check_delta, check_y_range, draw_seed, require_within
from ermlab.core.errors import InputError
from ermlab.core.row_index import as_words
from ermlab.interpolation.spikes import number_points
from ermlab.io.tables import Table
from ermlab.studies.audit import twins, user_model
from ermlab.studies.audit.result import Audit, DataSummary, Task
from ermlab.studies.audit.scores import Scorer
from ermlab.studies.audit.split import Split, split_rows

_N_JOBS = -1


def audit(
    table: Table,
    target: str,
    *,
    test: Table | None = None,
    task: Task | None = None,
    drop: Sequence[str] = (),
    y_range: tuple[float, float] | None = None,
    model: Any = None,
    delta: float = 0.05,
    seed: Seed = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Audit:
    """Fit the twins, their histogram, a constant and an unfitted `model`, and certify them all.

    The k intervals hold jointly with probability 1 − `delta`: each side gets delta / (2k).
    """
    delta, seed = check_delta(delta), draw_seed(seed)
    if model is not None:
        user_model.check_unfitted(model)
    # Separate streams, so that the shuffle of the losses is independent of the split.
    split_seed, model_seed, bound_seed, check_seed = map(
        int, np.random.SeedSequence(seed).generate_state(4)
    )

    progress("Splitting and encoding the rows")
    split = split_rows(table, test, target, task, drop, np.random.default_rng(split_seed))
    n_models = 4 if model is None else 5
    scorer = Scorer(split, _label_range(split, y_range), delta / (2 * n_models), bound_seed)

    scores = {}
    if model is not None:
        progress("Fitting your model")
        predicted = user_model.fit_and_predict(model, split, model_seed)
        scores["user"] = scorer.score(type(model).__name__, *predicted)

    progress("Fitting the histogram and the twins")
    rounded = twins.in_network_precision(split, _N_JOBS)
    fitted = twins.fit_models(rounded, scorer.y_range, _N_JOBS)
    for name, description in _describe(fitted["histogram"], split).items():
        predict = fitted[name].predict
        scores[name] = scorer.score(description, predict(rounded.X_train), predict(rounded.X_test))

    progress("Building and checking the twins' networks")
    networks = {
        name: twins.check_network(fitted[name], rounded, np.random.default_rng(check_seed))
        for name in ("good", "bad")
    }

    data = _summarize(table, test, split, scorer, declared=y_range is not None)
    return Audit(
        version=__version__,
        seed=seed,
        delta=delta,
        delta_per_side=scorer.delta_per_side,
        loss=scorer.loss_name,
        max_loss=scorer.max_loss,
        data=data,
        models=scores,
        networks=networks,
        assumptions=[*HELD_OUT_ASSUMPTIONS, *_range_assumptions(data)],
        notes=_notes(data),
        view=twins.picture(fitted["good"], fitted["bad"], rounded),
    )


def _label_range(split: Split, declared: Any) -> tuple[float, float] | None:
    if split.task == "classification":
        if declared is not None:
            raise InputError(
                f"--y-range is for regression, but the task is classification, because "
                f"{split.task_reason}. Leave it out, or pass --task regression."
            )
        return None
    if declared is None:
        return float(split.y_train.min()), float(split.y_train.max())
    y_range = check_y_range(declared)
    require_within(np.concatenate([split.y_train, split.y_test]), y_range)
    return y_range


def _describe(histogram: Any, split: Split) -> dict[str, str]:
    cells = text.count(round(2 / histogram.width_), "cell")
    typical = "mean" if split.task == "regression" else "most common class"
    return {
        "good": "the histogram, with a spike on every training row",
        "bad": "the histogram turned upside down, with the same spikes",
        "histogram": f"the {typical} in each cell, with {cells} per input",
        "constant": f"the {typical} of all training rows",
    }


def _summarize(
    table: Table, test: Table | None, split: Split, scorer: Scorer, *, declared: bool
) -> DataSummary:
    labels, codes = np.unique(np.concatenate([split.y_train, split.y_test]), return_inverse=True)
    codes_train, codes_test = np.split(codes, [len(split.y_train)])
    index, inputs_train = number_points(split.X_train, _N_JOBS)
    inputs_test = index.find(as_words(split.X_test))
    rows_train = inputs_train.astype(np.int64) * len(labels) + codes_train
    rows_test = inputs_test.astype(np.int64) * len(labels) + codes_test
    return DataSummary(
        table=str(table.path),
        test_table=None if test is None else str(test.path),
        target=split.target,
        task=split.task,
        task_reason=split.task_reason,
        classes=None if split.task == "regression" else np.unique(split.y_train).tolist(),
        rows=len(codes),
        train_rows=len(codes_train),
        test_rows=len(codes_test),
        rows_without_target=split.rows_without_target,
        repeated_rows=int(np.isin(rows_test, rows_train).sum()),
        repeated_inputs=int(np.count_nonzero(inputs_test >= 0)),
        features=[column.name for column in split.encoder.columns],
        columns={column.name: column.description for column in split.encoder.columns},
        left_out=split.left_out,
        inputs=split.encoder.inputs,
        y_range=scorer.y_range,
        y_range_declared=declared,
        clipped_rows=scorer.n_clipped(split.y_test),
    )


def _range_assumptions(data: DataSummary) -> list[str]:
    if data.y_range is None:
        return []
    ends = f"[{data.y_range[0]}, {data.y_range[1]}]"
    if data.y_range_declared:
        return [
            f"Every label that can occur lies in {ends}, a range known without the held-out rows. "
            "The intervals are for predictions clipped to it."
        ]
    return [
        f"The intervals are for labels and predictions clipped to {ends}, the range of the "
        "training labels. They say nothing of errors beyond it."
    ]


def _notes(data: DataSummary) -> list[str]:
    """Return what a reader should know about this table before trusting the numbers."""
    notes = []
    held_out = text.count(data.test_rows, "held-out row")
    if data.y_range is not None and not data.y_range_declared:
        low, high = data.y_range
        notes.append(
            f"No --y-range was given, so labels and predictions are clipped to the training range "
            f"[{low}, {high}] for the intervals. That changed the label in "
            f"{data.clipped_rows:,} of {held_out}."
        )
    if data.repeated_inputs:
        notes.append(
            f"In {data.repeated_inputs:,} of {held_out} the inputs repeat those of a training "
            "row, and both twins answer from memory."
        )
    if data.repeated_rows:
        notes[-1] += (
            f" In {data.repeated_rows:,} the label repeats too. Copies of rows, unlike chance "
            "repeats, make the intervals too optimistic."
        )
    if data.rows_without_target:
        rows = text.count(data.rows_without_target, "row")
        notes.append(f"Left out: {rows} with no value in {data.target!r}.")
    notes += [f"Left out: {name!r} ({reason})." for name, reason in data.left_out.items()]
    return notes
