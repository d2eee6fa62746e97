"""ermlab explore"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ermlab.cli.console import say
from ermlab.reports.terminal import spinner


def explore(
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
) -> None:
    """Write a page with sliders: twins, spikes, bounds and double descent. It needs no network.

    Example: ermlab explore --out explorer.html
    """
    with spinner("Computing every frame"):
        from ermlab.lab.explorer import explore as write_page

        write_page(out)
    say(f"Wrote {out}. Open it in a browser.")
