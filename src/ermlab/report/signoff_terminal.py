"""The result of `ermlab certify` as it is printed."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ermlab.core.text import printable
from ermlab.report import signoff
from ermlab.studies.signoff import SignOff


def print_sign_off(result: SignOff, console: Console) -> None:
    def say(*lines: str, style: str = "") -> None:
        for line in lines:
            console.print(Text(printable(line), style), soft_wrap=True)

    say(signoff.title(result), style="bold")
    if len(result.entries) > 1:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for k, header in enumerate(signoff.headers(result)):
            table.add_column(
                Text(printable(header)), justify="right" if k else "left", overflow="fold"
            )
        for entry in result.entries:
            table.add_row(*(Text(printable(cell)) for cell in signoff.cells(result, entry)))
        console.print(table)
    say(*signoff.findings(result), *result.notes)
    say("Assumptions:", *(f"- {line}" for line in result.assumptions))
    if (decision := signoff.decision(result)) is not None:
        say(decision, style="bold")
