"""Run the examples in the README and the manual, and check the output and figures that they show.

A page runs from top to bottom, with warnings as errors, in a fresh folder with the tables that
examples/sample_tables.py writes. Its blocks share variables and files.

- Every `python` block runs, and one that prints must show its output in the next `text` block.
- In an `sh` block, the lines that start with `ermlab` or `python examples/` run, without a shell.
  Showing the output is optional. A command must end with status 0, or 3 if its output is shown.
- `ermlab reproduce` is slow, so it runs only if its output is shown. Else its flags are checked.
- Output is wrapped at 80 columns. Spacing may differ, and a decimal by 0.1%. Seed whatever is
  random, and round what you print. Audits and sign-offs need no seed.
- To show part of an output, put `<!-- from: Requirements until: Assumptions -->` on the line above
  its `text` block. Each half is optional, and gives the start of a printed line.
- For a figure, call `figure.savefig("NAME.png")`, and show figures/NAME.png as an image.

Nothing here depends on the program that builds the site.
"""

import argparse
import contextlib
import difflib
import io
import math
import os
import re
import runpy
import shlex
import shutil
import sys
import tempfile
import textwrap
import time
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import matplotlib
import numpy as np
from matplotlib import pyplot
from threadpoolctl import threadpool_limits
from typer.main import get_command
from typer.testing import CliRunner

from ermlab.cli import app
from ermlab.cli.console import NOT_MET

ROOT = Path(__file__).resolve().parents[1]
FIGURES = ROOT / "docs/figures"
WIDTH = 80
GAP, NOT_MET_LINE = "[...]", f"[exit status {NOT_MET}]"
# A fenced block, and the text block right after it if there is one, which may be an excerpt.
BLOCK = re.compile(
    r"^(?P<fence>`{3,})(?P<language>\w*)[^\n]*\n(?P<code>.*?)^(?P=fence)$"
    r"(?:\n+(?:<!--(?: from: (?P<first>[^\n]+?))?(?: until: (?P<end>[^\n]+?))? -->\n)?"
    r"```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^(?:ermlab|python examples/).*", re.MULTILINE)
DECIMAL = re.compile(r"\d+\.\d+")


class ExampleError(Exception):
    """An example failed, or the page does not show what it gives."""


def run_script(name: str, *arguments: str) -> None:
    with patch.object(sys, "argv", [name, *arguments]):
        runpy.run_path(str(ROOT / name), run_name="__main__")


def run_command(line: str, *, is_shown: bool) -> None:
    program, name, *arguments = shlex.split(line, comments=True)
    if program == "python":
        run_script(name, *arguments)
    elif name == "reproduce" and not is_shown:  # It takes minutes, and `make claims` runs it.
        get_command(app).commands[name].make_context(name, arguments)
    else:
        result = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
        print(result.stdout, end="")
        if result.exit_code == NOT_MET and is_shown:
            print(NOT_MET_LINE)
        elif result.exit_code:
            raise ExampleError(f"{line}\nended with status {result.exit_code}:\n{result.output}")


