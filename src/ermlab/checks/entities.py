"""A column that names a customer, patient or the like, whose rows are not independent.

It needs the equivalent of 20 equally frequent values, or of 8 if they are codes or evenly sized. An
input with fewer than 35 values may hold plain categories, so a rise in loss on new values is only a
note, unless it looks like ids or another input is nearly constant within each value.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ermlab.checks import forest
from ermlab.checks.inputs import CheckInput
from ermlab.core import rows, text
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.findings import Finding, flaw
from ermlab.core.options import option
from ermlab.tables.screening import is_named_like_an_identifier

# Numbers of entities, counted as if all had the same size. Fewer words are likelier categories.
FEW_CODES, FEW_WORDS, _MANY = 8, 20, 35
_PLACEHOLDER = 0.2  # A value with this share of the rows, like 0 or "guest", names nobody.
_MIN_SHARED, _MIN_PAIRS = 0.2, 20
_MAX_TRIED, _MAX_TRAITS = 3, 30
_MIN_Z, _ADJACENT, _FIXED_TRAIT, _UNEVEN = 4.0, 0.5, 0.5, 0.2
_NOTE_RATIO, _SERIOUS_RATIO = 1.1, 1.3  # The loss on new entities, over that on known ones.
_SERIOUS_INFLATION = 1.5  # The variance of the mean loss, over that of independent rows.


@dataclass(frozen=True, eq=False)
class Entities:
    """The rows `at` that have a value in the column `name`, and the number of each one's value."""

    name: str
    at: Ints
    codes: Ints


def check(data: CheckInput) -> Iterator[Finding]:
    """Yield a finding for each column whose rows flatter the model, or narrow its intervals."""
    findings = list(_in_training_and_test(data)) if data.inputs and data.times is None else []
    findings.sort(key=lambda one: (not one.is_serious, -one.evidence["forest_loss_ratio"]))
    yield from findings[:1]  # The others may only stand in for it.
    if data.n_train is None or (tested := data.tested).losses is None:
        return
    for found in candidates(tested):
        is_judged = any(found.name in finding.columns for finding in findings)
        is_category = found.name in data.inputs and _shared(data, found.name) >= _MIN_SHARED
        sizes = np.bincount(found.codes)
        is_one_case = tested.y is not None and tested.groups is None and not np.ptp(sizes)
        is_one_case = is_one_case and have_one_truth(found.codes, tested.truth[found.at])
        if is_judged or is_category or (data.times is not None and not is_one_case):
            continue
        losses = rows.centred_ranks(tested.losses[found.at])
        inflation = _inflation(tested, found, losses, is_id=is_one_case)
        if inflation > 1 or is_one_case:
            yield _finding(data, found, inflation, None, is_one_case)


def candidates(data: CheckInput) -> Iterator[Entities]:
    """Yield each column of text or whole numbers that has many values, and repeats them."""
    for name in data.others:
        column, values = data.columns[name], data.numbers(name)
        if column.kind not in ("text", "number") or not rows.are_whole(values[:1000]):
            continue
        at = np.flatnonzero(~np.isnan(values))
        levels, sizes = np.unique(values[at], return_counts=True)
        is_kept = sizes <= _PLACEHOLDER * len(values)
        at = at[~np.isin(values[at], levels[~is_kept])]
        levels, sizes = levels[is_kept], sizes[is_kept]
        if len(at) < len(values) / 2 or len(at) - len(sizes) < max(_MIN_PAIRS, 0.1 * len(sizes)):
            continue
        n_effective = len(at) ** 2 / (sizes**2).sum()
        is_even = n_effective >= 0.8 * len(sizes)
        are_codes = _have_digits(column.values[at[:20]])
        if n_effective < (FEW_CODES if are_codes or is_even else FEW_WORDS) - 0.5:
            continue
        found = Entities(name, at, levels.searchsorted(values[at]))
        in_units = (
            at if data.groups is None else np.unique(data.units[at] * len(sizes) + found.codes)
        )
        is_quantity = not is_even and _is_quantity(data, found, levels)
        if len(in_units) - len(sizes) >= _MIN_PAIRS and not is_quantity:
            yield found


