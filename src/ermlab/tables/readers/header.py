"""Where a table starts among the first rows of a file, and whether it starts with names."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from ermlab.core.errors import InputError
from ermlab.core.options import option
from ermlab.tables.grid import Source, position_name
from ermlab.tables.parsing.cells import MISSING_VALUES, Row, count_named, is_value

_COLUMNS_TRIED = 200
_MAX_ROWS_OF_UNITS = 2
_MIN_ROWS_BELOW_UNITS = 3


class Head:
    """The first filled rows of a file. Their later half shows what a row of data looks like."""

    def __init__(self, rows: Sequence[Row], source: Source) -> None:
        self._source, self._options = source, source.options
        self._missing = {*MISSING_VALUES, *(cell.strip().lower() for cell in source.options.na)}
        self._lines = [line for line, _ in rows]
        self._rows = [[cell.strip() for cell in cells] for _, cells in rows]
        later = self._rows[len(rows) // 2 :]
        self.usual_width = Counter(map(len, later)).most_common(1)[0][0]
        body = list(zip_longest(*later, fillvalue=""))[: self.usual_width]
        self._used = [j for j, column in enumerate(body) if any(column)] or [0]
        tried = ((j, sum(map(is_value, body[j]))) for j in self._used[:_COLUMNS_TRIED])
        self._of_values = [j for j, n in tried if n > sum(map(self._is_word, body[j]))]

    def find_start(self, wanted: Sequence[str]) -> tuple[int, bool]:
        """Return the position of the table's first row, and whether that holds the names."""
        named = [count_named(cells, wanted) for cells in self._rows]
        start, has_names = 0, bool(named[0]) or self._has_names(0)
        if self._options.skip_rows is None:
            wide = [i for i in range(len(named)) if self._is_wide(i)]
            if self._options.header is not False and (headers := self._headers(wide, named)):
                start, has_names = headers[0], True
            else:
                start = next((i for i in range(len(named)) if i in wide or self._may_be_data(i)), 0)
                has_names = self._has_names(start)
        return start, has_names if self._options.header is None else self._options.header

    def names(self, i: int, quotes_first_cells: bool) -> list[str]:
        """Return the names in row i, with an empty one first where R leaves that out."""
        names, below = self._uncommented(i), self._rows[i + 1 :]
        lacks_one = below and all(len(cells) == len(names) + 1 and cells[-1] for cells in below)
        # Between commas, a cell too many may also come from a decimal comma.
        are_row_names = self._source.sep != "," or quotes_first_cells
        is_r = lacks_one and are_row_names and len({cells[0] for cells in below}) == len(below)
        return ["", *names] if is_r else names

    def rows_of_units(self, header: int) -> list[int]:
        """Return the rows below the header that have no value where the later rows have values."""
        found = []
        for i in range(header + 1, len(self._rows) - _MIN_ROWS_BELOW_UNITS):
            cells = self._under_values(i)
            is_named = any(map(self._is_word, cells)) or self._has_only_dashes(i)
            if len(cells) < 2 or not is_named or any(map(is_value, cells)):
                break
            found.append(i)
        return found if len(found) <= _MAX_ROWS_OF_UNITS else []

    def _has_only_dashes(self, i: int) -> bool:
        """Return whether row i has no letter or digit, and a dash over each column of values."""
        is_bare = not any(map(str.isalnum, "".join(self._rows[i])))
        are_dashes = set(self._under_values(i)) <= {"-", "–", "—"}
        return is_bare and are_dashes and not self._source.keeps_empty_rows

    def _headers(self, wide: list[int], named: list[int]) -> list[int]:
        """Return the rows that could hold the names, the likeliest first."""
        if not self._of_values:  # Among text, only the wanted names tell a later row from data.
            fullest = max(wide, key=self._cover, default=0)
            found = [i for i in wide if named[i] or (i <= fullest and self._has_names(i))]
            return sorted(found, key=lambda i: (-named[i], -self._cover(i)))
        full = (i for i in wide if self._cover(i) == len(self._used) and self._has_values(i))
        end = next(full, len(self._rows))
        found = [i for i in wide if named[i] or (i <= end and self._has_names(i))]
        return sorted(found, key=lambda i: (-named[i], -self._cover(i), self._stands_apart(i)))

    def _uncommented(self, i: int) -> list[str]:
        """Return a row without the "# " that NumPy puts before the names."""
        first, *others = self._rows[i]
        if first == "#" and self._source.sep == " ":
            return others
        return [first if first.startswith("# of") else first.removeprefix("# "), *others]

    def _is_wide(self, i: int) -> bool:
        is_comment = self._rows[i][0].startswith("#") and not self._has_values(i)
        if is_comment and len(self._uncommented(i)) != self.usual_width:
            return False
        return 2 * self._cover(i) > len(self._used)

    def _stands_apart(self, i: int) -> bool:
        """Return whether row i is a comment or has an empty line below, as a title does."""
        is_followed = self._lines[i + 1 : i + 2] == [self._lines[i] + 1]
        return not is_followed or self._rows[i][0].startswith("#")

    def _cover(self, i: int) -> int:
        """Count the used columns that row i fills. The first may be an index, without a name."""
        cells = self._rows[i]
        filled = [j for j in self._used if j < len(cells) and cells[j]]
        return len({self._used[0], *filled}) if filled else 0

    def _has_names(self, i: int) -> bool:
        cells = self._rows[i]
        filled = list(filter(None, cells))
        if len(filled) > 2 and filled == list(map(str, range(len(filled)))):
            return True  # As pandas writes the columns of a bare matrix.
        if self._of_values:
            return any(map(self._is_word, self._under_values(i)))
        below = zip_longest(*self._rows[i + 1 :], fillvalue="")
        recurs = Counter(cell in column for cell, column in zip(cells, below, strict=False) if cell)
        return recurs[True] <= recurs[False]

    def _may_be_data(self, i: int) -> bool:
        """Return whether a row with few filled cells is more like data than like a title."""
        cells = self._rows[i]
        is_terse = not any(" " in cell for cell in cells) and not self._has_names(i)
        needs_answer = self._source.keeps_empty_rows and self._options.header is False
        return len(cells) == self.usual_width and (self._has_values(i) or is_terse or needs_answer)

    def _has_values(self, i: int) -> bool:
        cells = self._under_values(i)
        return any(map(is_value, cells)) and not any(map(self._is_word, cells))

    def _under_values(self, i: int) -> list[str]:
        return [self._rows[i][j] for j in self._of_values if j < len(self._rows[i])]

    def _is_word(self, cell: str) -> bool:
        return cell.lower() not in self._missing and not is_value(cell)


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


def check_repeats(source: Source, line: int, header: Sequence[str]) -> None:
    """Refuse a name twice if it is wanted, or if so many repeat that these are hardly names."""
    counts = Counter(filter(None, header))
    twice = [name for name, times in counts.items() if times > 1]
    is_asked = [name for name in twice if count_named([name], source.wanted[:1])]
    if is_asked or 2 * len(counts) <= counts.total():
        name = (is_asked or twice)[0]
        first, second, *_ = (j for j, cell in enumerate(header, 1) if cell == name)
        raise InputError(
            f"Column names must differ; {source.places([line])} of {source} has {name!r} "
            f"twice, in columns {first} and {second}. Rename one. If the names are further down, "
            f"pass {option('skip_rows', line)}, and if there are none, {option('header', False)}."
        )
