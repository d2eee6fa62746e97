"""Results as they are printed in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ermlab.core import text
from ermlab.networks import ReluNetwork
from ermlab.preprocessing import Schema
from ermlab.report import wording
from ermlab.studies.audit import Audit


def print_audit(audit: Audit, console: Console) -> None:
    """Print the table of errors, the findings and the notes."""
    data = audit.data

    def say(sentence: str, style: str = "") -> None:
        console.print(Text(text.printable(sentence), style))

    say(f"Audit of {data.target} in {data.table}", "bold")
    say(f"{data.task.capitalize()}, because {data.task_reason}.")
    say(f"{data.train_rows:,} training rows, {data.test_rows:,} held out, seed {audit.seed}.")
    console.print(_table(audit))
    if audit.training_only:
        say(wording.on_training_only(audit))
        table = _headed(*wording.training_only_headers(audit))
        for name in audit.training_only:
            table.add_row(wording.TITLES[name], *wording.training_only_cells(audit, name))
        console.print(table)
    for paragraph in (*wording.findings(audit), wording.guarantee(audit)):
        say(paragraph)
        console.print()
    for note in audit.notes:
        say(note)
    for name, check in audit.networks.items():
        if not check.passed:
            say(f"The network of {name} differs from it on some rows; see the page.", "bold")


def describe_graph(net: ReluNetwork, schema: Schema | None) -> list[str]:
    """Return lines that say what goes into an exported network, and what comes out."""
    meanings = list(net.feature_names or [f"feature {j}" for j in range(net.n_features)])
    if schema is not None:
        meanings = [line for column in schema.encoder.columns for line in column.meanings]
    outputs = ["the prediction" if schema is None else f"the predicted {schema.target}"]
    if net.classes is not None:
        outputs = [f"the score of {label}; the highest wins" for label in net.classes]
    lines = [
        f"Input X: {net.dtype}, of shape (batch, {len(meanings)})",
        *(f"  X[:, {j}]  {meaning}" for j, meaning in enumerate(meanings)),
        f"Output Y: {net.dtype}, of shape (batch, {len(outputs)})",
        *(f"  Y[:, {k}]  {meaning}" for k, meaning in enumerate(outputs)),
    ]
    if net.classes is None and abs(net.layers[2][0].data).max(initial=0) < 1000 * net.resolution:
        lines.append(
            f"The output is rounded to steps of {text.number(net.resolution)}, which is coarse "
            "beside how much it varies. --dtype float64 gives the finest steps."
        )
    if net.n_collisions:
        lines.append(
            f"In {net.dtype}, {text.count(net.n_collisions, 'training input')} merged with "
            "another, and the network returns their mean label. --dtype float64 keeps them apart."
        )
    return lines


def _headed(first: str, *headers: str) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD)
    for header in headers:
        table.add_column(header, justify="right", overflow="fold")
    return table


def _table(audit: Audit) -> Table:
    unit = "error rate" if audit.data.y_range is None else "RMSE"
    clips = any(score.clipped_test_loss != score.test_loss for score in audit.models.values())
    table = _headed(unit, "training", "held-out", *["clipped"] * clips, "certified interval")
    for name, score in audit.models.items():
        shown = wording.in_plain_units(score)
        cells = shown.train, shown.test, *[shown.clipped_test] * clips
        table.add_row(wording.TITLES[name], *cells, f"{shown.lower} to {shown.upper}")
    return table