def _is_quantity(data: CheckInput, found: Entities, levels: Floats) -> bool:
    """Return whether numbers thin out to one side and go with another column, as ids do not."""
    places = (levels - levels[0]) / np.ptp(levels)
    shares = np.bincount(found.codes).cumsum() / len(found.at)
    if data.columns[found.name].kind == "text" or np.abs(places - shares).max() < _UNEVEN:
        return False
    at = rows.at_most(found.at, forest.MAX_ROWS)
    others = [data.numbers(name) for name in data.columns if name != found.name][:_MAX_TRAITS]
    columns = [data.numbers(found.name), *others, *([] if data.y is None else [data.y])]
    ranks = forest.standardized(np.column_stack([rows.centred_ranks(v[at]) for v in columns]))
    return bool(np.abs(ranks[:, 0] @ ranks[:, 1:]).max(initial=0) >= _UNEVEN * len(at))


def have_one_truth(codes: Ints, y: Floats) -> bool:
    """Return whether all rows of each code have one truth, although the truths vary."""
    truths = np.empty(codes.max() + 1)
    truths[codes] = y
    n_unusual = len(truths) - np.unique(truths, return_counts=True)[1].max()
    return bool((truths[codes] == y).all() and n_unusual >= 5)


def _in_training_and_test(data: CheckInput) -> Iterator[Finding]:
    """Compare the forest's error on known entities with that on new ones, for the likeliest few.

    A backtest is exempt: a forecast is meant for the shops or customers of its past.
    """
    ranked = []
    for found in candidates(data):
        if _shared(data, found.name) >= _MIN_SHARED:
            some = _whole_entities(data, found)
            others = [name for name in data.inputs if name != found.name][:_MAX_TRAITS]
            traits = [rows.centred_ranks(data.numbers(name)[some.at]) for name in others]
            Y = forest.outcomes(data.truth[some.at], has_classes=data.has_classes)
            same, adjacent = _likeness(some.codes, np.column_stack([Y, *traits]))
            is_target = np.arange(len(same)) < Y.shape[1]
            is_panel = not np.ptp(np.bincount(found.codes))  # Its ids may be in order of size.
            tells = (is_panel | (adjacent < _ADJACENT * same)) & (
                is_target | (same >= _FIXED_TRAIT)
            )
            if same[is_target].any() and tells.any():
                is_entity = tells[~is_target].any() or not _may_be_category(data, found)
                ranked.append((same[tells].max() + same[is_target].max(), found, some, is_entity))
    for _, found, some, is_entity in sorted(ranked, key=lambda entry: -entry[0])[:_MAX_TRIED]:
        sample = forest.Sample(data, some.at)
        rise = sample.rise(sample.usual, sample.predict(folds=forest.deal(some.codes)), some.codes)
        inflation = 1.0
        if data.n_train is None and found.name not in data.inputs:
            losses = rows.centred_ranks(sample.losses(sample.usual))
            inflation += (_inflation(data, some, losses) - 1) * data.tested_share
        if inflation >= _SERIOUS_INFLATION or rise.reaches(_NOTE_RATIO):
            rise = replace(rise, is_significant=is_entity and rise.is_significant)
            yield _finding(data, found, inflation, rise, rise.reaches(_SERIOUS_RATIO))


def _may_be_category(data: CheckInput, found: Entities) -> bool:
    """Return whether a column is an input of a few dozen values at most, and not marked as ids."""
    column, sizes = data.columns[found.name], np.bincount(found.codes)
    are_codes = column.kind == "text" and _have_digits(column.values[found.at])
    are_ids = is_named_like_an_identifier(found.name) or (are_codes and len(sizes) >= FEW_WORDS)
    return found.name in data.inputs and not are_ids and sizes.sum() ** 2 < _MANY * (sizes @ sizes)


def _have_digits(cells: Array) -> bool:
    return all(any(map(str.isdigit, str(cell))) for cell in cells[:20])


