"""An audit as one self-contained HTML page."""

import base64
import io
import warnings

import matplotlib
from matplotlib.figure import Figure

from ermlab.plotting.twins import TWINS, Twin, draw_twin
from ermlab.plotting.twins_view import TwinsView
from ermlab.report import pages, wording
from ermlab.studies.audit import Audit


def render_page(audit: Audit, command: str) -> bytes:
    """Return the bytes of report.html."""
    pictures = {twin: _picture(audit.view, twin) for twin in TWINS}
    values = {"audit": audit, "data": audit.data, "wording": wording, "pictures": pictures}
    return pages.render("audit.html", command=command, **values)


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
