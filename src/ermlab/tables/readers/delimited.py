"""Text files: delimited ones, where a space stands for any run of blanks, and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import numpy as np
from bs4 import UnicodeDammit

from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.limits import MAX_LINE_BYTES, check_table_size, check_unpacked_size
from ermlab.core.options import option
from ermlab.tables.grid import Grid, Source
from ermlab.tables.options import SEPARATORS
from ermlab.tables.parsing.cells import is_filled, is_value
from ermlab.tables.readers import eval_logs
from ermlab.tables.readers.files import BLOCK_BYTES
from ermlab.tables.readers.rows import HEAD_ROWS, collect
from ermlab.tables.readers.splitting import split
from ermlab.tables.readers.typed import read_records

_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_EXCELS_HINT = re.compile(r'"?sep=(.)"?\s*')
_SEPARATOR_NAMES = {sep: f"{name}s" for name, sep in SEPARATORS.items()}
_MAX_TITLE_LINES = 10


def read_delimited(file: IO[bytes], source: Source) -> Grid:
    text, source = _read_text(file, source, lambda start: _shape(start, source))
    sep, _, head = _layout(text, source)
    form = f"{source.form} with {_SEPARATOR_NAMES.get(sep, repr(sep))} between cells"
    is_quoted = all(line.startswith('"') for line in head[len(head) // 2 :])
    source = replace(source, form=form, sep=sep)
    skipped = [line.end() for line in islice(_LINE.finditer(text), source.options.skip_rows or 0)]
    rows = split(text[max(skipped, default=0) :], sep, len(skipped) + 1)
    return collect(source, rows, quotes_first_cells=is_quoted)


def read_json_lines(file: IO[bytes], source: Source) -> Grid:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(_LINE.finditer(text), 1):
            if line[0].isspace():
                continue
            record = None
            with suppress(ValueError, RecursionError):
                record = json.loads(line[0])
            if not isinstance(record, dict):
                raise InputError(
                    f'Each line of JSON Lines must be one object, like {{"a": 1}}; line {number} '
                    f"of {source} is not. Correct it, or delete it."
                )
            is_alone = line.span() == (0, len(text))
            if is_alone and {list, dict}.issuperset(map(type, record.values())):
                raise InputError(f"{source} is one JSON document. Save it as JSON Lines or CSV.")
            yield number, record

    text, source = _read_text(file, source, lambda start: (start.partition("\n")[0].count('":'), 0))
    _, first = next(records(), (0, dict[str, Any]()))
    if eval_logs.is_harness_sample(first):
        return eval_logs.read_harness(records(), first, source)
    return read_records(records(), replace(source, form="JSON Lines"))


def _read_text(
    file: IO[bytes], source: Source, shape: Callable[[str], tuple[int, int]]
) -> tuple[str, Source]:
    """Return a file's text, once its size is known to be within the limits.

    `shape` gives, from its start, the number of columns and of the lines there that are no rows.
    """
    start, n_bytes, n_lines, line_bytes = file.read(BLOCK_BYTES), 0, 0, 0
    n_columns, n_spare = shape(start.replace(b"\0", b"").decode("latin-1"))  # Separators are ASCII.
    for block in chain([start], iter(partial(file.read, BLOCK_BYTES), b"")):
        n_ends = block.count(b"\n") or block.count(b"\r")
        n_bytes, n_lines = n_bytes + len(block), n_lines + n_ends
        if (line_bytes := 0 if n_ends else line_bytes + len(block)) > MAX_LINE_BYTES:
            raise InputError(
                f"A line can hold at most {MAX_LINE_BYTES // 2**20} MiB; line {n_lines + 1} of "
                f"{source} holds more. Give a table with one row in each line."
            )
        check_unpacked_size(source, n_bytes)
        check_table_size(source, n_lines - n_spare, n_columns)
    file.seek(0)
    if encoding := source.options.encoding:
        try:
            text = file.read().decode(encoding)
        except UnicodeError as error:
            raise InputError(
                f"{source} is not {encoding} text: {error}. Correct {option('encoding')}, or leave "
                "it out."
            ) from None
    else:
        found = UnicodeDammit(file.read() or b" ", user_encodings=["utf-8", "cp1252", "latin-1"])
        text = found.unicode_markup or ""
        encoding = str(found.original_encoding).upper().replace("CP", "Windows-")
        if not encoding.startswith("UTF"):
            note = f"The text is read as {encoding}; if letters look wrong, pass "
            source = source.noting(Finding("file_format", f"{note}{option('encoding')}."))
    if len(re.findall("[\0-\x08]", text[:10_000])) > 2 + len(text[:10_000]) / 50:
        raise InputError(
            f"{source} is no table that ermlab knows: from line 1 on, it holds bytes that are not "
            "text. Save it as CSV, xlsx or Parquet. If it is UTF-16, pass "
            f"{option('encoding', 'utf-16-le')}."
        )
    # Files that were joined have a byte-order mark each.
    return text.replace("\ufeff", ""), replace(source, form=f"{encoding} text", has_lines=True)


def _shape(start: str, source: Source) -> tuple[int, int]:
    """Return the number of columns, and that of the first lines that are names or titles."""
    sep, width, head = _layout(start, source)
    n_titles = np.count_nonzero(split("".join(head), sep).lengths != width)
    return width, 1 + int(n_titles) + (source.options.skip_rows or 0)


def _layout(text: str, source: Source) -> tuple[str, int, list[str]]:
    """Return the separator, the usual number of cells, and the first lines that show those."""
    lines = (line[0] for line in islice(_LINE.finditer(text), source.options.skip_rows, None))
    head = [line.removeprefix("# ") for line in islice(filter(str.strip, lines), HEAD_ROWS)] or [""]
    hint = _EXCELS_HINT.fullmatch(head[0])
    if (sep := source.options.sep or (hint and hint[1])) is None:
        has_one_column = head[1:] and all(map(is_value, map(str.strip, head[1:])))
        if has_one_column and head[0].strip().isidentifier():
            return ";", 1, head  # It may have decimal commas.
        # Of those that fit equally well, the first wins: commas and spaces also occur in text.
        sep = max(SEPARATORS.values(), key=lambda sep: _fit(head, sep)[0])
    return sep, _fit(head, sep)[1], head


def _fit(head: list[str], sep: str) -> tuple[tuple[float, float], int]:
    """Return how many lines `sep` splits alike and their share of values, and into how many."""
    rows = [cells for _, cells in split("".join(head), sep) if is_filled(cells)]
    width = max(widths := Counter(len(c) for c in rows if c[1:]), key=widths.__getitem__, default=1)
    # What stands above a line without the separator is a title, however well it splits.
    top = rows[: min(_MAX_TITLE_LINES, len(rows) // 2)]
    rows = rows[max((i for i, cells in enumerate(top) if len(cells) == 1), default=0) :]
    alike = [cells for cells in rows if len(cells) == width]
    # In one column of text a separator is only here and there.
    below = len(rows) - rows.index(alike[0]) if alike and sep != " " else len(rows)
    if width == 1 or 2 * len(alike) <= below:
        return (0, sep == ","), width
    some = [cell.strip() for cells in alike[-20:] for cell in cells[:50]]
    words = [cell for cell in some if not is_value(cell)]
    if sep == " " and sum(bool(re.fullmatch(r"\S*[,;|]\S*", w)) for w in words) >= len(alike[-20:]):
        return (0.5, 0), width  # The blanks are within cells, as in 2024-01-31 10:00,cat.
    share = 1 - len(words) / len(some)
    return (len(alike), share if sep != " " or share > 0.5 else -1), width
