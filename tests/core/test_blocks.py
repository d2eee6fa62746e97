import pytest

from ermlab.core.blocks import map_blocks


@pytest.mark.parametrize("n_jobs", [None, 2, 7])
def test_blocks_cover_the_rows_in_order(n_jobs):
    seen = []
    map_blocks(lambda rows: range(1000)[rows], (1000, 2**17), n_jobs, seen.extend)
    assert seen == list(range(1000))


def test_an_error_in_one_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        map_blocks(lambda rows: 1 / (rows.start - 80), (1000, 2**17), 3)
