import numpy as np

from ermlab.preprocessing import Encoder


def words(*values):
    return np.array(values, dtype=object)


def test_new_rows_are_encoded_by_what_the_training_rows_taught():
    encoder = Encoder.learn(
        {
            "full": np.array([1.0, 2, 3, 9]),
            "gappy": np.array([1, 5, np.nan, 90]),
            "colour": words("red", "blue", "red", None),
            "id": words("a", "b", "c", "d"),
            "void": np.full(4, np.nan),
        }
    )
    assert encoder.inputs == ["full", "gappy", "gappy is missing", "colour = blue", "colour = red"]
    assert list(encoder.left_out) == ["id", "void"]
    new = {
        "full": np.array([np.nan, 7]),
        "gappy": np.array([np.nan, 1000]),
        "colour": words("green", "red"),
    }
    assert encoder.encode(new).tolist() == [[2, 5, 1, 0, 0], [7, 1000, 0, 0, 1]]


def test_rare_categories_are_pooled():
    (column,) = Encoder.learn({"c": words("z", "z", *(f"v{i}" for i in range(40)))}).columns
    assert len(column.categories) == 32
    assert "z" in column.categories
    assert "9 rarer ones pooled" in column.description
