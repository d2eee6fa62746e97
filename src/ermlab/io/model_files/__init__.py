"""Estimators and networks in safetensors files. docs/files.md describes the format."""

from typing import Any

from ermlab.core.files import PathLike, write_file
from ermlab.io.model_files import container
from ermlab.io.model_files.models import describe, rebuild
from ermlab.preprocessing import Schema

__all__ = ["load", "load_schema", "load_with_schema", "save", "serialize"]


def save(model: Any, path: PathLike, *, schema: Schema | None = None) -> None:
    """Write a fitted ermlab estimator or a network to a file, in full or not at all.

    The file holds arrays and JSON, and no code. So a wrapper around another library's model is
    refused: save its `to_network` instead. `schema` says how `ermlab predict` reads a table.
    """
    write_file(path, serialize(model, schema))


def serialize(model: Any, schema: Schema | None) -> bytes:
    """Return the bytes that `save` writes."""
    return container.pack({"model": describe(model), "schema": schema and schema.to_dict()})


def load(path: PathLike) -> Any:
    """Return the estimator or network in a file that ermlab saved."""
    with container.unpack(path) as content:
        return rebuild(content["model"])


def load_schema(path: PathLike) -> Schema | None:
    """Return how the model in a file reads a table, if it was saved with that."""
    with container.unpack(path) as content:
        return _schema(content)


def load_with_schema(path: PathLike) -> tuple[Any, Schema | None]:
    """Return both from one reading of the file."""
    with container.unpack(path) as content:
        return rebuild(content["model"]), _schema(content)


def _schema(content: dict[str, Any]) -> Schema | None:
    return content["schema"] and Schema.from_dict(content["schema"])
