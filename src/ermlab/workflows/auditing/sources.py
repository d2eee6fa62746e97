"""From the user's tables to a split, and to its held-out rows as the engine takes them."""

import numbers
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Ints
from ermlab.core.errors import InputError
from ermlab.core.frames import as_frame
from ermlab.core.options import argument, option
from ermlab.core.seeds import seed_from
from ermlab.core.task import Output
from ermlab.core.validation import check_number, draw_seed
from ermlab.evaluation import from_tables
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.segments import read_segments, segment_columns
from ermlab.evaluation.timeline import Timeline, read_times
from ermlab.metrics.eval_set import Groups
from ermlab.metrics.named_arrays import ClassOptions, NamedArray
from ermlab.table_models.model_inputs import with_user_frame
from ermlab.tables.columns import Column
from ermlab.tables.dataset import Dataset, Roles, read_dataset
from ermlab.tables.new_rows import read_test_set
from ermlab.tables.options import as_texts, column_name
from ermlab.tables.schema import Schema
from ermlab.tables.table import Table, readable_columns
from ermlab.workflows import selection
from ermlab.workflows.auditing import split as splitting
from ermlab.workflows.auditing import timeline
from ermlab.workflows.auditing.models import Model, is_model_file
from ermlab.workflows.auditing.split import MIN_HELD_OUT_ROWS, MIN_TRAINING_ROWS, Split
from ermlab.workflows.auditing.training_only import RangedColumns, declared_ranges
from ermlab.workflows.options import HELD_OUT_SHARE, AuditOptions

WEIGHT = "weight"  # The key of the sample weights among a dataset's extras.


@dataclass(frozen=True)
class Seeds:
    """The seed of the `run`, and from it one for each step, so that none depends on another."""

    run: int
    split: int
    models: int
    bounds: int
    twins: int

    @classmethod
    def of(cls, seed: int) -> Self:
        return cls(seed, *map(int, np.random.SeedSequence(seed).generate_state(4)))


@dataclass(frozen=True, kw_only=True)
class Setup:
    """All that is settled before any model is fitted.

    Attributes
    ----------
    columns : list of str
        The features that the options allow.
    incumbent_cells : Table or None
        If the incumbent is a column: the held-out rows, with only that column.
    ranged : RangedColumns or None
        The features that have a declared range, if any do.
    tables : list of Table
        The table, and any test table.
    hashes : list of str
        The SHA-256 of the table, and of any test table.
    """

    split: Split
    held_out: HeldOut
    seeds: Seeds
    default_seed: int
    columns: list[str]
    incumbent_cells: Table | None
    ranged: RangedColumns | None
    tables: list[Table]
    hashes: list[str]

    @property
    def table(self) -> Table:
        """The table that the held-out rows are from."""
        return self.tables[-1]


def names_column(against: Any) -> bool:
    """Return whether an incumbent is given as a column of its predictions, and not as a model."""
    is_name = isinstance(against, str) and not is_model_file(against)
    return is_name or isinstance(against, numbers.Integral)


