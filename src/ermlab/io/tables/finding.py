"""Finding a column by the name that someone typed."""

import difflib

from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.io.tables.cells import plain_name
from ermlab.io.tables.grid import Grid


def find_column(grid: Grid, name: str, *, by_position: bool) -> str:
    """Return the column that is called `name`, in any letter case, or that is at that position."""
    names = list(grid.columns)
    if name in grid.columns:
        return name
    alike = [known for known in names if plain_name(known) == plain_name(name)]
    if len(alike) == 1:
        return alike[0]
    if by_position and not grid.has_header and name.isdecimal() and 0 < int(name) <= len(names):
        return names[int(name) - 1]

    advice = f"It was read as {grid.description}."
    if close := alike or difflib.get_close_matches(name, names, n=1) * grid.has_header:
        advice = f"Did you mean {close[0]!r}?"
    elif not grid.has_header:
        advice += f" Give a position from 1 to {len(names):,}." * by_position
        advice += " If it has names, pass --header, and --skip-rows for any rows above them."
    elif grid.header_line is not None:
        flags = "--sheet" if grid.source.sep is None else "--sep, --encoding"
        advice += f" If that is wrong, pass {flags}, --skip-rows or --no-header."
    raise InputError(
        f"{grid.source.path} has no column {name!r}; it has {text.listed(names)}. {advice}"
    )
