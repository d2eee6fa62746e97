"""The same labels and probabilities give the same certificate in every form."""

from decimal import Decimal
from importlib.util import find_spec
from itertools import permutations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ermlab import Capped, certify_predictions, sign_off

N = 60
each_seed = pytest.mark.parametrize("seed", range(3))
NUMPY_TYPES = [
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
]


def sample(seed, n_classes):
    """Return labels, and probabilities in 64ths, which every type of float holds exactly."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(N) % n_classes)
    return y, rng.multinomial(64, rng.dirichlet(np.ones(n_classes), N)) / 64


def numbers(y, predicted, loss, **options):
    found = certify_predictions(y, predicted, loss=loss, random_state=0, **options)
    return found.lower, found.empirical, found.upper, found.baseline, found.n


def tensors(values, *dtypes):
    if find_spec("torch"):
        import torch

        for dtype in dtypes:
            tensor = torch.tensor(values).to(getattr(torch, dtype))
            yield tensor.requires_grad_() if tensor.is_floating_point() else tensor
        yield list(tensor)


def whole_numbers(values):
    index = N + np.arange(N)[::-1]  # A reordering of 0, ..., N − 1 would be refused beside a frame.
    yield from (values.tolist(), tuple(values), values[:, None], values.astype(object))
    yield from (values.astype(">i4"), np.ma.array(values), [Decimal(int(v)) for v in values])
    yield from (values.astype(dtype) for dtype in [*NUMPY_TYPES, np.longdouble])
    for dtype in ("Int8", "UInt64", "Float32", "category", object, pd.SparseDtype(int)):
        yield pd.Series(values, index).astype(dtype)
    yield from (pd.Index(values), pd.DataFrame(values), pd.array(values), pl.DataFrame(values))
    for dtype in (pl.Int8, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(9, 2)):
        yield pl.Series(values).cast(dtype)
    yield from tensors(values, "uint8", "int64", "bfloat16", "float16", "float32")


def texts(values):
    yield from (values.tolist(), values, values.astype("S"), values.astype(object))
    yield from (values.astype(np.dtypes.StringDType()), [v.encode() for v in values])
    yield from (pd.Series(values).astype(dtype) for dtype in (object, "string", "category"))
    yield pd.Categorical(values, ["unused", *sorted(set(values), reverse=True)])
    for dtype in (
        pl.String,
        pl.Categorical,
        pl.Enum(sorted(set(values.tolist()))[::-1]),
        pl.Binary,
    ):
        yield pl.Series(values).cast(dtype)


def matrices(values):
    yield from (values.tolist(), list(values), np.asfortranarray(values), values.astype(object))
    yield from (values.astype(np.float16), values.astype(np.float32), np.ma.array(values))
    yield from (pd.DataFrame(values).astype(dtype) for dtype in (float, "Float32", object))
    yield from (pl.DataFrame(values), pl.Series(values), pl.Series(values.tolist()))
    yield pd.Series(values.tolist())
    yield from tensors(values, "bfloat16", "float16", "float64", "float32")


@each_seed
@pytest.mark.parametrize("forms", [whole_numbers, texts])
def test_labels_and_groups(seed, forms):
    y, p = sample(seed, 3)
    groups = np.random.default_rng(seed).integers(9, size=N)
    expected = numbers(y, p.argmax(axis=1), "zero_one", groups=groups), numbers(y, p, "brier")
    names = np.arange(9) if forms is whole_numbers else np.array(list("abcdefghi"))
    truths, guesses, units = (list(forms(names[v])) for v in (y, p.argmax(axis=1), groups))
    for k, truth in enumerate(truths):
        found = numbers(truth, guesses[k - 1], "zero_one", groups=units[k - 2])
        assert (found, numbers(truth, p, "brier")) == expected, type(truth)


@each_seed
@pytest.mark.parametrize("loss", ["brier", Capped("log", 5)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities(seed, loss, n_classes):
    y, p = sample(seed, n_classes)
    for form in matrices(p):
        assert numbers(y, form, loss) == numbers(y, p, loss), type(form)


@each_seed
@pytest.mark.parametrize(
    "classes", [["a", "b"], ["x", "y", "z"], [-1, 0, 1], [1, 2, 10], [0, 1, 2]]
)
def test_the_order_of_columns(seed, classes):
    codes, p = sample(seed, len(classes))
    y, expected = np.array(classes)[codes], pytest.approx(numbers(codes, p, "brier"))
    for order in map(list, permutations(range(len(classes)))):
        names = [classes[k] for k in order]
        assert numbers(y, p[:, order], "brier", classes=names) == expected
        assert numbers(y, pd.DataFrame(p[:, order], columns=names), "brier") == expected
        assert numbers(y, pl.DataFrame(p[:, order], [f"p_{n}" for n in names]), "brier") == expected


@each_seed
def test_arrays_frames_and_files_agree(seed, tmp_path):
    y, p = sample(seed, 2)
    expected, options = numbers(y, p[:, 1], "brier"), {"loss": "brier", "random_state": 0}
    truths = [y, y == 1, y * 1.0, 2 * y - 1, np.where(y, "TRUE", "false")]
    for truth, dtype, names in product(truths, [np.float32, np.float64], ["yp", "py"]):
        columns = {"y": truth, "p": p[:, 1].astype(dtype)}
        frame = pl.DataFrame(columns).select(list(names))
        frame.write_csv(tmp_path / "t.csv")
        frame.write_parquet(tmp_path / "t.parquet")
        in_pandas = pd.DataFrame(columns)[list(names)]
        for data in (frame, in_pandas, in_pandas.convert_dtypes(), *tmp_path.iterdir()):
            found = sign_off(data, truth="y", prediction="p", **options).metrics["brier"]
            assert (found.lower, found.empirical, found.upper, found.baseline, found.n) == expected
