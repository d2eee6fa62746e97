"""The files of `ermlab diagnose`."""

from typing import Any

from matplotlib.figure import Figure

from ermlab.lab.diagnosis.result import CAVEAT, Diagnosis
from ermlab.reports import pages


def render_json(result: Diagnosis, command: str) -> bytes:
    return pages.as_json(result.to_dict() | {"command": command})


def render_files(result: Diagnosis, command: str) -> dict[str, bytes]:
    """Return the page, its figure and the JSON."""
    svg = pages.as_svg(result.plot(Figure()))
    values: dict[str, Any] = {"result": result, "caveat": CAVEAT, "picture": pages.data_url(svg)}
    return {
        "diagnosis.html": pages.render("ermlab.lab", "diagnosis.html", command=command, **values),
        "diagnosis.svg": svg,
        "diagnosis.json": render_json(result, command),
    }
