"""The rows of delimited text."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from bs4 import UnicodeDammit

from ermlab.core.errors import InputError
from ermlab.core.limits import check_table_size, check_unpacked_size
from ermlab.io.reading import SEPARATORS, Reading
from ermlab.io.tables.cells import Row, is_filled, is_value
from ermlab.io.tables.grid import Grid, Source
from ermlab.io.tables.rows import HEAD_ROWS, collect

_BLOCK_BYTES = 2**22
_EXCELS_HINT = re.compile(r'"?sep=(.)"?\s*')
_SEPARATOR_NAMES = {sep: f"{name}s" for name, sep in SEPARATORS.items()}


def read_delimited(path: Path, reading: Reading, wanted: Sequence[str]) -> Grid:
    try:
        sep = _survey(path, reading)
        with _open(path) as file:
            encoding = reading.encoding or _encoding(file.read())
        form = f"{encoding} text with {_SEPARATOR_NAMES.get(sep, repr(sep))} between cells"
        notes = []
        if reading.encoding is None and not encoding.startswith("UTF"):
            notes = [f"The text is read as {encoding}; if letters look wrong, pass --encoding."]
        source = Source(path, reading, form, sep=sep, notes=notes)
        try:
            return _parse(source, encoding, wanted, multiline=True)
        except csv.Error:  # A stray quote, which must not join lines.
            return _parse(source, encoding, wanted, multiline=False)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {reading.encoding} text: {error}. Correct --encoding, or leave it out."
        ) from None
    except (csv.Error, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} cannot be read: {error}. Save or copy it again.") from None


def _open(path: Path) -> IO[bytes] | Any:
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_gzip else path.open("rb")


def _encoding(content: bytes) -> str:
    found = UnicodeDammit(content or b" ", user_encodings=["utf-8", "windows-1252", "latin-1"])
    return str(found.original_encoding or "utf-8").title().replace("Utf", "UTF")


def _survey(path: Path, reading: Reading) -> str:
    """Return the separator, and refuse a file past a limit before more than a block is held."""
    with _open(path) as file:
        start = file.read(_BLOCK_BYTES)
        head = _head(path, start, reading)
        hint = _EXCELS_HINT.fullmatch(head[0])
        sep = reading.sep or (
            hint[1] if hint else max(SEPARATORS.values(), key=partial(_fit, head))
        )
        width = _usual_width(_split_each(head, sep))
        n_bytes = n_lines = 0
        for block in chain([start], iter(partial(file.read, _BLOCK_BYTES), b"")):
            n_bytes += len(block)
            n_lines += block.count(b"\n") or block.count(b"\r")
            check_unpacked_size(path, n_bytes)
            check_table_size(path, n_lines - HEAD_ROWS, width)  # Not every line is a row.
    return sep


def _head(path: Path, start: bytes, reading: Reading) -> list[str]:
    """Return the first filled lines."""
    try:
        decoded = start.decode(reading.encoding or _encoding(start), errors="replace")
    except LookupError:
        raise InputError(
            f"--encoding must name an encoding, such as utf-8, cp1250 or shift_jis; got "
            f"{reading.encoding!r}."
        ) from None
    if len(re.findall("[\0-\x08]", decoded[:10_000])) > 2 + len(decoded[:10_000]) / 50:
        raise InputError(
            f"{path} is no table that ermlab knows: from line 1 on, it holds bytes that are not "
            "text. Save it as CSV, xlsx or Parquet. If it is UTF-16, pass --encoding utf-16-le."
        )
    lines = islice(_lines(io.StringIO(decoded, newline="")), reading.skip_rows, None)
    return list(islice(filter(str.strip, lines), HEAD_ROWS)) or [""]


def _fit(head: list[str], sep: str) -> tuple[int, float]:
    """Return how many lines a separator splits alike, and the share of values in their cells."""
    rows = _split_each(head, sep)
    width = _usual_width(rows)
    alike = [cells for cells in rows if len(cells) == width]
    # A title may be above the table, but in one column of text a separator is only here and there.
    below = len(rows) - rows.index(alike[0]) if alike and sep != " " else len(rows)
    if width == 1 or 2 * len(alike) <= below:
        return 0, sep == ","
    some = [cell.strip() for cells in alike[-20:] for cell in cells[:50]]
    share = sum(map(is_value, some)) / len(some)
    return len(alike), share if sep != " " or share > 0.5 else -1  # Words have spaces anyway.


def _split_each(lines: list[str], sep: str) -> list[list[str]]:
    try:
        rows = [cells for _, cells in _split(lines, sep, multiline=True)]
    except csv.Error:
        try:
            rows = [cells for _, cells in _split(lines, sep, multiline=False)]
        except csv.Error:  # With the wrong separator, a wide row is one overlong cell.
            return []
    return list(filter(is_filled, rows))


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(widths, key=widths.__getitem__, default=1)


def _parse(source: Source, encoding: str, wanted: Sequence[str], *, multiline: bool) -> Grid:
    with io.TextIOWrapper(_open(source.path), encoding, newline="") as file:
        skipped = source.reading.skip_rows or 0
        lines = chain(["\n"] * skipped, islice(_lines(file), skipped, None))
        return collect(source, _split(lines, str(source.sep), multiline=multiline), wanted)


def _lines(file: IO[str]) -> Iterator[str]:
    return chain([file.readline().removeprefix("\ufeff")], file)


def _split(lines: Iterable[str], sep: str, *, multiline: bool) -> Iterator[Row]:
    """Yield each row with the line that it starts in. A space stands for any run of blanks."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    reader = partial(csv.reader, delimiter=sep, skipinitialspace=True)
    if not multiline:
        yield from enumerate((next(reader([line])) for line in lines), 1)
        return
    rows, number = reader(lines, strict=True), 1
    for cells in rows:
        yield number, cells
        number = rows.line_num + 1
