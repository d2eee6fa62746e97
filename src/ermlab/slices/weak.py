"""Weak slices: where a model is certified to fail more often than on the other rows.

The bounds are on the mean chance of a failure for a slice's rows, given their columns. Each slice
also stands out among the rows that the earlier ones leave. Several candidates split δ.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from ermlab.bounds.unequal_rates import mean_rate_bounds
from ermlab.core import text
from ermlab.core.arrays import Ints
from ermlab.core.findings import Finding
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.metrics.protocol import BoundOptions, Metric
from ermlab.slices import screening
from ermlab.slices.bins import Condition
from ermlab.slices.failures import Failures, independent_sample, read_failures
from ermlab.slices.search import MIN_ROWS, Runs, Slice, search
from ermlab.tables.columns import Column
from ermlab.tables.table import Table, readable_columns

MAX_COLUMNS = 200
_MAX_ROWS, _MAX_CELLS = 50_000, 1_000_000
_MIN_SAMPLE = 3 * MIN_ROWS
_SEED = 0x511CE5  # Not a usual one, whose stream may have made or shuffled the table.

Obstacle = Literal[
    "turned_off", "time", "folds", "prevalence", "few_rows", "no_columns", "no_errors"
]


@dataclass(frozen=True, kw_only=True)
class WeakSlice:
    """The `rows` that meet all `conditions`, where one `prediction` column or model is weak.

    The `quantity` is a rate. Its `value` and that of the `others` are measured on the rows that
    were tested, of which the slice has `rows_tested`. The bounds pay for the search.
    """

    prediction: str
    conditions: list[Condition]
    quantity: str
    rows: int
    rows_tested: int
    value: float
    lower: float
    upper: float
    others: float

    @property
    def where(self) -> str:
        return " and ".join(map(str, self.conditions))


@dataclass(frozen=True, kw_only=True)
class SliceSearch:
    """The weak slices that were `found` among some `columns`, or why the search was `skipped`.

    It tests one row of each "group", rows drawn by their "weight", or plain "rows", as `drawn_by`
    says. `left_out` are the columns that it passed over: ids, constants, copies of the outcome,
    and any beyond its limit.
    """

    found: list[WeakSlice] = field(default_factory=list)
    skipped: Obstacle | None = None
    columns: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    rows_tested: int = 0
    drawn_by: Literal["rows", "group", "weight"] = "rows"

    @property
    def findings(self) -> list[Finding]:
        return [_finding(weak) for weak in self.found]


def find_weak_slices(
    table: Table,
    held_out: HeldOut,
    models: Sequence[Predictions],
    metrics: Collection[Metric],
    how: BoundOptions,
    *,
    exclude: Collection[str | None],
    parsed: Mapping[str, Column],
    inputs: Collection[str] = (),
) -> SliceSearch:
    """Search the columns of the scored rows in `table` for slices where each model is weak.

    The models share δ. Columns to `exclude` have another role, like the truth or the weights.
    Those known to be the model's `inputs` are never taken for copies of its outcome. Those that are
    already `parsed` are not read again.
    """
    if how.in_order:
        return SliceSearch(skipped="time")
    if held_out.folds is not None:
        return SliceSearch(skipped="folds")
    if held_out.groups is not None and held_out.groups.by_class:
        return SliceSearch(skipped="prevalence")
    others = [name for name in table.names if name not in exclude]
    wanted = [name for name in others if name not in table.grid.unnamed][:MAX_COLUMNS]
    if not wanted:
        return SliceSearch(skipped="no_columns")
    groups = held_out.groups
    sample = independent_sample(len(held_out), groups, np.random.default_rng(_SEED))
    if len(sample) < _MIN_SAMPLE:
        return SliceSearch(skipped="few_rows")
    read = [(model, read_failures(held_out, model, metrics, sample)) for model in models]
    if not (failing := [(model, failures) for model, failures in read if failures is not None]):
        return SliceSearch(skipped="no_errors")
    n_pilot = max(failures.n_pilot for _, failures in failing)
    at = np.sort(sample[n_pilot:][: min(_MAX_ROWS, _MAX_CELLS // len(wanted))])

    classes = held_out.truth.labels.classes.names if failing[0][1].rows.n_classes else ()
    read_now = readable_columns(table.take(at), [name for name in wanted if name not in parsed])
    tested = [*(parsed[name].take(at) for name in wanted if name in parsed), *read_now]
    columns = list(_runs(tested, inputs, set(map(str, classes))))
    codes_of_all_rows = partial(_all_codes, table, parsed)
    found, copies, delta = [], set[str](), how.delta / len(failing)
    for model, failures in failing:

        @cache
        def is_allowed(runs: Runs, failures: Failures = failures) -> bool:
            column = runs.bins.column
            if column.name not in inputs and screening.restates_outcome(
                column, runs.codes, failures, at
            ):
                copies.add(column.name)
            return column.name not in copies

        if groups is not None and not groups.are_rows:
            failures = replace(failures, quantity=f"{failures.quantity} averaged over groups")
        for one in search(columns, failures.failed[at], delta, is_allowed):
            in_all = one.rows() if len(at) == len(table) else one.rows(codes_of_all_rows)
            found.append(_measured(one, model.name, int(in_all.sum()), failures, at, delta))
    searched = [name for runs in columns if (name := runs.bins.column.name) not in copies]
    return SliceSearch(
        found=found,
        skipped=None if searched else "no_columns",
        columns=searched,
        left_out=[name for name in others if name not in searched],
        rows_tested=len(at),
        drawn_by="rows" if groups is None else "weight" if groups.are_rows else "group",
    )


def _runs(
    columns: Iterable[Column], inputs: Collection[str], classes: Collection[str]
) -> Iterator[Runs]:
    """Yield the slices of each column that has any."""
    for column in columns:
        is_output = column.name not in inputs and screening.looks_like_output(column, classes)
        if not (is_output or screening.names_rows(column)) and len((runs := Runs.of(column)).prior):
            yield runs


def _all_codes(table: Table, parsed: Mapping[str, Column], runs: Runs) -> Ints:
    """Return the bin of every row, also of those that were not tested."""
    name, kind = runs.bins.column.name, runs.bins.column.kind
    if name in parsed:
        return runs.bins.codes(parsed[name].values)
    if kind == "text":
        whole = next(readable_columns(table, [name]))
        return runs.bins.codes((whole if whole.kind == kind else table.spelled(name)).values)
    whole = table.parser.parsed(name, kind, None)[0]  # Here a stray cell is missing, and no error.
    return runs.bins.codes(whole.values[table.origin.positions])


def _measured(
    found: Slice, model: str, n_rows: int, failures: Failures, at: Ints, delta: float
) -> WeakSlice:
    inside, failed = found.rows(), failures.failed[at]
    k, n = int(failed[inside].sum()), int(inside.sum())
    lower, upper = mean_rate_bounds(k, n, delta * found.share)
    return WeakSlice(
        prediction=model,
        conditions=found.conditions,
        quantity=failures.quantity,
        rows=n_rows,
        rows_tested=n,
        value=k / n,
        lower=lower,
        upper=upper,
        others=float(failed[~inside].mean()),
    )


def _finding(weak: WeakSlice) -> Finding:
    tested = f", of which {weak.rows_tested:,} were tested" * (weak.rows_tested < weak.rows)
    message = (
        f"Where {weak.where} ({text.count(weak.rows, 'row')}{tested}), {weak.prediction} is worse "
        f"than elsewhere: its {weak.quantity} is {text.number(weak.value)} "
        f"({text.lower_bound(weak.lower)} to {text.upper_bound(weak.upper)}), against "
        f"{text.number(weak.others)}."
    )
    columns = tuple(condition.column for condition in weak.conditions)
    return Finding("weak_slice", message, columns, evidence=asdict(weak))
