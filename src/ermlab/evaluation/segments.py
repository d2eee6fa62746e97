"""The segments that the `by` columns name. Each column splits the rows in a way of its own."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding, flaw
from ermlab.core.labels import Labels, lookalikes
from ermlab.core.options import argument, option
from ermlab.core.validation import check_whole
from ermlab.evaluation.bins import bin_names, round_edges
from ermlab.tables.columns import is_missing
from ermlab.tables.options import as_texts
from ermlab.tables.screening import loosely_spelled
from ermlab.tables.table import Table

MAX_SEGMENTS = 200
MOST_UNBINNED_NUMBERS = 20
_NO_VALUE = "(empty)"


@dataclass(frozen=True, eq=False)
class Segment:
    """The held-out `rows`, with a truth or not, that have this `name` in the column `by`.

    No requirement applies to one that `is_exempt`, since it has fewer rows than `min_rows`. A bin
    says which rows its edges were `cut_from`.
    """

    by: str
    name: str
    rows: Ints
    is_exempt: bool = False
    cut_from: Literal["training", "held-out"] | None = None


def segment_columns(table: Table, by: Any) -> list[str]:
    """Return the columns that the option names. A tuple may be one name, in a MultiIndex."""
    return (
        [str(by)] if by is not None and str(by) in table.names else table.choose_all(as_texts(by))
    )


def read_segments(
    table: Table,
    rows: Ints,
    by: Sequence[str],
    min_rows: int | None,
    *,
    training: Table | None = None,
    unbinned: Collection[str] = (),
) -> list[Segment]:
    """Return the segments of the held-out `rows` of a table, for one column after the other.

    A value that only other rows have, in this table or in `training`, names an empty segment. Bins
    are cut from the training rows if they have the column. No column in `unbinned` gets any.
    """
    if min_rows is not None and not by:
        raise InputError(
            f"{option('min_rows')} is about segments, and none are named. Pass {option('by')}, or "
            "leave it out."
        )
    least = 0 if min_rows is None else check_whole(min_rows, argument("min_rows"))
    segments = []
    for column in by:
        sources = [(table, column)]
        with suppress(InputError):  # Only the test table needs the column.
            sources += [] if training is None else [(training, training.choose(column))]
        bins = None if column in unbinned else _bins(sources, rows)
        cut_from: Literal["training", "held-out"] = "training" if sources[1:] else "held-out"
        for name, members in (bins or _values(sources, rows)).items():
            is_exempt = len(members) < least
            segments.append(Segment(column, name, members, is_exempt, cut_from if bins else None))
    return segments


def refuse_exempting_all(segments: Sequence[Segment]) -> None:
    """Refuse a `min_rows` that leaves a requirement no segment of some column to apply in."""
    for by in dict.fromkeys(segment.by for segment in segments):
        own = [segment for segment in segments if segment.by == by]
        if all(segment.is_exempt for segment in own):
            raise InputError(
                f"Every segment of {by!r} is exempt; the largest has "
                f"{text.count(max(len(segment.rows) for segment in own), 'row')}. Lower "
                f"{option('min_rows')}, or test on all rows alone."
            )


def similar_segments(segments: Sequence[Segment]) -> Iterator[Finding]:
    """Yield each column with segments like North and NORTH, which may be one that is cut in two."""
    for by in dict.fromkeys(segment.by for segment in segments):
        names = (s.name for s in segments if s.by == by and s.cut_from is None)
        for alike in lookalikes(names, loosely_spelled)[:1]:
            message = (
                f"In {by!r}, {text.listed(alike)} count as different segments. If they are one, "
                "spell them alike."
            )
            is_untested = any(s.is_exempt and s.by == by and s.name in alike for s in segments)
            yield flaw("similar_segments", message, [by], is_untested)


def assumptions(segments: Sequence[Segment]) -> Iterator[str]:
    """Yield what the bounds in these segments rest on."""
    for by, cut_from in dict.fromkeys((segment.by, segment.cut_from) for segment in segments):
        if cut_from == "held-out":
            yield (
                f"The bins of {by!r} were cut from that column alone, and their bounds take the "
                "edges as given."
            )
        else:
            yield f"The segments by {by!r} were defined without the held-out rows."


def _values(sources: Sequence[tuple[Table, str]], rows: Ints) -> dict[str, Ints]:
    """Return the positions among `rows` of each value that any of the columns has."""
    by, names = sources[0][1], np.concatenate([t.spelled(name).values for t, name in sources])
    labels = Labels.of(np.where(is_missing(names), _NO_VALUE, names), repr(by))
    if len(labels.classes) > MAX_SEGMENTS:
        raise InputError(
            f"{option('by')} takes at most {MAX_SEGMENTS} segments; {by!r} has "
            f"{len(labels.classes):,} values. Bin them, or pass {option('group')} if they name "
            "patients, customers or the like."
        )
    codes = labels.codes[rows]
    members = {name: np.flatnonzero(codes == k) for k, name in enumerate(labels.classes.names)}
    return {name: members[name] for name in sorted(members, key=text.natural_order)}


def _bins(sources: Sequence[tuple[Table, str]], rows: Ints) -> dict[str, Ints] | None:
    """Return the positions among `rows` of each bin, if the columns hold many different numbers."""
    if any(table.kind(name) != "number" or table.holds_codes(name) for table, name in sources):
        return None
    try:
        numbers: list[Floats] = [table.column(name, "number").values for table, name in sources]
    except InputError:  # Words among the numbers name segments too.
        return None
    values = numbers[0][rows]
    known = numbers[1] if numbers[1:] else values
    is_many = len(np.unique(known[~np.isnan(known)])) > MOST_UNBINNED_NUMBERS
    if not (is_many and (edges := round_edges(known))):
        return None
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
    bins: dict[str, Ints] = {
        name: np.flatnonzero(codes == k) for k, name in enumerate(bin_names(edges))
    }
    if any(np.isnan(column).any() for column in numbers):
        bins[_NO_VALUE] = np.flatnonzero(codes < 0)
    return bins
