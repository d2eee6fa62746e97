"""An audit as one self-contained HTML page, and as JSON."""

import base64
import io
import json
import warnings

import jinja2
import matplotlib
from matplotlib.figure import Figure

from ermlab.core import text
from ermlab.plotting.twins import TWINS, Twin, draw_twin
from ermlab.plotting.twins_view import TwinsView
from ermlab.report import wording
from ermlab.studies.audit import Audit


def render_json(audit: Audit, command: str) -> bytes:
    """Return the bytes of report.json."""
    fields = {**audit.to_dict(), "command": command}
    return json.dumps(fields, indent=2, allow_nan=False).encode() + b"\n"


def render_page(audit: Audit, command: str) -> bytes:
    """Return the bytes of report.html."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ermlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=text.number, commas="{:,}".format, count=text.count)
    page = environment.get_template("audit.html").render(
        audit=audit,
        data=audit.data,
        wording=wording,
        command=command,
        pictures={twin: _picture(audit.view, twin) for twin in TWINS},
    )
    return page.encode(errors="backslashreplace")


def _picture(view: TwinsView, twin: Twin) -> str:
    """Return one twin's panel as the data URL of an SVG image."""
    figure = Figure(figsize=(5, 4.3), layout="constrained")
    draw_twin(figure.subplots(), view, twin)
    svg = io.BytesIO()
    # Text is left to the browser, which has fonts for the scripts that Matplotlib's lacks.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ermlab"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
