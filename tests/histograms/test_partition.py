from fractions import Fraction

import numpy as np
import pytest

from ermlab import HistogramRegressor
from ermlab.core.domain import Domain
from ermlab.histograms.partition import Partition


def partition(low, high, width, offset=None):
    offset = None if offset is None else np.array([offset])
    return Partition(Domain(np.array([float(low)]), np.array([float(high)])), width, offset)


def cells(grid, values):
    X = np.asarray(values)[:, None]
    return grid.locate(X, X)[:, 0]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_whole_numbers_get_one_cell_each(dtype):
    for k in [*range(1, 130), 997]:
        x = np.arange(k, dtype=dtype)[:, None]
        model = HistogramRegressor(width=2 / k, domain=(0, k)).fit(x, x[:, 0])
        assert model.predict(x).tolist() == list(range(k))
        assert model.predict([[k], [1e300], [-1e300]]).tolist() == [k - 1, k - 1, 0]


@pytest.mark.parametrize(("low", "high", "k"), [(0, 1, 10), (-1, 1, 20), (-3, 4, 700)])
def test_a_face_is_the_float_that_people_type(low, high, k):
    faces = np.array([float(low + Fraction(i * (high - low), k)) for i in range(1, k)])
    grid = partition(low, high, 2 / k)
    assert cells(grid, faces).tolist() == list(range(1, k))
    assert cells(grid, np.nextafter(faces, -np.inf)).tolist() == list(range(k - 1))


def test_cells_agree_with_exact_arithmetic(rng):
    for _ in range(50):
        low, span, width, offset = rng.normal(), rng.random(), rng.random(), rng.normal()
        x = low + span * rng.random(50)
        mapped = [2 * (Fraction(v) - Fraction(low)) / Fraction(span) - 1 for v in (low, *x)]
        first, *exact = ((z - Fraction(offset)) // Fraction(width) for z in mapped)
        found = cells(partition(low, low + span, width, offset), x)
        assert found.tolist() == [k - first for k in exact]


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (0.1, 0.7),
        (-1.7e308, 1.7e308),
        (1e-300, 3e-300),
        (0, 5e-323),
        (1, 1 + 2**-49),
        (1e9, 1e9 + 1),
    ],
)
@pytest.mark.parametrize("width", [0.37, 2 / 1000, 1e-12])
def test_every_point_lies_in_the_box_of_its_cell(rng, low, high, width):
    grid = partition(low, high, width, 0.123)
    share = rng.random(200)
    X = (low * share + high * (1 - share))[:, None]
    first = grid.boxes(grid.locate(X, X))
    faces = np.concatenate([first.lower, first.upper])
    faces = faces[np.isfinite(faces)]
    X = np.concatenate([X[:, 0], faces, np.nextafter(faces, low), np.nextafter(faces, high)])[
        :, None
    ]
    boxes = grid.boxes(grid.locate(X, X))
    assert ((boxes.lower <= X) & (boxes.upper >= X)).all()


def test_an_offset_adds_a_cell_unless_it_is_a_whole_number_of_them():
    assert partition(0, 1, 2 / 3, 0).shape == (4,)
    assert partition(0, 1, 2 / 3, 1 / 3).shape == (3,)
    assert partition(0, 1, 0.2, 0).shape == (10,)
    assert partition(0, 1, 0.3).shape == (7,)
    assert partition(5, 5, 0.3).shape == (1,)
