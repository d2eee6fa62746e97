"""Estimators and networks in safetensors files. docs/export.md describes the format."""

from typing import Any

from ermlab.core.errors import InputError
from ermlab.core.files import PathLike, write_file
from ermlab.kernels.ensemble.estimators import takes_columns
from ermlab.model_files import container
from ermlab.model_files.models import describe, oldest_format, rebuild
from ermlab.tables.schema import Schema

__all__ = ["load", "load_schema", "load_with_schema", "save", "serialize"]


def save(model: Any, path: PathLike, *, schema: Schema | None = None) -> None:
    """Write a fitted ermlab estimator or a network to a file, in full or not at all.

    The file of a twin, or of its network, contains the training inputs and their labels. That of a
    kernel machine contains the training inputs that are its centres, and that of a kernel ensemble
    all of them.

    One version of ermlab writes the same bytes for the same model, so a file's hash can name it. A
    `random_state` that is a generator is saved as None.

    Parameters
    ----------
    model : a fitted ermlab estimator, or a `ReluNetwork`
        The file holds arrays and JSON, and no code. So a wrapper around another library's model is
        refused: save its `to_network` instead, or else use pickle.
    path : str or path
    schema : Schema, optional
        How `ermlab predict` reads a table, as from `load_schema`.
    """
    write_file(path, serialize(model, schema))


def serialize(model: Any, schema: Schema | None) -> bytes:
    """Return the bytes that `save` writes."""
    saved = describe(model)
    if schema is not None:
        _check_schema(schema, model)
    content = {"model": saved, "schema": schema and schema.to_dict()}
    return container.pack(content, oldest_format(model))


def _check_schema(schema: Schema, model: Any) -> None:
    if not isinstance(schema, Schema):
        raise InputError(f"schema must come from load_schema; got {type(schema).__name__}.")
    n_inputs = len(schema.inputs)
    n_features = getattr(model, "n_features", getattr(model, "n_features_in_", n_inputs))
    if n_features != n_inputs and not takes_columns(model, schema):
        raise InputError(
            f"A schema must give the model's {n_features} inputs; this one gives {n_inputs}. "
            "Use that of the file that the model came from, or none."
        )


def load(path: PathLike) -> Any:
    """Return the estimator or network in a file that ermlab saved.

    Parameters
    ----------
    path : str or path
        A damaged or foreign file raises `InputError`. Loading runs no code from the file.
    """
    with container.unpack(path) as content:
        return rebuild(content["model"])


def load_schema(path: PathLike) -> Schema | None:
    """Return how the model in a file reads a table, or None if it was saved without that.

    Its `target` is the name of the predicted column, and `inputs` are those of the model's inputs.

    Parameters
    ----------
    path : str or path
    """
    with container.unpack(path) as content:
        return _schema(content)


def load_with_schema(path: PathLike) -> tuple[Any, Schema | None]:
    """Return the results of `load` and `load_schema`, from one reading of the file."""
    with container.unpack(path) as content:
        return rebuild(content["model"]), _schema(content)


def _schema(content: dict[str, Any]) -> Schema | None:
    return content["schema"] and Schema.from_dict(content["schema"])
