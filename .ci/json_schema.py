"""Write docs/report.schema.json from the types of the JSON. A test checks that it is current."""

import json
from pathlib import Path

import msgspec

from ermlab.reports.json_format import Document

PUBLISHED = Path(__file__).parents[1] / "docs" / "report.schema.json"


def schema() -> dict:
    """Return the schema. ermlab writes every key, so all are required, even with a default."""
    found = msgspec.json.schema(Document)
    for definition in found["$defs"].values():
        definition["required"] = list(definition["properties"])
        definition["description"] = " ".join(definition["description"].split("\n\n")[0].split())
        for key in definition["properties"].values():
            key.pop("default", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **found}


if __name__ == "__main__":
    PUBLISHED.write_text(json.dumps(schema(), indent=1) + "\n")
