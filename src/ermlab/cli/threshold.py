"""ermlab threshold"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ermlab.cli.console import say
from ermlab.cli.flags import with_flags
from ermlab.cli.options import JsonOption, TableArgument

Level = Annotated[float | None, Option(metavar="P", help="The level to guarantee, such as 0.9.")]


@with_flags()
def threshold(
    table: TableArgument,
    truth: Annotated[str, Option(metavar="COL", help="The column of true classes.")],
    prediction: Annotated[str, Option(metavar="COL", help="The column of scores.")],
    recall: Level = None,
    specificity: Level = None,
    precision: Level = None,
    positive: str | None = None,
    join: Path | None = None,
    on: list[str] | None = None,
    weight: Annotated[
        str | None,
        Option(metavar="COL", help="Sample weights that are the same within each class."),
    ] = None,
    group: str | None = None,
    stretch: int | None = None,
    average: str = "rows",
    max_weight: float | None = None,
    where: list[str] | None = None,
    accept: list[str] | None = None,
    delta: float = 0.05,
    json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Choose a threshold whose recall, specificity or precision on new rows is guaranteed.

    Example: ermlab threshold test.csv --truth y --prediction score --recall 0.9
    """
    from ermlab.reports.pages import as_json
    from ermlab.workflows.options import SignOffOptions
    from ermlab.workflows.thresholds import threshold_from_table

    asked = SignOffOptions(
        table,
        truth=truth,
        prediction=prediction,
        positive=positive,
        join=join,
        on=on,
        weight=weight,
        group=group,
        stretch=stretch,
        average=average,
        max_weight=max_weight,
        where=where or (),
        accept=accept or (),
        delta=delta,
        **options,
    )
    levels = {"recall": recall, "specificity": specificity, "precision": precision}
    chosen, rule, certificate = threshold_from_table(asked, levels)
    if json:
        fields = {"schema_version": 2, "threshold": chosen, "rule": rule, **certificate.to_dict()}
        print(as_json(fields).decode(), end="")
    else:
        say(f"Predict the positive class where {rule}.")
        print(certificate)
