"""What all reports share: templates that escape users' text, figures, and JSON."""

import base64
import io
import json
import warnings
from typing import TYPE_CHECKING, Any

from ermlab.core import text
from ermlab.core.options import option

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def as_json(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, indent=2, allow_nan=False).encode() + b"\n"


def render(package: str, template: str, *, in_notebook: bool = False, **values: Any) -> bytes:
    """Return a package's template as a self-contained page, or as a fragment for a notebook."""
    import jinja2

    folders = [jinja2.PackageLoader(name) for name in (package, "ermlab.reports")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=text.number, commas="{:,}".format, count=text.count)
    environment.globals.update(option=option)
    return (
        environment.get_template(template)
        .render(values, in_notebook=in_notebook)
        .encode(errors="backslashreplace")
    )


def as_svg(figure: "Figure") -> bytes:
    """Text is left to the browser, which has fonts for the scripts that Matplotlib's lacks."""
    import matplotlib

    svg = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ermlab"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def data_url(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
