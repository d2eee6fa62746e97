"""What all reports share: templates that escape users' text, and JSON."""

import json
from typing import Any

import jinja2

from ermlab.core import text


def render_json(fields: dict[str, Any], command: str) -> bytes:
    return json.dumps(fields | {"command": command}, indent=2, allow_nan=False).encode() + b"\n"


def render(template: str, **values: Any) -> bytes:
    """Return one self-contained HTML page."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ermlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=text.number, commas="{:,}".format, count=text.count)
    return environment.get_template(template).render(values).encode(errors="backslashreplace")
