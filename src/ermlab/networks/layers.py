"""The two hidden layers, which detect boxes (Mücke and Steinwart, Lemmas D.2 and D.3)."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack

from ermlab.core.arrays import Floats
from ermlab.core.boxes import Boxes
from ermlab.core.errors import InputError
from ermlab.core.row_index import RowIndex, as_words, word_type
from ermlab.networks.faces import LOWER, UPPER, FaceRule, Units

Layer = tuple[csr_array, Floats]
Hidden = tuple[Layer, Layer]

MOST_FACES = 2**31 - 1


def check_size(n_boxes: int, n_features: int) -> None:
    """Refuse a network whose weights could not be indexed with 32 bits."""
    if 2 * n_boxes * n_features > MOST_FACES:
        raise InputError(
            f"A network can have {MOST_FACES:,} faces; {n_boxes:,} boxes of {n_features:,} "
            f"features have {2 * n_boxes * n_features:,}. Fit on fewer rows or features."
        )


def box_layers(boxes: Boxes, rules: Sequence[FaceRule]) -> tuple[Hidden, int]:
    """Return two layers whose output i is 1 in box i and 0 outside it.

    That output is relu(1 − Σ units of the box's faces). Equal faces share a unit, and an infinite
    one needs none. The layers have the dtype of the boxes. Also returns the number of units that
    could not be sloped as their rule asks.
    """
    dtype, n_boxes = boxes.lower.dtype, len(boxes)
    unit_of_face = np.full((2 * len(rules), n_boxes), -1, np.int32)
    units: list[Units] = []
    n_units = n_unsloped = 0
    for j, rule in enumerate(rules):
        for side, ends in ((LOWER, boxes.lower), (UPPER, boxes.upper)):
            faces = as_words(ends[:, [j]])
            finite = side * faces.view(dtype)[:, 0] < np.finfo(dtype).max
            distinct = RowIndex(1, word_type(dtype))
            unit_of_face[len(units), finite] = n_units + distinct.insert(faces[finite])
            new_units, unsloped = rule.units(distinct.rows[:, 0].view(dtype), side)
            units.append(new_units)
            n_units += len(distinct)
            n_unsloped += unsloped

    sizes = [len(part.weight) for part in units]
    features = np.repeat(np.arange(len(units), dtype=np.int32) // 2, sizes)
    weight, bias, gain = map(np.concatenate, zip(*units, strict=True))
    first = csr_array(
        (weight, features, np.arange(n_units + 1, dtype=np.int32)), shape=(n_units, len(rules))
    )

    present = unit_of_face >= 0
    columns = unit_of_face.T[present.T]
    starts = np.zeros(n_boxes + 1, np.int32)
    np.cumsum(present.sum(axis=0), out=starts[1:])
    second = csr_array(((-gain)[columns], columns, starts), shape=(n_boxes, n_units))
    return ((first, bias), (second, np.ones(n_boxes, dtype))), n_unsloped


def side_by_side(parts: Sequence[Hidden]) -> Hidden:
    """Return the hidden layers of networks that share their input and nothing else."""
    firsts, seconds = zip(*parts, strict=True)
    n_features = firsts[0][0].shape[1]
    starts = np.cumsum([0, *(len(bias) for _, bias in firsts)]).tolist()
    return _stack(firsts, [0] * len(parts), n_features), _stack(seconds, starts[:-1], starts[-1])


def _stack(layers: Sequence[Layer], first_inputs: Sequence[int], n_inputs: int) -> Layer:
    """Return the layers' units one after another, each layer reading from its own first input."""
    weights = [
        csr_array((weight.data, weight.indices + first, weight.indptr), (len(bias), n_inputs))
        for (weight, bias), first in zip(layers, first_inputs, strict=True)
    ]
    return vstack(weights, format="csr"), np.concatenate([bias for _, bias in layers])
