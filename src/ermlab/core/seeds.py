"""A default seed that depends on the data alone, so that a retry draws the same."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_MISSING = frozenset({"None", "nan", "<NA>", "NaT"})


def seed_from(*columns: np.ndarray) -> int:
    """Return a seed below 2**32 that depends only on the columns' parsed values.

    The order of the rows matters, and that of the columns does not. Numbers are rounded
    to float32, so a table gives one seed as CSV, as Parquet and as a frame. Of text,
    only the pattern of equal cells counts. An array with more than one dimension
    stands for its columns.
    """
    digests = []
    for array in map(np.asarray, columns):
        table = array.reshape(len(array), int(np.prod(array.shape[1:])))
        digests += [hashlib.sha256(_canonical(column)).digest() for column in table.T]
    return int.from_bytes(hashlib.sha256(b"".join(sorted(digests))).digest()[:4])


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed NumPy's global generator meanwhile, for a model's parts that have no seed of their own.

    A shuffled `KFold` inside a search is one: it is no parameter that could be set.
    """
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def _canonical(column: np.ndarray) -> bytes:
    """Return bytes that do not depend on how the column's values are stored."""
    if column.dtype.kind not in "biuf":
        codes: dict[str | None, int] = {}
        # As text, since NaN equals no other NaN and a list cannot be a key.
        cells = (None if cell in _MISSING else cell for cell in map(str, column.tolist()))
        column = np.array([codes.setdefault(cell, len(codes)) for cell in cells])
    with np.errstate(all="ignore"):
        # Adding zero turns -0.0 into 0.0.
        rounded = column.astype("<f4") + np.float32(0)
    rounded[np.isnan(rounded)] = np.nan
    return rounded.tobytes()