def run_block(block: re.Match[str], namespace: dict, page: Path, line: int) -> str:
    """Run a block with warnings as errors, and return what it prints, with long lines wrapped."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("error")
        if block["language"] == "python":
            # The blank lines make a traceback name the right line of the page.
            exec(compile("\n" * line + block["code"], page, "exec"), namespace)
        else:
            commands = COMMAND.findall(block["code"].replace("\\\n", ""))
            if not commands and block["output"] is not None:
                raise ExampleError("This block shows output, but has no command that is run.")
            for command in commands:
                run_command(command, is_shown=block["output"] is not None)
    rows = excerpt(printed.getvalue().splitlines(), block["first"], block["end"])
    return "".join(wrapped(row.rstrip()) + "\n" for row in rows)


def excerpt(rows: list[str], first: str | None, end: str | None) -> list[str]:
    """Return the rows from the one that starts with `first`, until one starts with `end`."""

    def position(start: str) -> int:
        for k, row in enumerate(rows):
            if row.startswith(start):
                return k
        raise ExampleError(f"No line of the output starts with {start!r}.")

    if first is not None:
        rows = [GAP, *rows[position(first) :]]
    if end is not None:
        rows = [*rows[: position(end)], GAP, *(row for row in rows[-1:] if row == NOT_MET_LINE)]
    return rows


def wrapped(row: str) -> str:
    """Return a printed line, wrapped unless it is a row of a table, which starts with a space."""
    if row.startswith(" "):
        return row
    return textwrap.fill(row, WIDTH, break_on_hyphens=False, break_long_words=False)


def is_same_text(shown: str, printed: str) -> bool:
    """Ignore spacing, and the 0.1% by which a decimal may differ on another processor."""
    if DECIMAL.sub("#", shown).split() != DECIMAL.sub("#", printed).split():
        return False
    pairs = zip(DECIMAL.findall(shown), DECIMAL.findall(printed), strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=1e-3) for a, b in pairs)


def is_same_figure(shown: Path, drawn: Path) -> bool:
    """Allow one pixel in 2,000 to differ visibly, since rounding moves the edges of lines."""
    if not shown.exists():
        return False
    a, b = pyplot.imread(shown), pyplot.imread(drawn)
    return a.shape == b.shape and np.mean(np.abs(a - b).max(axis=-1) > 0.1) < 5e-4


def check_page(page: Path, *, update: bool) -> Iterator[str]:
    """Run a page's examples in order in the current folder, and yield a message for each fault."""
    text, namespace, stale = page.read_text("utf-8"), {"__name__": "__main__"}, []
    for block in BLOCK.finditer(text):
        if block["language"] not in ("python", "sh"):
            continue
        line = text.count("\n", 0, block.start()) + 1
        try:
            printed = run_block(block, namespace, page, line)
        except Exception:
            yield f"{page}:{line}: the example failed.\n{traceback.format_exc()}"
            return
        shown = block["output"]
        if shown is None:
            if printed and block["language"] == "python":
                yield f"{page}:{line}: the example prints, so put an empty text block after it."
        elif not is_same_text(shown, printed):
            stale.append((block.span("output"), printed))
            if not update:
                rows = shown.splitlines(keepends=True), printed.splitlines(keepends=True)
                difference = "".join(difflib.unified_diff(*rows, "shown", "printed"))
                yield f"{page}:{line}: the output differs; see `make docs-update`.\n{difference}"
    if update and stale:
        for (start, end), printed in reversed(stale):
            text = text[:start] + printed + text[end:]
        page.write_text(text, "utf-8")
    for drawn in sorted(Path().glob("*.png")):
        if not is_same_figure(FIGURES / drawn.name, drawn):
            if update:
                shutil.copyfile(drawn, FIGURES / drawn.name)
            else:
                yield f"{page}: docs/figures/{drawn.name} differs; see `make docs-update`."


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="by default, all")
    parser.add_argument("--update", action="store_true", help="write output and figures anew")
    options = parser.parse_args()
    pages = options.pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

    # On a busy machine, threads that wait for each other make these small fits ten times slower.
    # The variables reach the libraries that are not loaded yet.
    threadpool_limits(1)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", COLUMNS=str(WIDTH))
    matplotlib.use("agg")
    matplotlib.rcdefaults()
    n_faults = 0
    with tempfile.TemporaryDirectory() as scratch:
        for page in [page.resolve() for page in pages]:
            start, folder = time.perf_counter(), tempfile.mkdtemp(dir=scratch)
            run_script("examples/sample_tables.py", folder)
            with contextlib.chdir(folder):
                faults = list(check_page(page, update=options.update))
            pyplot.close("all")
            n_faults += len(faults)
            seconds = time.perf_counter() - start
            print(f"{seconds:5.1f} s  {os.path.relpath(page)}", *faults, sep="\n", flush=True)
    return 1 if n_faults else 0


if __name__ == "__main__":
    sys.exit(main())
