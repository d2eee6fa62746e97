"""Process a table's rows in blocks on threads. Results do not depend on the thread count."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from itertools import chain
from typing import Any, TypeVar

from joblib import cpu_count, effective_n_jobs

from ermlab.core.validation import check_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_ROWS = 2**18
_MAX_VALUES = 2**20


def count_threads(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` asks for, in scikit-learn's convention."""
    if n_jobs is None:
        return effective_n_jobs(None)  # 1, unless `joblib.parallel_config` says otherwise.
    check_jobs(n_jobs)
    # joblib counts processes: inside a daemonic worker it would warn, and answer 1.
    return int(n_jobs) if n_jobs > 0 else max(1, cpu_count() + 1 + int(n_jobs))


def slices(length: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` that cover this length."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def map_blocks(
    work: Callable[[slice], Any],
    shape: tuple[int, ...],
    n_jobs: int | None,
    *steps: Callable[[Any], Any],
) -> None:
    """Call `work` for each block of rows of a table of that shape, and pass on through `steps`.

    The calls of `work` run in parallel. Each step takes one block at a time, in row order, so it
    may add to a shared result, whose bits do not depend on `n_jobs`. Different steps may overlap.
    """
    n_rows, n_columns = shape
    blocks = slices(n_rows, max(1, min(_MAX_ROWS, _MAX_VALUES // n_columns)))
    n_threads = min(count_threads(n_jobs), len(blocks))
    if n_threads <= 1:
        for rows in blocks:
            reduce(lambda result, step: step(result), steps, work(rows))
        return

    # passed[b][s] tells the next block that block b is through step s.
    passed: list[list[Future[None]]] = [[Future() for _ in steps] for _ in blocks]

    def run(block: int) -> None:
        result = work(blocks[block])
        for position, step in enumerate(steps):
            if block:  # The pool starts tasks in order, so this cannot deadlock.
                passed[block - 1][position].result()
            result = step(result)
            passed[block][position].set_result(None)

    pool = ThreadPoolExecutor(n_threads)
    try:
        for task in [pool.submit(run, block) for block in range(len(blocks))]:
            task.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for signal in chain.from_iterable(passed):  # After an error, no block waits for its turn.
            signal.cancel()
        pool.shutdown()


def map_threads(
    work: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    """Return ``[work(item) for item in items]``, computed on threads."""
    with ThreadPoolExecutor(count_threads(n_jobs)) as pool:
        return list(pool.map(work, items))
