"""From rows of a model, an item and a value to a table with a column for each model."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ermlab.checks import design
from ermlab.checks.inputs import CheckInput
from ermlab.core import text
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import lookalikes
from ermlab.core.limits import check_table_size
from ermlab.core.options import option
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.scores import MeanScore
from ermlab.tables.joining import key_texts
from ermlab.tables.options import as_texts
from ermlab.tables.readers import read_table
from ermlab.tables.screening import loosely_spelled
from ermlab.tables.table import Table, readable_columns
from ermlab.workflows import logs
from ermlab.workflows.options import RankOptions
from ermlab.workflows.ranking.sources import check_number_of_models
from ermlab.workflows.scored_rows import score_columns

_MAX_OTHER_COLUMNS = 20


@dataclass(frozen=True, eq=False)
class ModelTable:
    """A row for each item, and a column for each of the `models`.

    `lacking` has the share of each item's samples for which each model has no value. `items` names
    the rows, if a column does.
    """

    table: Table
    models: list[str]
    truth: str | None
    score_range: tuple[float, float] | None
    lacking: Floats
    items: Sequence[str] | None
    files: Sequence[Path] = ()


def pivoted(tables: Sequence[Table], names: Sequence[str], options: RankOptions) -> ModelTable:
    """Return each model's mean score on each item, or its one prediction."""
    has_tasks = max(Counter(names).values()) > 1
    parts, are_shares, findings = [], True, list[Finding]()
    for table, name in zip(tables, names, strict=True):
        part, is_share = _long_rows(table, name, options, has_tasks=has_tasks)
        parts.append(part)
        are_shares &= is_share
        check_table_size("the tables together", sum(map(len, parts)), part.width)
        findings += table.grid.findings
    rows = pl.concat(parts, how="diagonal_relaxed")
    models, items = (rows[key].unique(maintain_order=True) for key in ("model", "item"))
    check_number_of_models(len(models))
    check_table_size("a table of the items by the models", len(items), len(models))
    of_model, of_item = (
        rows[own.name].cast(pl.Enum(own)).to_physical().to_numpy().astype(int)
        for own in (models, items)
    )
    cells, shape = of_item * len(models) + of_model, (len(items), len(models))
    has_value = rows["value"].is_not_null().to_numpy()
    n_samples, n_values = (np.bincount(cells, w, np.prod(shape)) for w in (None, has_value))
    score_range = options.score_range or ((0, 1) if are_shares and not options.truth else None)
    if options.truth is None:
        scores = rows["value"].to_numpy()
        sums = np.bincount(
            cells[has_value], _checked(scores[has_value], score_range), len(n_values)
        )
        with np.errstate(invalid="ignore"):
            means = np.clip(sums / n_values, *(score_range or (-np.inf, np.inf)))
        values = pl.Series(means, nan_to_null=True)
        if n_samples.max() > 1:
            findings += _on_samples(rows.filter(has_value), cells[has_value], int(n_samples.max()))
    elif n_samples.max() > 1:
        twice = rows.filter(n_samples[cells] > 1)
        raise InputError(
            f"A model can have one prediction for an item; {text.quoted(twice['model'][0])} has "
            f"more for {text.quoted(spelled_keys(twice['item'])[0])}. Remove the repeats, or add "
            f"a column to {option('item')}."
        )
    else:
        at = np.full(len(n_samples), -1)
        at[cells] = np.arange(len(cells))
        values = rows["value"].gather(pl.Series(at).set(pl.Series(at < 0), None))
    findings += _on_lookalikes(models.to_list())

    columns = dict(_of_items(rows, of_item, options, models.to_list()))
    columns |= {name: values.gather_every(len(models), j) for j, name in enumerate(models)}
    wide = read_table(pl.DataFrame(columns), replace(tables[0].grid.source.options, text=None))
    hashes = [
        table.grid.sha256([n for n, c in table.grid.columns.items() if not c.dtype.is_nested()])
        for table in tables
    ]
    source = replace(
        wide.grid.source,
        location=tables[0].grid.source.location if len(tables) == 1 else f"{len(tables)} tables",
        form=tables[0].origin.description,
        findings=list(dict.fromkeys(findings)),
        sha256=hashlib.sha256("".join(hashes).encode()).hexdigest() if hashes[1:] else hashes[0],
        joined_sha256=tables[0].grid.source.joined_sha256,
    )
    lacking = 1 - (n_values / np.maximum(n_samples, 1)).reshape(shape)
    table = Table.of(replace(wide.grid, source=source))
    truth = None if options.truth is None else str(options.truth)
    return ModelTable(table, models.to_list(), truth, score_range, lacking, spelled_keys(items))


