"""Write docs/report.schema.json from the JSON's types and json_keys.toml. A test checks it."""

import json
import re
import tomllib
from pathlib import Path

import msgspec

from ermlab.reports.json_format import Document

PUBLISHED = Path(__file__).parents[1] / "docs" / "report.schema.json"
KEYS = Path(__file__).with_name("json_keys.toml")
LINK = re.compile(r"\[([^]]*)\]\([^)]*\)")


def schema() -> dict:
    """Return the schema. ermlab writes every key, so all are required, even with a default."""
    found = msgspec.json.schema(Document)
    for definition in found["$defs"].values():
        definition["required"] = list(definition["properties"])
        definition["description"] = " ".join(definition["description"].split("\n\n")[0].split())
        for key in definition["properties"].values():
            key.pop("default", None)
    for name, texts in tomllib.loads(KEYS.read_text("utf-8")).items():
        for keys, text in texts.items():
            named = f"{keys.replace(' ', ', ')}: " if " " in keys else ""
            description = named + LINK.sub(r"\1", text)
            for key in keys.split():
                found["$defs"][name]["properties"][key]["description"] = description
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **found}


if __name__ == "__main__":
    PUBLISHED.write_text(json.dumps(schema(), indent=1) + "\n")