def set_up(options: AuditOptions, model: Model | None) -> Setup:
    """Read and split the rows, for the user's model if there is one."""
    made_for = None if model is None else model.task
    _check_layout(options)
    has_test_table = options.test is not None
    as_given = options = replace(options, data=as_frame(options.data), test=as_frame(options.test))
    as_read = [_open(options.data, options, "data")]
    table, grouping = selection.with_stretches(as_read[0], as_given)
    if grouping:  # A column of groups is still no feature.
        options = replace(
            options, **grouping, drop=[*as_texts(options.drop), *as_texts(options.group)]
        )
    least_rows = MIN_TRAINING_ROWS + (0 if has_test_table else MIN_HELD_OUT_ROWS)
    data = read_dataset(table, _roles(table, options), least_rows=least_rows, made_for=made_for)
    data = _with_other_columns(data, table, options.data, options)
    named = {table.choose(name): ends for name, ends in (options.range or {}).items()}
    ranges, tables = declared_ranges(data, options.domain, named), [table]
    # All columns count, so dropping one keeps the split.
    default_seed = seed_from(*(c.values for c in readable_columns(table, table.names)))
    seeds = Seeds.of(
        default_seed if options.random_state is None else draw_seed(options.random_state)
    )

    def read_test(schema: Schema) -> Dataset:
        as_read.append(_open(options.test, as_given, "test"))
        _require_apart(as_read[1], as_read[0])
        tables.append(selection.with_stretches(as_read[1], as_given, "test ")[0])
        test = read_test_set(tables[1], data, schema, least_rows=MIN_HELD_OUT_ROWS, also=ranges)
        return _with_other_columns(test, tables[1], options.test, options, like=data)

    rng = np.random.default_rng(seeds.split)
    if has_test_table:
        split = splitting.split_by_table(data, read_test, rng)
    elif options.folds is not None:
        split = splitting.split_into_folds(data, rng, int(options.folds))
    elif options.time is not None:
        split = splitting.split_by_time(data, rng, options.holdout)
    else:
        split = splitting.split_at_random(data, rng, options.holdout)
    if model is not None and model.came_fitted:
        split = replace(split, model_classes=model.adapter.classes)
    if options.task is None:
        splitting.check_inferred_task(split, made_for)
    ranged = RangedColumns.read(split, ranges, options.y_range) if ranges else None
    split = split.within(options.y_range).in_network_precision()
    cells = None
    if names_column(options.against):
        name = _other_than_target(tables[-1], "against", options.against, data)
        cells = tables[-1].only(name).take(split.test.origin.positions)
    return Setup(
        split=split,
        held_out=_held_out(split, data, tables, options, rng),
        seeds=seeds,
        default_seed=default_seed,
        columns=table.choose_all(as_texts(options.features)) or list(data.features),
        incumbent_cells=cells,
        ranged=ranged,
        tables=tables,
        hashes=[read.grid.sha256(read.names) for read in as_read],
    )


def _open(data: Any, options: AuditOptions, role: str) -> Table:
    """Read a table. Where there are two, the joined one has rows for both."""
    target = column_name(options.target)
    is_shared = options.test is not None
    return selection.open_table(
        data, options, [target], role=role, keys_may_repeat=True, may_have_spare_rows=is_shared
    )


def _check_layout(options: AuditOptions) -> None:
    advice = "Write 30% as 0.3."
    check_number(options.holdout, argument("holdout"), 0, 1, ends="()", advice=advice)
    if options.test is not None and options.holdout != HELD_OUT_SHARE:
        raise InputError(
            f"{option('holdout')} is the share to hold out if there is no {option('test')}; "
            "got both. Leave one out."
        )
    if not isinstance(options.range, Mapping | None):
        raise InputError(f'range must be like {{"age": (0, 120)}}; got {options.range!r}.')
    if options.features is not None and not as_texts(options.features):
        raise InputError("features must name at least one column. Leave it out to use all.")


def _roles(table: Table, options: AuditOptions) -> Roles:
    """Return the roles in the training table, which a test table spares some columns.

    In a backtest, the groups are series, and no units to hold out.
    """
    against = None
    if names_column(options.against):
        with suppress(*([] if options.test is None else [InputError])):
            against = table.choose(options.against)
    weight = None
    if options.weight is not None:
        with suppress(*([] if options.test is None else [InputError])):
            weight = table.choose(options.weight)
    group = options.group if options.time is None else None
    features, drop = as_texts(options.features), as_texts(options.drop)
    return Roles(column_name(options.target), options.task, features, drop, group, against, weight)


def _with_other_columns(
    data: Dataset, table: Table, given: Any, options: AuditOptions, like: Dataset | None = None
) -> Dataset:
    """Add any times, series and weights. A test table is read `like` the training rows."""
    rows, extras = table.take(data.origin.positions), {}
    if options.time is not None:
        earlier = None if like is None else like.extras[timeline.TIME]
        name = _other_than_target(table, "time", options.time, data)
        times = read_times(rows, name, None if earlier is None else earlier.date_order)
        if earlier is not None and earlier.kind != times.kind:
            raise InputError(
                f"Both tables must write {name!r} alike; one has {earlier.kind}s, and "
                f"{table.origin} has {times.kind}s. Convert one."
            )
        extras[timeline.TIME] = rows.complete(
            times, "a row with no time has no place in a backtest"
        )
        if options.group is not None:
            series = _other_than_target(table, "group", options.group, data)
            extras[timeline.SERIES] = rows.spelled(series)
    if options.weight is not None:
        with suppress(*([InputError] if options.test is not None and like is None else [])):
            name = _other_than_target(table, "weight", options.weight, data)
            extras[WEIGHT] = Column(name, "number", from_tables.read_weights(rows, name))
    return with_user_frame(replace(data, extras=extras), table, given)


