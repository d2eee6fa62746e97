import numpy as np
import pytest

from ermlab.core.row_index import RowIndex, as_words


@pytest.mark.parametrize(("n_words", "universe"), [(1, 3000), (1, None), (3, None)])
def test_numbers_rows_like_a_dict(rng, n_words, universe):
    top = 3000 if n_words == 1 else 15
    index, expected = RowIndex(n_words, universe=universe), {}
    for size in (0, 1, 5, 700, 2000):
        rows = rng.integers(top, size=(size, n_words))
        numbers = [expected.setdefault(tuple(row), len(expected)) for row in rows]
        assert index.insert(rows).tolist() == numbers
        index.trim()
    queries = rng.integers(top, size=(2000, n_words))
    assert index.find(queries).tolist() == [expected.get(tuple(row), -1) for row in queries]
    assert list(map(tuple, index.rows)) == list(expected)


def test_words_are_equal_just_where_floats_are():
    words = as_words(np.array([[0.0], [-0.0], [5e-324]]))
    assert words[0] == words[1] != words[2]
