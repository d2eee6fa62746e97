"""Two tables as one, with their rows paired by a key."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from ermlab.core import text
from ermlab.core.arrays import Bools
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding, flaw
from ermlab.core.limits import check_table_size
from ermlab.core.options import option, option_like
from ermlab.tables.columns import is_missing
from ermlab.tables.table import Table

_KEYS_SHOWN = 5


def joined(
    first: Table,
    second: Table,
    on: Sequence[str],
    scored: Collection[str] = (),
    *,
    keys_may_repeat: bool = False,
    may_have_spare_rows: bool = False,
    is_partial: bool = False,
) -> Table:
    """Return the rows of the first table, each with the columns of its partner in the second.

    A name that both have gets the second file's in front, as in submission.target. If the second
    holds none of the `scored` columns, it is only looked up: it may have rows to spare, and each
    may serve many. If it `is_partial`, rows without a partner stay, with empty cells.
    """
    if not on:
        raise _no_key(first, second)
    pairs = [_key_columns(first, second, key) for key in on]
    own, theirs = (list(names) for names in zip(*pairs, strict=True))
    (keys, left_out), (their_keys, their_left_out) = _keys(first, own), _keys(second, theirs)
    if (is_twice := _is_repeated(their_keys)).any():
        raise InputError(
            f"Each key must occur once in {second.origin}; it repeats "
            f"{_some(their_keys, is_twice)} ({second.origin.places(is_twice)}). Remove the "
            f"repeats, or add a column to {option('on')}. Only the first table may repeat a key."
        )
    positions = pl.DataFrame({"key": their_keys, "index": second.origin.positions})
    partners = pl.DataFrame({"key": keys}).join(positions, "key", "left", maintain_order="left")
    if not (has_partner := partners["index"].is_not_null().to_numpy()).any():
        raise InputError(
            f"No row of {first.origin} has a partner in {second.origin}; their keys are like "
            f"{_some(keys, ~has_partner)}, and like {_some(their_keys, ~is_twice)}. Check "
            f"{option('on')}."
        )

    stem = _stem(second, "joined")
    names = {n: f"{stem}.{n}" if n in first.names else n for n in second.names if n not in theirs}
    is_scored = any(first.lookup(n) is None or second.lookup(n) for n in scored)
    is_excluded = _is_among(keys, their_left_out)
    findings = [*second.grid.findings, *_on_renamed(names, second)]
    if not is_partial:
        findings += _on_unmatched(first, keys, ~(has_partner | is_excluded), second)
    elif not has_partner.all():
        findings += _on_blanks(second, their_keys, scored)
    if is_scored and not may_have_spare_rows:
        is_spare = ~(_is_among(their_keys, keys) | _is_among(their_keys, left_out))
        findings += _on_unmatched(second, their_keys, is_spare, first)
    if is_scored and not keys_may_repeat:
        findings += _on_repeats(first, keys, own)

    is_kept = (has_partner | is_partial) & ~is_excluded
    at, partner = first.origin.positions[is_kept], partners["index"].filter(is_kept)
    check_table_size(f"{first.origin} with {second.origin}", len(at), len(first.names) + len(names))
    columns = {name: cells[at] for name, cells in first.grid.columns.items()}
    for name, new in names.items():
        is_named = any(second.lookup(given) == name or given == new for given in scored)
        columns[new] = _settled(second, name, is_named).gather(partner)
    source = replace(
        first.grid.source.noting(*findings),
        location=f"{first.origin} joined with {PurePath(str(second.origin)).name}",
        sha256=first.grid.sha256(own + list(filter(None, map(first.lookup, scored)))),
        joined_sha256=second.grid.sha256(theirs + list(filter(None, map(second.lookup, scored)))),
    )
    aliases = {f"{_stem(first, 'data')}.{name}": name for name in first.names}
    aliases |= {f"{stem}.{name}": new for name, new in names.items()}
    aliases |= {f"joined.{name}": new for name, new in names.items()}
    grid = replace(
        first.grid,
        source=source,
        columns=columns,
        lines=first.grid.lines[at],
        unnamed=[*first.grid.unnamed, *filter(None, map(names.get, second.grid.unnamed))],
        aliases={**aliases, **first.grid.aliases},
    )
    return Table.of(grid)


def _key_columns(first: Table, second: Table, key: str) -> tuple[str, str]:
    """Return each table's column, from one name for both or from LEFT=RIGHT."""
    own, _, theirs = (key, "", key) if first.lookup(key) else key.partition("=")
    return first.choose(own.strip()), second.choose((theirs or own).strip())