def _held_out(
    split: Split,
    data: Dataset,
    tables: list[Table],
    options: AuditOptions,
    rng: np.random.Generator,
) -> HeldOut:
    """Return the held-out rows, with those that would be among them if they had a target."""
    table, test, classes = tables[-1], split.test, split.classes
    rows, name = test.origin.positions, test.target.name
    if classes is None and (options.positive is not None or options.threshold is not None):
        raise InputError(
            f"{option('positive')} and {option('threshold')} are for classes, but the task is "
            f"{split.task}. Leave them out, or pass {option('task', 'classification')}."
        )
    positive = options.positive
    if classes is not None and positive is not None:
        known = NamedArray("the target", np.array(classes.names, object))
        positive = classes.name_of(ClassOptions(positive=positive).positive_key(known))

    missing, line = test.without_target, None
    if split.is_backtest:
        times = test.extras[timeline.TIME]
        times = read_times(table, times.name, times.date_order)
        line = Timeline.of(table, times, rows)
        when = times.values[missing]
        missing = missing[~((when < line.times[0]) | (when > line.times[-1]))]
    elif not split.has_test_table and split.folds is None:
        missing = missing[_would_be_held_out(table, split, missing, options.holdout, rng)]

    every, codes, sizes = np.append(rows, missing), None, None
    if test.group is not None and data.group is not None:
        codes = from_tables.group_codes(table.take(every), test.group)
        trained = from_tables.group_codes(tables[0], data.group)
        sizes = np.append(np.bincount(codes), np.bincount(trained))
    weights = None
    if WEIGHT in test.extras:
        weights = from_tables.read_weights(table.take(every), test.extras[WEIGHT].name)
    truth = NamedArray(repr(name), test.y, (name,), test.origin.place)
    by = segment_columns(table, options.by)
    training = tables[0].take(split.train.data.origin.positions)
    held_out = HeldOut(
        truth=truth,
        is_in_percent=classes is None and test.target.number_format.is_percentage,
        n_missing=len(missing),
        classes=classes,
        positive=positive,
        groups=Groups.of(codes, options.average, options.max_weight, sizes, weights),
        folds=split.folds,
        timeline=line,
        segments=read_segments(table, every, by, options.min_rows, training=training),
    )
    if options.prevalence is not None:
        takes = Output.NUMBERS if classes is None else Output.LABELS
        held_out = replace(held_out, n_missing=len(test.without_target))  # Wherever they fell.
        held_out = held_out.at_prevalence(options.prevalence, takes)
    return held_out


def _would_be_held_out(
    table: Table, split: Split, missing: Ints, share: float, rng: np.random.Generator
) -> Ints:
    """Split the rows without a target like the others: with their group, or else at random."""
    if split.test.group is None:
        return np.flatnonzero(rng.random(len(missing)) < share)
    codes = from_tables.group_codes(table, split.test.group)
    is_held_out = rng.random(codes.max() + 1) < share
    is_held_out[codes[split.train.data.origin.positions]] = False
    is_held_out[codes[split.test.origin.positions]] = True
    return np.flatnonzero(is_held_out[codes[missing]])


def _other_than_target(table: Table, role: str, given: object, data: Dataset) -> str:
    """Return the column that an option names, which must not be the target."""
    name = table.choose(given)
    if name == data.target.name:
        raise InputError(
            f"{option(role)} and {option('target')} must name different columns; got {name!r} "
            "twice."
        )
    return name


def _require_apart(test: Table, training: Table) -> None:
    ours, theirs = test.grid.columns, training.grid.columns
    if ours.keys() == theirs.keys() and all(ours[name].equals(theirs[name]) for name in ours):
        raise InputError(
            f"{argument('test')} must hold rows that the models have not seen; {test.origin} is "
            "the training table. Leave it out to hold out a random fifth."
        )
