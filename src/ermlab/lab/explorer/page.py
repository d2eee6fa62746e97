"""The page: its sections, and the function that writes it."""

import json
import os
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.colors import to_hex

from ermlab.core.errors import InputError
from ermlab.core.files import PathLike, check_output, write_file
from ermlab.core.version import __version__
from ermlab.lab.explorer import ball, descent, regimes, spike, twins
from ermlab.lab.explorer.packing import N_SHADES, pack
from ermlab.lab.explorer.scene import SIDE, Demo
from ermlab.reports.pages import render


def explore(out: PathLike) -> Path:
    """Write a page with sliders that shows how models with zero training error generalize.

    The page is one HTML file that needs no network. It has the good and the bad twin, a spike built
    from ReLUs, an Ivanov ball with its bounds, double descent, and the three kinds of overfitting.
    Every frame is computed here, from fixed seeds, which takes several seconds.

    Parameters
    ----------
    out : str or path
        The file to write, whose name ends in `.html`. Its folder is made if need be, and an earlier
        file is replaced.

    Returns
    -------
    pathlib.Path
        The file that was written.
    """
    if not isinstance(out, str | os.PathLike):
        raise InputError(f'out must be the name of a file; got {out!r}. Pass "explorer.html".')
    path = Path(out).expanduser()
    check_output(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            "The page's name must end in .html, or a browser will not show it; "
            f"got {str(path)!r}. Choose a name such as explorer.html."
        )
    write_file(path, _render(sections()))
    return path


def sections() -> dict[str, list[Demo]]:
    """Return the demos under the title of each section."""
    return {
        "The twins": [twins.on_a_line(), twins.as_maps()],
        "A spike from ReLUs": [spike.from_relus()],
        "An Ivanov ball": ball.demos(),
        "Kinds of overfitting": [descent.double_descent(), regimes.three_kinds()],
    }


def _render(sections: dict[str, list[Demo]]) -> bytes:
    # From brown to teal, which stay apart with any kind of colour blindness.
    palette = [to_hex(c) for c in matplotlib.colormaps["BrBG"](np.linspace(0, 1, N_SHADES))]
    demos = {demo.name: pack(demo) for section in sections.values() for demo in section}
    data = json.dumps(
        {"side": SIDE, "palette": palette, "demos": demos},
        separators=(",", ":"),
        ensure_ascii=False,
    )
    return render(
        "ermlab.lab.explorer",
        "explorer.html",
        sections=sections,
        side=SIDE,
        palette=palette,
        data=data.replace("<", r"\u003c"),  # So that no text can end the script element.
        version=__version__,
    )