def _no_key(first: Table, second: Table) -> InputError:
    shared = [name for name in first.names if name in second.names]
    like = option("on", shared[0]) if shared else option_like("on", "left=right")
    return InputError(f"{option('join')} needs the key that pairs the rows. Pass it, as in {like}.")


def key_texts(table: Table, names: Sequence[str]) -> pl.Series:
    """Return a text for each row of the grid, or null. 7 and 7.0 are one key, but 007 is not."""
    parts = [
        table.parser.text(name, table.grid.columns[name], ("",))
        .str.replace(r"^(-?\d+)[.,](?:00?|0{4,})$", "${1}")
        .str.normalize("NFC")
        for name in names
    ]
    frame = pl.DataFrame({str(k): part for k, part in enumerate(parts)})
    return frame.select(pl.concat_str(pl.all(), separator="\x1f")).to_series()


def _keys(table: Table, names: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    """Return the keys of a table's rows, and those that a choice of rows has set aside.

    Choosing one model's rows sets no key aside: other models have the same keys.
    """
    every = key_texts(table, names)
    chosen = every[table.origin.positions]
    others = every[np.delete(np.arange(len(every)), table.origin.positions)]
    return chosen, others.clear() if _is_among(others, chosen).any() else others


def _is_among(keys: pl.Series, others: pl.Series) -> Bools:
    return keys.is_in(others.implode()).fill_null(False).to_numpy()


def _is_repeated(keys: pl.Series) -> Bools:
    return (keys.is_duplicated() & keys.is_not_null()).to_numpy()


def _some(keys: pl.Series, where: Bools) -> str:
    distinct = keys.filter(where).unique(maintain_order=True).fill_null("(empty)")
    return text.listed(distinct.str.replace_all("\x1f", ", ").to_list(), _KEYS_SHOWN)


def _stem(table: Table, otherwise: str) -> str:
    location = table.grid.source.location
    return location.name.partition(".")[0] if isinstance(location, PurePath) else otherwise


def _settled(table: Table, name: str, is_named: bool) -> pl.Series:
    """Return cells, as numbers if they have fractions: the other file may write those otherwise."""
    cells = table.grid.columns[name]
    if cells.dtype != pl.String or table.kind(name) != "number" or table.holds_codes(name):
        return cells
    try:
        column = replace(table, origin=Table.of(table.grid).origin).column(name, "number")
    except InputError:
        if is_named:
            raise
        return cells
    has_marks = cells.str.contains("[.,]").any() and not column.number_format.is_percentage
    return pl.Series("cells", column.values, nan_to_null=True) if has_marks else cells


def _on_renamed(names: dict[str, str], second: Table) -> Iterator[Finding]:
    if renamed := [new for name, new in names.items() if new != name]:
        message = f"Names that both tables have become {text.listed(renamed)} for {second.origin}."
        yield Finding("file_format", message, tuple(renamed))


def _on_unmatched(
    table: Table, keys: pl.Series, is_alone: Bools, other: Table
) -> Iterator[Finding]:
    if n := int(is_alone.sum()):
        message = (
            f"Left out: {text.count(n, 'row')} of {table.origin} with no partner in "
            f"{other.origin}, by the key{'s' * (n > 1)} {_some(keys, is_alone)} "
            f"({table.origin.places(is_alone)}). Those may be the hard cases. Add the partners."
        )
        shown = keys.filter(is_alone).head(100).to_list()
        yield flaw("unmatched_keys", message, (), True, rows=n, keys=shown)


def _on_blanks(labels: Table, keys: pl.Series, scored: Collection[str]) -> Iterator[Finding]:
    """Find rows that were chosen for labelling, and then left without a label."""
    for name in filter(None, map(labels.lookup, scored)):
        if (is_blank := is_missing(labels.column(name, "text").values)).any():
            message = (
                f"{labels.origin} lists {_some(keys, is_blank)} with no value in {name!r}. Those "
                "may be the hard cases. Fill them in."
            )
            yield flaw("biased_labels", message, [name], True)


def _on_repeats(first: Table, keys: pl.Series, names: Sequence[str]) -> Iterator[Finding]:
    if (is_twice := _is_repeated(keys)).any():
        message = (
            f"{first.origin} repeats {_some(keys, is_twice)} in {text.listed(names)} "
            f"({first.origin.places(is_twice)}), so their partners count more than once. Remove "
            f"the repeats, or pass {option('group', names[0])}."
        )
        shown = keys.filter(is_twice).unique(maintain_order=True).head(100).to_list()
        yield flaw("unmatched_keys", message, (), True, rows=int(is_twice.sum()), keys=shown)
