"""What a table of scores settles by itself: its grades, and the options that a log implies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.options import option
from ermlab.evaluation.from_tables import group_codes
from ermlab.tables.columns import is_missing
from ermlab.tables.options import as_texts
from ermlab.tables.parsing.cells import MISSING_VALUES
from ermlab.tables.readers.eval_logs import GRADES, WORDS
from ermlab.tables.table import Table


def only_score(table: Table) -> str | None:
    """Return the score of a log, for a user who has named none."""
    if table.log is None:
        return None
    if len(scores := table.log.scores) != 1:
        raise InputError(
            f"{table.origin} has the scores {text.listed(scores) or 'of no metric'}. Choose one, "
            f"as with {option('score', next(iter(scores), None))}."
        )
    return scores[0]


def require_one_filter(table: Table, by: Any = None) -> None:
    """Refuse to pool the ways in which a harness has extracted each answer."""
    name = None if table.log is None else table.log.filters
    if name is None or name in table.choose_all(as_texts(by)):
        return
    if len(filters := list(dict.fromkeys(table.spelled(name).values))) > 1:
        raise InputError(
            f"{table.origin} scores each answer under the filters {text.listed(filters)}. Choose "
            f"one, as with {option('where', f'{name}={filters[0]}')}."
        )


def with_grades_as_numbers(table: Table, names: Sequence[str]) -> tuple[Table, bool]:
    """Replace booleans and Inspect's letters in these columns, and say whether all are in [0, 1].

    That is known from what the cells or the log say, and never from the numbers that occur.
    """
    numbers, are_shares = {}, True
    for name in names:
        cells = table.grid.columns[name]
        if not cells.dtype.is_numeric() and table.parser.plain(name) is None:
            words = table.parser.text(name, cells, MISSING_VALUES)
            seen = set(words[table.origin.positions].drop_nulls().unique())
            known = GRADES | {word: WORDS[word.lower()] for word in seen if word.lower() in WORDS}
            if seen <= known.keys() and seen != {"P", "N"}:  # Those may be positive and negative.
                numbers[name] = words.replace_strict(known, default=None, return_dtype=pl.Float64)
        are_shares &= name in numbers or (table.log is not None and name in table.log.shares)
    return table.with_columns(numbers) if numbers else table, are_shares


def item_grouping(table: Table, scored: Sequence[str], options: Any) -> dict[str, Any]:
    """Return the options that make one unit of all samples of a log's item.

    The harnesses average within each item first. That matters if items differ in their samples.
    """
    if table.log is None or options.group is not None or options.time is not None:
        return {}
    codes = group_codes(table, table.log.item)
    if (sizes := np.bincount(codes)).max() == 1:
        return {}
    has_gaps = any(is_missing(table.spelled(name).values).any() for name in scored)
    is_free = options.stretch is None and options.max_weight is None and options.weight is None
    is_uneven = bool(np.ptp(sizes)) or (has_gaps and options.human is None)
    return {"group": table.log.item} | ({"average": "groups"} if is_uneven and is_free else {})
