import numpy as np

from ermlab.core.seeds import seed_from

TABLE = np.random.default_rng(0).normal(size=(50, 3))
TOWNS = np.array(["Ulm", "Bonn", "Ulm", "Jena", "Bonn"] * 10)


def test_the_order_and_storage_of_columns_do_not_matter():
    seed = seed_from(TABLE, TOWNS)
    first, second, third = TABLE.astype(np.float32).T
    assert seed == seed_from(TOWNS.astype(object), third, first, second)
    assert 0 <= seed < 2**32
    assert seed_from(np.array([1, 0, 1])) == seed_from(np.array([True, False, True]))


def test_zeros_missing_values_and_huge_numbers_are_canonical():
    assert seed_from(np.array([-0.0, -np.nan, 1e300])) == seed_from(np.array([0.0, np.nan, 2e300]))
    assert seed_from(np.array(["a", None, np.nan], dtype=object)) == seed_from(
        np.array(["a", None, None], dtype=object)
    )


def test_another_table_has_another_seed():
    changed = TABLE.copy()
    changed[49, 2] += 0.01
    seeds = {
        seed_from(TABLE),
        seed_from(changed),
        seed_from(TABLE[::-1]),
        seed_from(TABLE, TOWNS),
        seed_from(TABLE, np.sort(TOWNS)),
        seed_from(TABLE, TOWNS, TOWNS),
    }
    assert len(seeds) == 6
