"""Run calls on joblib's or Dask's workers, and yield each result as soon as it is done."""

import asyncio
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from ermlab.core.errors import InputError, missing_extra
from ermlab.core.options import option

Arguments = tuple[Any, ...]
Results = Generator[Any, None, None]

_CONNECT_TIMEOUT = 10  # Seconds to wait for a scheduler.
_QUIET_WAIT = 3  # Seconds without a result, after which a scheduler is asked for its workers.
# joblib keeps its workers for later calls with equal settings. Ours ignore Ctrl-C, so a setting
# that nobody else has keeps them from the user's own calls.
_OWN_WORKERS = {"return_as": "generator_unordered", "idle_worker_timeout": 293}
_COMPARED = "ermlab", "numpy", "scipy", "sklearn", "numba"
_COMPARED_IF_LOADED = "lightgbm", "xgboost", "catboost", "torch"


def on_joblib(
    function: Callable[..., Any], tasks: Sequence[Arguments], n_jobs: int | None
) -> Results:
    """Yield the results from joblib's workers, in order of completion.

    Ctrl-C reaches only this process, which then ends the workers.
    """
    with ExitStack() as cleanup:
        try:
            with _ignoring_interrupts(effective_n_jobs(n_jobs) > 1):
                try:
                    parallel = Parallel(n_jobs, **_OWN_WORKERS)
                except ValueError:  # The chosen backend, like "multiprocessing", has no generators.
                    parallel = Parallel(n_jobs, backend="loky", **_OWN_WORKERS)
                results = parallel(delayed(function)(*task) for task in tasks)
                cleanup.callback(_cancel, results)
            # `yield from` would close joblib's generator itself, which warns.
            for result in results:  # noqa: UP028
                yield result
        except BrokenExecutor as error:
            raise InputError(
                "A worker process ended in mid-run: it was killed, ran out of memory, crashed, or "
                f"could not load the model. Pass {option('n_jobs', 1)} to use less memory and see "
                f"the model's own error. With {option('cache')}, a run resumes."
            ) from error


def on_dask(function: Callable[..., Any], tasks: Sequence[Arguments], scheduler: str) -> Results:
    """Yield the results from a Dask cluster, in order of completion.

    The scheduler keeps each task's arguments, so it can rerun the tasks of a lost worker.
    """
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ModuleNotFoundError as error:
        raise missing_extra("A scheduler", "dask") from error
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}: {error}. Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from None
    with _quiet_cancelling(), client:
        done: SimpleQueue[Any] = SimpleQueue()
        try:
            client.run(with_same_versions(int))  # Another ermlab may not even load the tasks.
            checked = with_same_versions(function)  # More workers may join later.
            for task in tasks:
                client.submit(checked, *task, pure=False).add_done_callback(done.put)
            for _ in tasks:
                yield _next_future(done, client).result()
        except KilledWorker as error:
            raise InputError(
                "One task ended each Dask worker that ran it, by a crash or by lack of memory. "
                f"Give the workers more, or leave out {option('scheduler')} to see the error."
            ) from error
        except Exception as error:
            if isinstance(cause := error.__cause__ or error, ModuleNotFoundError):
                raise InputError(
                    f"Dask's scheduler and workers must have ermlab and the model's modules; one "
                    f"lacks {cause.name!r}. Install it there, or add its folder to PYTHONPATH."
                ) from error
            if client.status == "running" and not isinstance(
                error, CancelledError | CommClosedError
            ):
                raise  # The task's own error.
            raise InputError(
                f"The Dask scheduler at {scheduler!r} closed, or cancelled the tasks, in mid-run. "
                f"Start it again. With {option('cache')}, a run resumes."
            ) from error


def with_same_versions(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` for a Dask worker, which refuses it if its libraries differ from ours.

    Dask compares only its own, and only warns. A nested function is sent by value, so it runs under
    any ermlab.
    """
    names = [*_COMPARED, *(name for name in _COMPARED_IF_LOADED if name in sys.modules)]
    ours = {name: import_module(name).__version__ for name in names}

    def run(*arguments: Any) -> Any:
        for name, version in ours.items():
            module = import_module(name) if name in _COMPARED else sys.modules.get(name)
            if (theirs := getattr(module, "__version__", version)) != version:
                raise InputError(
                    f"Dask's workers must have the same libraries as this process; one has {name} "
                    f"{theirs} in place of {version}. Install the same version on all, and restart."
                )
        return function(*arguments)

    return run


def _next_future(done: SimpleQueue[Any], client: Any) -> Any:
    """Wait for a task to end. Go on waiting without workers, since a cluster may be starting."""
    has_warned = False
    while True:
        try:
            return done.get(timeout=_QUIET_WAIT)
        except Empty:
            if not client.nthreads() and not has_warned:
                address, has_warned = client.scheduler.address, True
                warnings.warn(
                    f"The Dask scheduler has no workers, so the run waits for one. Start one with "
                    f"`dask worker {address}`, or stop with Ctrl-C.",
                    stacklevel=1,
                )


@contextmanager
def _quiet_cancelling() -> Iterator[None]:
    """Drop the traceback that Dask logs if a client is closed while it tries to reconnect."""

    def is_news(record: logging.LogRecord) -> bool:
        return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))

    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


def _cancel(results: Results) -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        results.close()


@contextmanager
def _ignoring_interrupts(starts_workers: bool) -> Iterator[None]:
    """Ignore Ctrl-C for the moment in which workers are launched, so that they inherit that.

    A worker would print a traceback if it got one while it imports its modules.
    """
    handler = signal.getsignal(signal.SIGINT)
    if not (starts_workers and handler and threading.current_thread() is threading.main_thread()):
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
