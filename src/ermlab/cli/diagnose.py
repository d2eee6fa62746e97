"""ermlab diagnose"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ermlab.cli.console import say
from ermlab.cli.flags import with_flags
from ermlab.cli.models import load_model
from ermlab.cli.options import (
    CacheOption,
    FixedSeedOption,
    JobsOption,
    JsonOption,
    SchedulerOption,
    TableArgument,
    writable_folder,
)
from ermlab.core.files import write_files
from ermlab.core.options import command_line


@with_flags()
def diagnose(
    table: TableArgument,
    target: str,
    model: Annotated[
        str, Option(metavar="MODULE:NAME", help="Your unfitted estimator, or what makes one.")
    ],
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            callback=writable_folder,
            help="Write a page, its figure and JSON here.",
        ),
    ] = None,
    task: str | None = None,
    features: list[str] | None = None,
    drop: list[str] | None = None,
    max_rows: Annotated[int, Option(metavar="N", help="The largest training subset.")] = 8000,
    seed: FixedSeedOption = 0,
    jobs: JobsOption = -1,
    scheduler: SchedulerOption = None,
    cache: CacheOption = None,
    json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Tell whether a model's overfitting is benign, tempered or catastrophic on a table.

    Example: ermlab diagnose houses.csv --target price --model sklearn.tree:DecisionTreeRegressor
    """
    from ermlab.lab.diagnosis import page
    from ermlab.lab.diagnosis.experiment import diagnose_table
    from ermlab.tables.dataset import Roles
    from ermlab.tables.options import ReadOptions
    from ermlab.tables.readers import read_table

    result = diagnose_table(
        load_model(model),
        read_table(table, ReadOptions(**options), [target]),
        Roles(target, task, features or (), drop or ()),
        max_rows=max_rows,
        random_state=seed,
        n_jobs=jobs,
        scheduler=scheduler,
        cache=cache,
        progress=True,
    )
    flags: dict[str, object] = {
        "target": target,
        "model": model,
        "task": task,
        "features": features,
    }
    flags |= {"drop": drop, **options, "max_rows": max_rows, "seed": seed, "out": out}
    command = command_line(["diagnose", table], flags)
    if out is not None:
        write_files(out, page.render_files(result, command))
    if json:
        print(page.render_json(result, command).decode(), end="")
    else:
        print(result)
        if out is not None:
            say(f"Wrote {out / 'diagnosis.html'}, and beside it the figure and diagnosis.json.")
