"""The record of a run: its date, models, versions and files."""

import datetime
import hashlib
import platform
from collections.abc import Mapping, Sequence

import numpy as np

from ermlab.core.arrays import Array, Floats
from ermlab.core.installed import versions
from ermlab.core.labels import label_key
from ermlab.core.rows import row_hashes
from ermlab.core.version import __version__
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.timeline import as_axis
from ermlab.reports.results import History, ModelRecord, Period, Record
from ermlab.tables.columns import Column

_LIBRARIES = "numpy", "scipy", "sklearn", "polars", "numba"
_HASH_DIGITS = 16
_EXACT_DIGITS = 15  # Of a whole number in a float.


def record(
    held_out: HeldOut,
    models: Sequence[ModelRecord],
    seed: int | None,
    default_seed: object,
    *,
    libraries: Mapping[str, str] | None = None,
    networks: Mapping[str, bytes] | None = None,
    history: History | None = None,
) -> Record:
    """Return today's record of a run, with any further `libraries` that its models need.

    A seed counts as the table's if it equals that, so the recorded command gives the same record.
    """
    ours = {"ermlab": __version__, "Python": platform.python_version(), **versions(*_LIBRARIES)}
    return Record(
        date=datetime.date.today().isoformat(),
        models=list(models),
        period=None if held_out.timeline is None else period(held_out.timeline.column),
        seed_source=None if seed is None else "table" if seed == default_seed else "given",
        versions=ours | {n: v for n, v in (libraries or {}).items() if n not in ours},
        networks={
            name: hashlib.sha256(file).hexdigest() for name, file in (networks or {}).items()
        },
        history=history,
    )


def period(times: Column) -> Period:
    """Return the first and the last of some times, which are in order."""
    ends = times.take(np.array([0, -1]))
    written = [f"{time:.15g}" for time in ends.values]
    if times.kind == "date":
        moments = np.datetime_as_string(as_axis(ends), unit="s").tolist()
        written = [moment.removesuffix("T00:00:00").replace("T", " ") for moment in moments]
    return Period(written[0], written[1], len(times.values))


def predictions_hash(*parts: Predictions) -> str:
    """Return a hash of what a model predicts for some runs of rows."""
    return digest(np.concatenate([row_hashes(outputs(part)) for part in parts if len(part.values)]))


def outputs(model: Predictions) -> list[Floats]:
    """Return each column of what a model predicts, as codes."""
    arrays = [model.values] if model.scores is None else [model.values, model.scores]
    return [as_codes(column) for array in arrays for column in array.reshape(len(array), -1).T]


def digest(hashes: Array) -> str:
    """Return one short hash for the rows' hashes, in their order."""
    return hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()[:_HASH_DIGITS]


def as_codes(values: Array) -> Floats:
    """Return numbers that stand for cells, however those are stored and whatever else is there.

    Fractions are rounded to float32, which hides the noise of sums taken in another order.
    """
    if values.dtype.kind in "biuf":
        numbers = values.astype(float)
        with np.errstate(all="ignore"):
            return np.where(numbers % 1 == 0, numbers, numbers.astype(np.float32))
    cells = values.tolist()
    codes = {cell: _code(label_key(cell)) for cell in set(cells)}
    return np.array([codes[cell] for cell in cells], float)


def _code(key: str) -> float:
    if key.removeprefix("-").isdecimal() and len(key) <= _EXACT_DIGITS:
        return float(key)
    return int.from_bytes(hashlib.sha256(key.encode(errors="replace")).digest()[:6])
