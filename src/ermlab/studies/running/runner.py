"""Where tasks run. Their results do not depend on it."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track
from threadpoolctl import ThreadpoolController

from ermlab.core.errors import InputError, MissingExtraError
from ermlab.core.files import PathLike, check_folder, write_file
from ermlab.studies.running.fingerprint import Fingerprints

Result = TypeVar("Result")
Task = tuple[Any, ...]

_PATIENCE = 10  # Seconds to wait for a scheduler, and for its first worker.


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Runs ``function(*task)`` for each task.

    Attributes
    ----------
    n_jobs : int, optional
        The number of joblib's worker processes; −1 for all cores.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then take joblib's place.
    cache : folder, optional
        Each result is kept there as a pickle, under a hash of its task's values and code.
    progress : bool
        Whether to show a bar on standard error, if that is a terminal.
    """

    n_jobs: int | None = None
    scheduler: str | None = None
    cache: PathLike | None = None
    progress: bool = False

    def map(
        self, function: Callable[..., Result], tasks: Sequence[Task], title: str = ""
    ) -> Iterator[Result]:
        """Yield the results in the order of the tasks."""
        if self.n_jobs == 0:
            raise InputError("The number of jobs must not be 0. Pass -1 for all cores.")
        files: list[Path | None] = [None] * len(tasks)
        if self.cache is not None:
            check_folder(Path(self.cache))
            name = Fingerprints()
            files = [Path(self.cache, f"{name((function, task))}.pickle") for task in tasks]
        kept = {k: file for k, file in enumerate(files) if file is not None and file.exists()}
        missing = [(k, function, task) for k, task in enumerate(tasks) if k not in kept]
        arrivals = iter(self._shown(self._run(missing), len(missing), title))
        waiting: dict[int, Result] = {}
        for k in range(len(tasks)):
            while k not in kept and k not in waiting:
                number, waiting[number] = next(arrivals)
                if (file := files[number]) is not None:
                    write_file(file, pickle.dumps(waiting[number]))
            yield pickle.loads(kept[k].read_bytes()) if k in kept else waiting.pop(k)
        next(arrivals, None)  # Lets the bar and the workers close.

    def _shown(self, arrivals: Iterable[Any], total: int, title: str) -> Iterable[Any]:
        console = Console(stderr=True)
        if not (self.progress and console.is_terminal):
            return arrivals
        return track(arrivals, title, total, console=console, transient=True)

    def _run(self, jobs: list[Task]) -> Iterator[tuple[int, Any]]:
        """Yield each job's number and result as soon as it is done."""
        if not jobs:
            return
        if self.scheduler is None:
            parallel = Parallel(self.n_jobs, return_as="generator_unordered")
            yield from parallel(delayed(_call)(*job) for job in jobs)
            return
        try:
            from distributed import Client, as_completed
        except ModuleNotFoundError as error:
            raise MissingExtraError("A scheduler", "dask") from error
        try:
            client = Client(self.scheduler, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.scheduler!r}: {error}. Give the address that "
                "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from None
        with client:
            # The scheduler keeps each task's arguments, so it can rerun those of a lost worker.
            futures = as_completed(
                [client.submit(_call, *job, pure=False) for job in jobs], loop=client.loop
            )
            for future in futures:
                yield future.result()


@lru_cache(1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small fit, so it waits until more modules are loaded."""
    return ThreadpoolController()


def _call(number: int, function: Callable[..., Result], task: Task) -> tuple[int, Result]:
    with _thread_pools(len(sys.modules)).limit(
        limits=1
    ):  # The last bits of a BLAS result depend on its threads.
        return number, function(*task)
