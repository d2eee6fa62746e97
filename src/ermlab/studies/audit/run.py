"""The steps of an audit, in order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ermlab.certificates.units import Units
from ermlab.core import text
from ermlab.core.checks import Seed, check_delta, draw_seed, require_within
from ermlab.core.row_index import as_words
from ermlab.core.version import __version__
from ermlab.interpolation.spikes import number_points
from ermlab.io.model_files import serialize
from ermlab.io.tables import Table
from ermlab.networks import to_network
from ermlab.studies.audit import twins, user_model
from ermlab.studies.audit.result import Audit, DataSummary
from ermlab.studies.audit.scores import Scorer
from ermlab.studies.audit.split import Split, split_rows
from ermlab.studies.training import Task, left_out_notes
from ermlab.studies.zoo import N_JOBS, Zoo

_TWINS = "good", "bad", "good_boosted", "bad_boosted"
_KINDS = *_TWINS, "kernel", "histogram", "constant"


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
    """Fit and certify two pairs of twins, three plain models and the user's unfitted `model`.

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
    n_models = len(_KINDS) + (model is not None)
    scorer = Scorer(split, _label_range(split, y_range), delta / (2 * n_models), bound_seed)

    scores = {}
    if model is not None:
        progress("Fitting your model")
        predicted = user_model.fit_and_predict(model, split, model_seed)
        scores["user"] = scorer.score(type(model).__name__, *predicted)

    rounded = split.in_network_precision()
    train = rounded.train
    zoo = Zoo(train.X, train.y, train.task, model_seed, scorer.y_range)
    fitted, networks, files = {}, {}, {}
    for kind in _KINDS:
        progress(f"Fitting {kind}")
        fitted[kind] = zoo.fit(kind)
        on_train, on_test = map(fitted[kind].predict, (train.X, rounded.X_test))
        scores[kind] = scorer.score(zoo.describe(kind), on_train, on_test)
    for kind in _TWINS:
        progress(f"Building and checking the network of {kind}")
        net, file = to_network(fitted[kind], dtype=train.X.dtype), f"{kind}.safetensors"
        rng = np.random.default_rng(check_seed)
        networks[kind] = twins.check_network(net, fitted[kind], file, rounded, rng)
        files[file] = serialize(net, train.schema)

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
        assumptions=[*Units(None).assumptions, *_range_assumptions(data)],
        notes=_notes(data) + left_out_notes(train.schema, split.rows_without_target),
        files=files,
        view=twins.picture(fitted["good"], fitted["bad"], rounded),
    )


def _label_range(split: Split, declared: Any) -> tuple[float, float] | None:
    if (y_range := split.train.declared_range(declared)) is not None:
        require_within(split.y_test, y_range)
    elif split.train.task == "regression":
        y_range = float(split.train.y.min()), float(split.train.y.max())
    return y_range


def _summarize(
    table: Table, test: Table | None, split: Split, scorer: Scorer, *, declared: bool
) -> DataSummary:
    labels, codes = np.unique(np.concatenate([split.train.y, split.y_test]), return_inverse=True)
    codes_train, codes_test = np.split(codes, [len(split.train.y)])
    index, inputs_train = number_points(split.train.X, N_JOBS)
    inputs_test = index.find(as_words(split.X_test))
    rows_train = inputs_train.astype(np.int64) * len(labels) + codes_train
    rows_test = inputs_test.astype(np.int64) * len(labels) + codes_test
    regression, encoder = split.train.task == "regression", split.train.schema.encoder
    return DataSummary(
        table=str(table.path),
        test_table=None if test is None else str(test.path),
        target=split.train.schema.target,
        task=split.train.task,
        task_reason=split.train.task_reason,
        classes=None if regression else np.unique(split.train.y).tolist(),
        rows=len(codes),
        train_rows=len(codes_train),
        test_rows=len(codes_test),
        rows_without_target=split.rows_without_target,
        repeated_rows=int(np.isin(rows_test, rows_train).sum()),
        repeated_inputs=int(np.count_nonzero(inputs_test >= 0)),
        unseen_class_rows=0
        if regression
        else int(np.isin(codes_test, codes_train, invert=True).sum()),
        features=[column.name for column in encoder.columns],
        columns={column.name: column.description for column in encoder.columns},
        left_out=dict(encoder.left_out),
        inputs=encoder.inputs,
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
    if data.unseen_class_rows:
        notes.append(
            f"The class of {data.unseen_class_rows:,} of {held_out} occurs in no training row, "
            "so no model can predict it. Check its spelling."
        )
    return notes
