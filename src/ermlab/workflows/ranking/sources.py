"""Which tables a ranking reads, and what their models are called."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ermlab.core.errors import InputError
from ermlab.core.frames import is_frame
from ermlab.core.limits import MAX_MODELS
from ermlab.core.options import option
from ermlab.tables.table import Table

_LOGS = "**/*.eval", "**/samples_*.jsonl*", "**/[0-9]*T*.json"
_TABLES = "*.csv", "*.tsv", "*.jsonl", "*.json", "*.xlsx"


def named_tables(data: Any) -> dict[str, Any]:
    """Return each table, under the name that its model has if nothing else names it."""
    if isinstance(data, Mapping):
        is_table = (isinstance(v, str | os.PathLike) or is_frame(v) for v in data.values())
        return {str(k): v for k, v in data.items()} if data and all(is_table) else {"": data}
    given = list(data) if isinstance(data, list | tuple) else [data]
    if not all(isinstance(one, str | os.PathLike) for one in given) or not given:
        if len(given) != 1:
            raise InputError('Frames need their models\' names. Pass them like {"a": frame, ...}.')
        return {"": given[0]}
    paths = list(dict.fromkeys(file for one in given for file in _files(Path(one).expanduser())))
    check_number_of_models(len(paths), least=1)
    whole = [path.absolute() for path in paths]
    root = os.path.commonpath([path.parent for path in whole])
    spellings = [
        [path.stem for path in whole],
        [path.parent.name for path in whole],
        [path.relative_to(root).as_posix() for path in whole],
        list(map(str, range(len(paths)))),  # One file, spelled in two ways.
    ]
    return dict(zip(next(s for s in spellings if len(set(s)) == len(s)), paths, strict=True))


def _files(path: Path) -> list[Path]:
    """Return a folder's logs or else its tables. Any other path is one table."""
    for patterns in (_LOGS, _TABLES) if path.is_dir() else ():
        if found := sorted(file for pattern in patterns for file in path.glob(pattern)):
            return found
    return [path]


def model_names(tables: Mapping[str, Table]) -> list[str]:
    """Return the models that the logs name. Several runs on one task each get their file's too."""
    runs = {file: (t.log.model, t.log.task) for file, t in tables.items() if t.log and t.log.model}
    if len(runs) < len(tables) or len({model for model, _ in runs.values()}) == 1:
        return list(tables)
    times = Counter(runs.values())
    return [f"{run[0]} ({file})" if times[run] > 1 else run[0] for file, run in runs.items()]


def check_number_of_models(n_models: int, least: int = 2) -> None:
    if n_models < least:
        raise InputError(
            f"A ranking needs two models or more; got {n_models}. Give a file for each, a long "
            f"table with {option('model')} and {option('item')}, or a column for each in "
            f"{option('score')} or {option('prediction')}."
        )
    if n_models > MAX_MODELS:
        raise InputError(
            f"A ranking can have at most {MAX_MODELS:,} models; got {n_models:,}. Keep the likely "
            "ones, without looking at these items."
        )
