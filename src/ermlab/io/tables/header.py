"""Where a table starts among the first rows of a file, and whether it starts with names."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from ermlab.io.reading import Reading
from ermlab.io.tables.cells import VALUE_GAPS, Row, count_named, is_value

_COLUMNS_TRIED = 200


class Head:
    """The first filled rows of a file. Their later half shows what a row of data looks like."""

    def __init__(self, rows: Sequence[Row], reading: Reading) -> None:
        self._reading = reading
        self._gaps = {*VALUE_GAPS, *(gap.strip().lower() for gap in reading.na)}
        self._lines = [line for line, _ in rows]
        self._rows = [[cell.strip() for cell in cells] for _, cells in rows]
        body = list(zip_longest(*self._rows[len(rows) // 2 :], fillvalue=""))
        self._used = [j for j, column in enumerate(body) if any(column)]
        self._of_values = [
            j
            for j in self._used[:_COLUMNS_TRIED]
            if sum(map(is_value, body[j])) > sum(map(self._is_word, body[j]))
        ]

    def find_start(self, wanted: Sequence[str]) -> tuple[int, bool]:
        """Return the position of the table's first row, and whether that holds the names."""
        named = [count_named(cells, wanted) for cells in self._rows]
        start, has_names = 0, bool(named[0]) or self._has_names(0)
        if self._reading.skip_rows is None:
            wide = [i for i in range(len(named)) if 2 * self._cover(i) > len(self._used)]
            if headers := self._headers(wide, named):
                start, has_names = headers[0], True
            else:
                start = next(i for i in range(len(named)) if i in wide or self._has_values(i))
                has_names = self._has_names(start)
        return start, has_names if self._reading.header is None else self._reading.header

    def holds_units(self, i: int) -> bool:
        """Return whether row i has words, and no value, where the rows below have values."""
        cells = self._under_values(i) if i < len(self._rows) - 1 else []
        has_units = set(cells) == {"-"} or any(map(self._is_word, cells))
        return len(cells) > 1 and has_units and not any(map(is_value, cells))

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

    def _stands_apart(self, i: int) -> bool:
        """Return whether row i is a comment or has an empty line below, as a title does."""
        is_followed = self._lines[i + 1 : i + 2] == [self._lines[i] + 1]
        return not is_followed or self._rows[i][0].startswith("#")

    def _cover(self, i: int) -> int:
        """Count the used columns that row i fills. The first may be an index, without a name."""
        cells = self._rows[i]
        filled = [j for j in self._used if j < len(cells) and cells[j]]
        return len({*self._used[:1], *filled}) if filled else 0

    def _has_names(self, i: int) -> bool:
        cells = self._rows[i]
        if len(numbered := list(filter(None, cells))) > 2 and numbered == [
            str(j) for j in range(len(numbered))
        ]:
            return True  # As pandas writes the columns of a bare matrix.
        if self._of_values:
            return any(map(self._is_word, self._under_values(i)))
        below = zip_longest(*self._rows[i + 1 :], fillvalue="")
        recurs = Counter(cell in column for cell, column in zip(cells, below, strict=False) if cell)
        return recurs[True] <= recurs[False]

    def _has_values(self, i: int) -> bool:
        cells = self._under_values(i)
        return any(map(is_value, cells)) and not any(map(self._is_word, cells))

    def _under_values(self, i: int) -> list[str]:
        return [self._rows[i][j] for j in self._of_values if j < len(self._rows[i])]

    def _is_word(self, cell: str) -> bool:
        return cell.lower() not in self._gaps and not is_value(cell)
