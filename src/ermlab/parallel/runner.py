"""Run tasks locally or on a cluster. Their results do not depend on where they run."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import Progress, TextColumn
from sklearn import config_context, get_config

from ermlab.core.errors import InputError
from ermlab.core.files import PathLike, check_folder, write_file
from ermlab.core.text import printable
from ermlab.core.validation import check_jobs
from ermlab.parallel.fingerprint import Fingerprints
from ermlab.parallel.thread_limit import one_thread
from ermlab.parallel.workers import Arguments, Results, on_dask, on_joblib

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Runs ``function(*task)`` for each task, on one thread and under scikit-learn's settings.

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
        self, function: Callable[..., Result], tasks: Sequence[Arguments], title: str = ""
    ) -> Iterator[Result]:
        """Yield the results in the order of the tasks."""
        check_jobs(self.n_jobs)
        config = get_config()  # Each thread and process has its own.
        files: list[Path | None] = [None] * len(tasks)
        if self.cache is not None:
            check_folder(Path(self.cache))
            name = Fingerprints()
            files = [Path(self.cache, f"{name((function, task, config))}.pickle") for task in tasks]
        cached = {k: file for k, file in enumerate(files) if file is not None and file.exists()}
        missing = [(k, function, task, config) for k, task in enumerate(tasks) if k not in cached]
        finished: dict[int, Result] = {}
        # However this ends, the bar closes and the workers stop.
        with (
            closing(self._run(missing)) as results,
            closing(self._with_progress(results, len(missing), title)) as completed,
        ):
            for k in range(len(tasks)):
                while k not in cached and k not in finished:
                    number, finished[number] = next(completed)
                    if (file := files[number]) is not None:
                        write_file(file, pickle.dumps(finished[number]))
                yield _read(cached[k]) if k in cached else finished.pop(k)
            next(completed, None)  # Exhaust the generator, so that the workers can be reused.

    def _with_progress(self, results: Results, total: int, title: str) -> Results:
        console = Console(stderr=True)
        if not (self.progress and console.is_terminal):
            yield from results
            return
        name = TextColumn("{task.description}", markup=False)
        columns = name, *Progress.get_default_columns()[1:]
        with Progress(*columns, console=console, transient=True) as bar:
            yield from bar.track(results, total, description=printable(title))

    def _run(self, jobs: list[Arguments]) -> Results:
        """Yield each job's number and result as soon as it is done."""
        if not jobs:
            return
        if self.scheduler is None:
            yield from on_joblib(_call, jobs, self.n_jobs)
        else:
            yield from on_dask(_call, jobs, self.scheduler)


def _read(file: Path) -> Any:
    try:
        return pickle.loads(file.read_bytes())
    except (pickle.UnpicklingError, EOFError) as error:
        raise InputError(f"The cached result {file} is damaged: {error}. Delete it.") from None


def _call(
    number: int, function: Callable[..., Result], task: Arguments, config: dict[str, Any]
) -> tuple[int, Result]:
    # The last bits of a BLAS result depend on the number of threads.
    with one_thread(), config_context(**config):
        return number, function(*task)
