"""Nested dicts of plain values and arrays, in a safetensors file with a version and a checksum."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.files import PathLike
from ermlab.core.version import __version__

FORMAT_VERSION = 3  # The newest that can be read. Each version only adds to the one before.

_TENSOR = "$tensor"
_FLOAT = "$float"  # JSON has no NaN or infinity.


def pack(content: dict[str, Any], version: int = 1) -> bytes:
    """Return a file in which the arrays of `content` are tensors, and the rest is JSON."""
    tensors: dict[str, Array] = {}

    def lift(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            tensors[name] = np.asarray(value, order="C")
            return {_TENSOR: name}
        if isinstance(value, dict):
            return {key: lift(item, f"{name}.{key}".lstrip(".")) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [lift(item, f"{name}.{i}") for i, item in enumerate(value)]
        value = value.item() if isinstance(value, np.generic) else value
        is_special = isinstance(value, float) and not math.isfinite(value)
        return {_FLOAT: repr(value)} if is_special else value

    try:
        text = json.dumps(lift(content, ""))
    except TypeError as error:
        raise InputError(
            f"Only numbers, text and arrays can be saved as labels or parameters. {error}."
        ) from None
    metadata = {
        "format": "ermlab",
        "format_version": str(version),
        "written_by": f"ermlab {__version__}",
        "content": text,
        "sha256": _checksum(text, tensors),
    }
    return _with_sorted_header(safetensors.numpy.save(tensors, metadata))


def _with_sorted_header(file: bytes) -> bytes:
    """Return the same bytes for the same content. safetensors writes metadata in a random order."""
    end = 8 + int.from_bytes(file[:8], "little")
    header = json.dumps(json.loads(file[8:end]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)  # The tensors stay aligned.
    return b"".join([len(header).to_bytes(8, "little"), header, memoryview(file)[end:]])


@contextmanager
def unpack(path: PathLike) -> Iterator[dict[str, Any]]:
    """Yield what `pack` was given. A failure to make sense of it is blamed on the file."""
    if not Path(path).is_file():
        raise InputError(f"{path} is no file. Give the path of a model that ermlab saved.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata)
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        if _checksum(metadata["content"], tensors) != metadata["sha256"]:
            raise ValueError("its checksum does not match")
        yield json.loads(metadata["content"], object_hook=partial(_restore, tensors))
    except InputError:
        raise
    except SafetensorError as error:
        raise InputError(
            f"{path} is not an ermlab model file, or is truncated ({error}). Copy or save it again."
        ) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Copy or save it again.") from error


def _restore(tensors: Mapping[str, Array], item: dict[str, Any]) -> Any:
    if list(item) == [_TENSOR]:
        return tensors[item[_TENSOR]]
    return float(item[_FLOAT]) if list(item) == [_FLOAT] else item


def _check_format(path: PathLike, metadata: Mapping[str, str]) -> None:
    if metadata.get("format") != "ermlab":
        raise InputError(
            f"{path} is a safetensors file, but not an ermlab model. Open it with its own library."
        )
    if (version := int(metadata["format_version"])) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, newer than the {FORMAT_VERSION} that ermlab "
            f"{__version__} reads. Upgrade ermlab."
        )


def _checksum(text: str, tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, tensor.dtype.name, tensor.shape]).encode())
        digest.update(tensor.ravel().data)
    return digest.hexdigest()
