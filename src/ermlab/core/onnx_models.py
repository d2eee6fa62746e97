"""ONNX graphs as predictors, run by ONNX Runtime."""

import json
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np

from ermlab.core.arrays import Array, as_array
from ermlab.core.errors import InputError
from ermlab.core.frames import is_frame
from ermlab.core.predictors import Predictor, in_batches

_BATCH_SIZE = 256
_DTYPES = {"float": "float32", "double": "float64", "string": "object"}  # Others are NumPy's.


def open_onnx(path: Path) -> Predictor:
    if find_spec("onnxruntime") is None:
        raise InputError(f"{path} is run by ONNX Runtime. Run: pip install onnxruntime")
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no other base class.
        raise InputError(f"{path} cannot be read as ONNX: {error} Check the file.") from None
    return read_session(session, path.name)


def read_session(session: Any, name: str = "an ONNX graph") -> Predictor:
    """Read a graph with one matrix as its input, or with an input named after each column.

    Of two outputs, one of whole numbers or text is the label, and the other has the scores.
    """
    inputs, outputs = session.get_inputs(), session.get_outputs()
    labels = [out.name for out in outputs if out.type.startswith(("tensor(int", "tensor(string"))]
    scores = [out.name for out in outputs if out.name not in labels]
    if len(labels) > 1 or len(scores) > 1:
        raise InputError(
            f"An ONNX graph must give predictions, or labels and their scores; {name} has the "
            f"outputs {[out.name for out in outputs]}. Export it with only those."
        )
    metadata = session.get_modelmeta().custom_metadata_map  # As ermlab's exports have it.
    listed = {key: json.loads(metadata.get(key, "[]")) for key in ("inputs", "classes")}
    return Predictor(
        name,
        partial(_run, session, (scores or labels)[0]),
        feature_names_in_=[one.name for one in inputs] if inputs[1:] else listed["inputs"],
        class_names=listed["classes"],
        label=partial(_run, session, labels[0]) if labels and scores else None,
    )


def _run(session: Any, output: str, X: Any) -> Array:
    inputs, feed = session.get_inputs(), {}
    for j, one in enumerate(inputs):
        if inputs[1:] and is_frame(X):
            values = nw.from_native(X, eager_only=True)[one.name].to_numpy()
        else:
            values = as_array(X, "X")[:, j] if inputs[1:] else as_array(X, "X")
        kind = one.type.removeprefix("tensor(").removesuffix(")")
        shape = (len(values), -1) if len(one.shape) == 2 else values.shape
        feed[one.name] = values.astype(_DTYPES.get(kind, kind)).reshape(shape)
        if "int" in kind and (feed[one.name].ravel() != values.ravel()).any():
            raise InputError(f"The graph's input {one.name!r} takes whole numbers; got others.")

    def run(rows: Any) -> Array:
        (found,) = session.run([output], {name: values[rows] for name, values in feed.items()})
        if isinstance(found, list):  # A ZipMap gives a dict from class to score for each row.
            return np.array([[row[key] for key in sorted(row)] for row in found])
        return found

    size = next(iter(inputs[0].shape), None)
    limits = (size, size) if isinstance(size, int) and size > 0 else (1, _BATCH_SIZE)
    return in_batches(run, len(values), *limits)
