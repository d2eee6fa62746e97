"""ermlab plan"""

from json import dumps
from typing import Annotated

from typer import Option

from ermlab.cli.console import say
from ermlab.cli.flags import with_flags
from ermlab.cli.options import JsonOption


@with_flags()
def plan(
    expected: Annotated[
        float, Option(metavar="VALUE", help="The value that you expect to measure.")
    ],
    max_risk: Annotated[
        float | None, Option(metavar="RISK", help="The bound on --loss that you want to certify.")
    ] = None,
    require: Annotated[
        str | None, Option(metavar="LIMIT", help='Or a limit on a rate, such as "recall>=0.8".')
    ] = None,
    share: Annotated[
        float | None,
        Option(metavar="P", help="The share of rows that count: for recall, positives."),
    ] = None,
    group: Annotated[
        bool, Option("--group", help="Count groups of rows; --std is then that of a group's mean.")
    ] = False,
    loss: str = "zero_one",
    y_range: tuple[float, float] | None = None,
    cap: float | None = None,
    std: Annotated[
        float | None,
        Option(metavar="S", help="The standard deviation of a row's loss. By default, the worst."),
    ] = None,
    power: Annotated[
        float, Option(metavar="P", help="The chance of passing that the second figure is for.")
    ] = 0.9,
    delta: float = 0.05,
    json: JsonOption = False,
) -> None:
    """Say how many held-out rows a certificate needs.

    Example: ermlab plan --expected 0.05 --max-risk 0.08
    """
    from ermlab.workflows.plan import describe_plan, make_plan

    result = make_plan(
        expected,
        max_risk,
        loss,
        require=require,
        share=share,
        group=group,
        y_range=y_range,
        cap=cap,
        std=std,
        delta=delta,
        power=power,
    )
    if json:
        print(dumps({"schema_version": 1} | vars(result), indent=2))
    else:
        say(*describe_plan(result))
