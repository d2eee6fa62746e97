"""A report in a terminal: in full, or as much of its start as is read at a glance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ermlab.core import text
from ermlab.core.options import either
from ermlab.reports import wording
from ermlab.reports.blocks import Bars, Block, Facts, Items, Periods, Section, Table, Text, Verdict
from ermlab.reports.results import Result
from ermlab.reports.sections import sections
from ermlab.reports.terminal import Printer

MAX_WORDS = 200
_CLOSING_WORDS = 30  # For what is left out, and for a command's line on its files.


def print_report(result: Result, printer: Printer, *, verbose: bool) -> None:
    heading = wording.title(result), wording.subtitle(result)
    printer.say(heading[0], bold=True)
    printer.say(heading[1])
    every = sections(result)
    n_words = MAX_WORDS - _CLOSING_WORDS - _n_words(*heading)
    shown = every if verbose else list(_glance(every, n_words))
    for section in shown:
        if blocks := [block for block in section.blocks if block.kind != "pictures"]:
            printer.say("", *filter(None, [section.title]), bold=True)
            for block in blocks:
                _print(block, printer)
    if not verbose:
        how = either(python="show(verbose=True)", command_line="--verbose")
        n_serious = sum(finding.is_serious for finding in result.findings)
        n_printed = sum(isinstance(b, Text) and b.style == "serious" for b in shown[0].blocks)
        rest = {"serious finding": n_serious - n_printed, "note": len(result.findings) - n_serious}
        counts = text.joined([text.count(n, noun) for noun, n in rest.items() if n])
        printer.say("", f"{how} prints the rest{f', with {counts}' if counts else ''}.")


def _glance(every: Sequence[Section], n_words: int) -> Iterator[Section]:
    """Yield the open sections, without asides or long tables, until the words are used up."""
    bars = (block for section in every[1:2] for block in section.blocks if isinstance(block, Bars))
    first = next((block.as_table() for block in bars), Table([], []))
    # The verdict's further remarks must leave room for the table that decides it.
    room = 2 + _n_words(*first.headers, *(cell for row in first.rows[:3] for cell in row))
    for section in (section for section in every if not section.is_folded):
        kept: list[Block] = []
        n_words -= _n_words(section.title)
        for block in filter(_is_for_a_glance, section.blocks):
            is_remark = not section.title and isinstance(block, Text) and not block.style
            if is_remark and kept[1:] and n_words - _n_words(*_lines(block)) < room:
                continue
            if isinstance(block, Bars):
                block, n_words = _first_rows(block, n_words)
            else:
                n_words -= _n_words(*_lines(block))
            if n_words >= 0 or (not section.title and len(kept) < 2):  # The verdict, and why.
                kept.append(block)
        yield replace(section, blocks=kept)


def _is_for_a_glance(block: Block) -> bool:
    return isinstance(block, Verdict | Bars) or (isinstance(block, Text) and block.style != "soft")


def _first_rows(block: Bars, n_words: int) -> tuple[Table, int]:
    """Return as many rows as fit, if a few do, and how many words are left."""
    table = block.as_table()
    n_words -= _n_words(*table.headers) + 1  # The rule counts as a word.
    for n_rows, row in enumerate(table.rows):
        n_words -= _n_words(*row)
        if n_words < 0:
            more = [f"{len(table.rows) - n_rows:,} more", *[""] * len(row[1:])]
            return replace(table, rows=[*table.rows[:n_rows], more]), 0 if n_rows > 2 else -1
    return table, n_words


def _n_words(*lines: str) -> int:
    return sum(len(line.split()) for line in lines)


def _lines(block: Block) -> list[str]:
    match block:
        case Verdict():
            return [block.headline, f"Next: {block.advice}"]
        case Text():
            return [f"Serious: {block.text}" if block.style == "serious" else block.text]
        case Items():
            return [f"- {line}" for line in block.lines]
        case Facts():
            return [f"- {term}: {meaning}" for term, meaning in block.pairs]
    return []


def _print(block: Block, printer: Printer) -> None:
    if isinstance(block, Bars | Periods):
        block = block.as_table()
    if isinstance(block, Table):
        printer.table(block.headers, block.rows)
    printer.say(*_lines(block), bold=isinstance(block, Verdict))