def _shared(data: CheckInput, name: str) -> float:
    """Return the share of the tested rows whose value is also trained on."""
    if data.n_train is None:
        return 1.0
    trained, tested = np.split(data.numbers(name), [data.n_train])
    return float(np.isin(tested, trained).mean())


def _whole_entities(data: CheckInput, found: Entities) -> Entities:
    """Sample runs of whole entities, since a sample of rows would leave few with a second row."""
    chosen: Ints = found.at.searchsorted(data.distinct(found.at))
    if len(chosen) > forest.MAX_ROWS:
        runs = found.codes // 10
        n_runs = max(10, (runs.max() + 1) * forest.MAX_ROWS // len(chosen))
        chosen = chosen[np.isin(runs[chosen], rows.at_most(np.arange(runs.max() + 1), n_runs))]
    chosen = rows.at_most(chosen, forest.MAX_ROWS)
    return Entities(found.name, found.at[chosen], rows.codes_of(found.codes[chosen]))


def _likeness(codes: Ints, values: Floats) -> tuple[Floats, Floats]:
    """Return each column's correlation between rows of one code, and between adjacent codes.

    The first is 0 if it may be noise. Rows of one age are hardly more alike than those a year
    apart, but those of one patient are.
    """
    values, sizes = forest.standardized(values), np.bincount(codes).astype(float)
    sums = np.column_stack([np.bincount(codes, column) for column in values.T])
    squares = np.column_stack([np.bincount(codes, column**2) for column in values.T])
    products, n_pairs = sums**2 - squares, max(sizes @ (sizes - 1), 1)
    is_significant = products.sum(axis=0) - products.max(axis=0) > _MIN_Z * np.sqrt(2 * n_pairs)
    adjacent = (sums[1:] * sums[:-1]).sum(axis=0) / max(sizes[1:] @ sizes[:-1], 1)
    return is_significant * products.sum(axis=0) / n_pairs, adjacent


def _inflation(data: CheckInput, found: Entities, losses: Floats, *, is_id: bool = False) -> float:
    """Return how many times entities raise the variance of the mean loss, beyond any groups."""
    cells = data.units[found.at] * len(found.at) + found.codes  # One entity's rows in one group.
    _, first, units = np.unique(cells, return_index=True, return_inverse=True)
    codes, means = (
        rows.codes_of(found.codes[first]),
        np.bincount(units, losses) / np.bincount(units),
    )
    ((same,), (adjacent,)), sizes = _likeness(codes, means[:, None]), np.bincount(codes)
    others = codes != np.abs(np.bincount(codes, means - means.mean()) / sizes**0.5).argmax()
    # One value that stands out is a weak slice, and no sign of dependence.
    is_general = others.any() and _likeness(rows.codes_of(codes[others]), means[others, None])[0][0]
    is_unordered = is_id or (is_general and adjacent < _ADJACENT * same)
    return float(1 + bool(is_unordered) * same * (sizes @ (sizes - 1)) / len(codes))


def _finding(
    data: CheckInput, found: Entities, inflation: float, rise: forest.Rise | None, is_serious: bool
) -> Finding:
    name, n_entities = found.name, int(found.codes.max()) + 1
    message = f"{text.quoted(name)} has only {n_entities:,} values in {len(found.at):,} rows. "
    evidence = {"entities": n_entities, "rows": len(found.at), "variance_inflation": inflation}
    remedy = f"If it names a case, customer or the like, pass {option('group', name)}"
    if rise is not None:
        message += f"If the test rows get only new values, {rise}. "
        evidence |= {"shared_share": _shared(data, name), **rise.evidence("error_split_by_entity")}
        remedy += ", with a test table of new ones" * data.has_test_table
    elif data.takes("by") and not (is_serious or data.inputs):
        remedy += f"; if it names a few fixed segments, pass {option('by', name)}"
    if inflation > 1:
        message += f"Errors go with it, so intervals should be {inflation**0.5:.1f} times as wide. "
    message += f"{remedy}." if data.takes("group") else data.remedy
    is_serious |= inflation >= _SERIOUS_INFLATION
    return flaw("shared_entity", message, [name], is_serious, **evidence)
