"""Limit BLAS, OpenMP and LightGBM to one thread, for tasks that may overlap in one process."""

import ctypes
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_lock = Lock()
_shared_limit = ExitStack()
_n_tasks = 0


@contextmanager
def one_thread() -> Iterator[None]:
    """Some libraries have a limit for each thread. OpenBLAS has one, which the last task lifts."""
    global _n_tasks
    pools = _thread_pools(len(sys.modules))
    with _lock:
        if not _n_tasks:
            # threadpoolctl lets only the thread that set a shared limit lift it.
            keeper = _shared_limit.enter_context(ThreadPoolExecutor(1))
            limit = ExitStack()
            _shared_limit.callback(keeper.submit, limit.close)
            keeper.submit(lambda: limit.enter_context(pools.limit(limits=1))).result()
        _limit_lightgbm()
        _n_tasks += 1
    try:
        with pools.limit(limits=1):
            yield
    finally:
        with _lock:
            _n_tasks -= 1
            if not _n_tasks:
                _shared_limit.close()


def _limit_lightgbm() -> None:
    """LightGBM overrides OpenMP's limit. From 4.2 on, its C API has one for the whole process."""
    library = getattr(sys.modules.get("lightgbm.basic"), "_LIB", None)
    if library is not None and hasattr(library, "LGBM_SetMaxThreads"):
        library.LGBM_GetMaxThreads(ctypes.byref(before := ctypes.c_int()))
        if before.value != 1:
            _shared_limit.callback(library.LGBM_SetMaxThreads, before)
            library.LGBM_SetMaxThreads(1)


@lru_cache(1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Return a controller of the native thread pools, cached until more modules are loaded.

    Finding the pools takes longer than a small fit.
    """
    return ThreadpoolController()
