"""A code for "missing", such as −999, that stands as a truth and is predicted: an easy hit."""

import re

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding
from ermlab.core.options import has_read_options, option
from ermlab.core.task import Output
from ermlab.metrics.named_arrays import NamedArray

_NINES = re.compile(r"-9{2,}(\.9+)?|9{3,}(\.9+)?")
_MIN_OTHER_VALUES = 5


def fill_values(takes: Output, truth: NamedArray, prediction: NamedArray) -> list[Finding]:
    """Find a value that looks like a code for missing data, in rows that flatter the model."""
    if takes is Output.NUMBERS:
        found = _far_numbers(*(side.values.ravel().astype(float) for side in (truth, prediction)))
    elif takes.is_labels and (codes := list(filter(_NINES.fullmatch, truth.labels.classes.keys))):
        hits = (truth.labels.equal(code) & prediction.labels.equal(code) for code in codes)
        found = {code: int(hit.sum()) for code, hit in zip(codes, hits, strict=True) if hit.any()}
    else:
        return []
    return [
        Finding(
            "fill_value",
            f"In {text.count(n, 'row')} {truth.name} is {code}, which looks like a code for a "
            f"missing value, and {prediction.name} matches it. That flatters the model. If it is "
            f"such a code, {_remedy(code)}.",
            truth.columns,
            "serious",
        )
        for code, n in found.items()
    ]


def _remedy(code: str) -> str:
    return f"pass {option('na', code)}" if has_read_options() else "remove those rows"


def _far_numbers(truth: Floats, predicted: Floats) -> dict[str, int]:
    """Count the rows of a least or largest truth that stands apart, if the model finds them."""
    found = {}
    for end in (truth.min(), truth.max()):
        is_end, code = truth == end, f"{end:.15g}"
        if len(others := np.unique(truth[~is_end])) < _MIN_OTHER_VALUES:
            continue
        with np.errstate(over="ignore"):
            gap, span = np.abs(others - end).min(), np.ptp(others)
            misses = np.abs(predicted[is_end] - end)
        n_rows, is_nines = len(misses), bool(_NINES.fullmatch(code))
        is_odd = is_nines or (n_rows > 2 and gap > 2 * np.median(np.diff(others)))
        is_apart = gap > span or (is_odd and end < 0 <= others[0])
        is_copied = n_rows > 1 and np.median(misses) == 0
        # A model also learns a code. But a true 0 often stands apart, like no claim at all.
        is_learned = (is_nines or (n_rows > 2 and end != 0)) and np.median(misses) < gap / 2
        if (is_apart and (is_copied or is_learned)) or (is_nines and is_copied):
            found[code] = n_rows
    return found
