"""The two hidden layers that detect boxes (Mücke and Steinwart, Lemmas D.2 and D.3)."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from ermlab.core.arrays import Floats
from ermlab.core.boxes import Boxes
from ermlab.core.errors import InputError
from ermlab.core.row_index import RowIndex, as_words, word_type
from ermlab.networks.faces import LOWER, UPPER, FaceRule, Units

Layer = tuple[csr_array, Floats]

MOST_FACES = 2**31 - 1


def check_size(n_boxes: int, n_features: int) -> None:
    """Refuse a network whose weights could not be indexed with 32 bits."""
    if 2 * n_boxes * n_features > MOST_FACES:
        raise InputError(
            f"A network can have {MOST_FACES:,} faces; {n_boxes:,} boxes of {n_features:,} "
            f"features have {2 * n_boxes * n_features:,}. Fit on fewer rows or features."
        )


def box_layers(groups: Sequence[Boxes], rules: Sequence[FaceRule]) -> tuple[Layer, Layer]:
    """Return two layers whose output i is 1 in box i and 0 outside it.

    That output is relu(1 − Σ units of the box's faces). Equal faces share a unit, and an infinite
    one needs none. The network has the dtype of the boxes.
    """
    dtype = groups[0].lower.dtype
    n_boxes = sum(map(len, groups))
    unit_of_face = np.full((2 * len(rules), n_boxes), -1, np.int32)
    units: list[Units] = []
    n_units = n_unsloped = 0
    for j, rule in enumerate(rules):
        for side in (LOWER, UPPER):
            faces = np.concatenate([(b.lower if side == LOWER else b.upper)[:, j] for b in groups])
            finite = side * faces < np.finfo(dtype).max
            distinct = RowIndex(1, word_type(dtype))
            unit_of_face[len(units), finite] = n_units + distinct.insert(
                as_words(faces[finite, None])
            )
            new_units, unsloped = rule.units(distinct.rows[:, 0].view(dtype), side)
            units.append(new_units)
            n_units += len(distinct)
            n_unsloped += unsloped
    if n_unsloped:
        warnings.warn(
            f"The ramp is too short for {dtype} at {n_unsloped:,} of {n_units:,} faces, so these "
            'are steps. Pass a longer ramp, or dtype="float64".',
            stacklevel=3,
        )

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
    return (first, bias), (second, np.ones(n_boxes, dtype))
