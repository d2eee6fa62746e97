"""Text for a terminal, in which users' text stays text."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ermlab.core.text import printable

_MAX_WIDTH = 200  # Of a table. Beyond it, long names are folded.


class Printer:
    """Prints sentences and tables, on standard output unless it is given another console."""

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console()

    def say(self, *lines: str, bold: bool = False) -> None:
        for line in lines:
            self._console.print(Text(printable(line), "bold" if bold else ""), soft_wrap=True)

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Print a table whose first column names the rows."""
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for k, header in enumerate(headers):
            table.add_column(
                Text(printable(header)), justify="right" if k else "left", overflow="fold"
            )
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        # In a narrow terminal, long lines are easier to read than folded numbers.
        table.width = self._console.measure(
            table, options=self._console.options.update_width(_MAX_WIDTH)
        ).maximum
        self._console.print(table, crop=False)


def as_text(write: Callable[[Printer], None]) -> str:
    """Return what a function prints."""
    page = io.StringIO()
    write(Printer(Console(file=page, width=_MAX_WIDTH, color_system=None, force_jupyter=False)))
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


@contextmanager
def spinner(first_step: str, *, wanted: bool = True) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the current step on standard error, if that is a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda step: None
        return
    with Console(stderr=True).status(first_step) as status:
        yield status.update
