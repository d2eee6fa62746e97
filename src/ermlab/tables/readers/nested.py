"""Nested fields as columns with dotted names, such as output.score or choices.0.grade."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

MAX_DEPTH = 8
MAX_FIELDS = 200  # Of a table. More are read only if an option names them.


def fields(record: dict[Any, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """Yield the plain values within a record's objects, each under its dotted name."""
    for key, value in record.items():
        if isinstance(value, dict) and depth < MAX_DEPTH:
            yield from fields(value, f"{prefix}{key}.", depth + 1)
        elif prefix and not isinstance(value, dict | list):
            yield f"{prefix}{key}", value


def with_fields(record: dict[Any, Any], known: set[str], wanted: Collection[str]) -> dict[Any, Any]:
    """Return a record followed by its nested fields, and add their names to the `known` ones."""
    found = {}
    for name, value in fields(record):
        if name in known or name in wanted or len(known) < MAX_FIELDS:
            found[name] = value
            known.update([name] if name not in record else [])
    for name in (name for name in wanted if "." in name and name not in found):
        with suppress(LookupError, TypeError, ValueError):  # It may lead through a list.
            value = record
            for key in name.split("."):
                value = value[int(key) if isinstance(value, list) else key]
            found[name] = value
            known.add(name)
    return record | found | record if found else record