def _long_rows(
    table: Table, model: str, options: RankOptions, *, has_tasks: bool
) -> tuple[pl.DataFrame, bool]:
    """Return the model, item and value of each row, and whether scores are shares by definition.

    The other columns follow, each with a colon before its name.
    """
    at, roles, is_share = table.origin.positions, _roles(table, options), False
    if options.truth is None:
        listed = [one.strip() for given in as_texts(options.score) for one in given.split(",")]
        own = list(filter(table.lookup, listed)) if table.log else []  # Each task has its scorers.
        name = _only(score_columns(table, own or options.score), "score")
        table, is_share = logs.with_grades_as_numbers(table, [name])
        values = _cells(table, name, "number")
    else:
        name = _only(table.choose_all(as_texts(options.prediction)), "prediction")
        if roles[str(options.truth)] == name:  # The truths are then the joined table's.
            roles[str(options.truth)] = table.grid.aliases.get(f"joined.{name}", name)
        if roles[str(options.truth)] == name:
            raise InputError(f"The truths and predictions must differ; got {name!r} for both.")
        values = _cells(table, name)

    keys, prefix = table.choose_all(as_texts(options.item)), ""
    if not keys and (log := table.log) is not None:
        # A hash of the question tells tasks apart, whose items may each count from 0.
        keys = list(dict.fromkeys([log.item, *filter(None, [table.lookup("doc_hash")])]))
        prefix = f"{log.task}\x1f" if has_tasks or "task" in table.names else ""
    if not keys:
        raise InputError(
            f"Models are compared on the same items. Pass {option('item')}, the column of "
            f"{table.origin} that names them; it has {text.listed(table.names)}."
        )
    by_model = [] if options.model is None else [table.choose(options.model)]
    if len({name, *keys, *by_model}) < 1 + len(keys) + len(by_model):
        raise InputError(
            f"{option('model')}, {option('item')} and the values must be different columns."
        )
    columns = {"item": prefix + _complete(table, keys), "value": values}
    columns["model"] = (
        _complete(table, by_model) if by_model else pl.repeat(model, len(at), eager=True)
    )
    taken = {name, *by_model, *roles.values(), *(table.log.scores if table.log else ())}
    others = [
        n for n in table.names if n not in taken and not table.grid.columns[n].dtype.is_nested()
    ]
    columns |= {
        f":{n}": table.grid.columns[n][at].cast(pl.String) for n in others[:_MAX_OTHER_COLUMNS]
    }
    columns |= {f":{given}": _cells(table, own) for given, own in roles.items()}
    return pl.DataFrame(columns), is_share


def _roles(table: Table, options: RankOptions) -> dict[str, str]:
    """Return the column of each name that an option gives for a property of the items."""
    given = options.truth, options.group, options.weight
    return {str(name): table.choose(name) for name in given if name is not None}


def _only(names: Sequence[str], role: str) -> str:
    if len(names) != 1:
        raise InputError(
            f"In a long table or a file for each model, {option(role)} names one column; got "
            f"{text.listed(names)}."
        )
    return names[0]


def _cells(table: Table, name: str, kind: Any = None) -> pl.Series:
    """Return numbers, whichever way this file writes them, or else text."""
    if kind or (table.kind(name, labels=True) == "number" and not table.holds_codes(name)):
        values = table.column(name, "number", remedies=()).values
        return pl.Series(values.astype(float), nan_to_null=True)
    return pl.Series(table.spelled(name).values.tolist(), dtype=pl.String)


def _complete(table: Table, names: Sequence[str]) -> pl.Series:
    keys = key_texts(table, names)[table.origin.positions]
    for name in names if keys.null_count() else ():
        table.complete(table.spelled(name), "each row needs its model and its item")
    return keys


def spelled_keys(keys: pl.Series) -> list[str]:
    return (
        keys.fill_null("")
        .str.replace(r"\x1f[0-9a-f]{64}$", "")
        .str.replace_all("\x1f", " ")
        .to_list()
    )


def _checked(scores: Floats, score_range: tuple[float, float] | None) -> Floats:
    """Refuse a sample beyond the range, which its item's mean could hide."""
    rows = EvalSet(truth=scores, predicted=scores, name="a sample")
    return MeanScore(score_range=score_range).row_values(rows).values


def _of_items(
    rows: pl.DataFrame, of_item: Any, options: RankOptions, models: Sequence[str]
) -> Iterator[tuple[str, pl.Series]]:
    """Yield the columns that have one value for each item, such as its truth or its topic."""
    needed = {str(n) for n in (options.truth, options.group, options.weight) if n is not None}
    firsts = np.unique(of_item, return_index=True)[1]
    for name, cells in ((c.name[1:], c) for c in rows if c.name.startswith(":")):
        differs = cells.ne_missing(cells[firsts][of_item])
        if name not in models and not differs.any():
            yield name, cells[firsts]
        elif name in needed:
            if name in models:
                cause = "names a model too"
            else:
                item = spelled_keys(rows["item"].filter(differs))[0]
                cause = f"differs within the item {text.quoted(item)}"
            raise InputError(
                f"{name!r} must have one value for each item, but it {cause}. Check that "
                f"{option('item')} names the same items for every model."
            )


def _on_samples(rows: pl.DataFrame, cells: Any, most: int) -> Iterator[Finding]:
    """Say that samples are averaged, and find any that are ways of scoring and no samples."""
    message = f"A model has up to {most:,} samples of an item. Their mean is its score there."
    yield Finding("repeated_rows", message)
    _, firsts, groups = np.unique(cells, return_index=True, return_inverse=True)
    varying = (c for c in rows if c.name[0] == ":" and c.ne_missing(c[firsts[groups]]).any())
    if others := {column.name[1:]: column for column in varying}:
        table = read_table(pl.DataFrame(others))
        columns = {column.name: column for column in readable_columns(table, table.names)}
        yield from design.pooled(
            CheckInput(columns=columns, groups=groups, losses=-rows["value"].to_numpy())
        )


def _on_lookalikes(models: Sequence[str]) -> Iterator[Finding]:
    for alike in lookalikes(models, loosely_spelled)[:1]:
        message = (
            f"{text.listed(alike)} count as different models. If they are one, spell it alike."
        )
        yield Finding("similar_labels", message)
