"""The names that a table's columns get."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from ermlab.core.errors import InputError
from ermlab.io.tables.cells import count_named
from ermlab.io.tables.grid import Source, position_name


def name_columns(header: Sequence[str], is_used: Sequence[bool]) -> list[str]:
    """Return a name for each column, or "" for one before the first name or after the last."""
    named = [j for j, name in enumerate(header) if name]
    names, seen = [], Counter[str]()
    for j, cell in enumerate(header):
        name = unicodedata.normalize("NFC", cell)
        if not name and is_used[j] and named[0] < j < named[-1]:
            name = position_name(j + 1)
        seen[name] += 1
        names.append(f"{name} ({position_name(j + 1)})" if name and seen[name] > 1 else name)
    return names


def check_repeats(source: Source, line: int, header: Sequence[str], wanted: Sequence[str]) -> None:
    """Refuse a name twice if it is wanted, or if so many repeat that these are hardly names."""
    counts = Counter(filter(None, header))
    twice = [name for name, times in counts.items() if times > 1]
    is_asked = [name for name in twice if count_named([name], wanted[:1])]
    if is_asked or 2 * len(counts) <= counts.total():
        name = (is_asked or twice)[0]
        first, second, *_ = (j for j, cell in enumerate(header, 1) if cell == name)
        raise InputError(
            f"Column names must differ; {source.places([line])} of {source.path} has {name!r} "
            f"twice, in columns {first} and {second}. Rename one. If the names are further down, "
            f"pass --skip-rows {line}, and if there are none, --no-header."
        )
