"""The twins and the table of all models in plain words, for the page and the terminal alike."""

from dataclasses import dataclass

from ermlab.bounds.rounding import root_up
from ermlab.certificates.over_time import QUALIFIER
from ermlab.core import text
from ermlab.workflows.auditing.records import AuditRecord, ModelScore
from ermlab.workflows.auditing.references import TITLES

_TWINS = "Two ReLU networks were built from the twins, two estimators that have"
_MORAL = "A fit to the training rows cannot tell you whether a model generalizes."


@dataclass(frozen=True)
class Figures:
    """A model's numbers in one unit, as text. The bounds are rounded outward."""

    train: str
    test: str
    clipped_test: str
    lower: str
    upper: str


def as_loss(score: ModelScore) -> Figures:
    """Return the mean squared errors, or the error rates in percent."""
    values = score.train_loss, score.test_loss, score.clipped_test_loss
    return _figures(*values, score.lower, score.upper, percent=score.rmse is None)


def in_plain_units(score: ModelScore) -> Figures:
    """Return the errors in the target's own units (RMSE), or the error rates in percent."""
    return as_loss(score) if score.rmse is None else _figures(**score.rmse, percent=False)


def _figures(
    train: float, test: float, clipped_test: float, lower: float, upper: float, *, percent: bool
) -> Figures:
    return Figures(
        text.number(train, percent=percent),
        text.number(test, percent=percent),
        text.number(clipped_test, percent=percent),
        text.lower_bound(lower, percent=percent),
        text.upper_bound(upper, percent=percent),
    )


def error_table(audit: AuditRecord) -> tuple[list[str], list[list[str]]]:
    """Return the headers and the rows of the terminal's table of errors."""
    clips = any(score.clipped_test_loss != score.test_loss for score in audit.models.values())
    rows = [[_unit(audit), "training", "held-out", "clipped", "certified interval"]]
    for name, score in audit.models.items():
        shown = in_plain_units(score)
        interval = f"{shown.lower} to {shown.upper}"
        rows.append([TITLES[name], shown.train, shown.test, shown.clipped_test, interval])
    headers, *rows = rows if clips else [[*row[:3], row[4]] for row in rows]
    return headers, rows


def paragraphs(audit: AuditRecord) -> list[str]:
    """Return a paragraph on each pair of twins."""
    measure = "error (RMSE)" if audit.data.task.is_regression else "error rate"
    return [_on_twins(audit, measure), _on_boosted_twins(audit, measure)]


def guarantee(audit: AuditRecord) -> str:
    """Return the sentences that say how sure the intervals are, and what they are about."""
    claims, units = f"All {len(audit.models)} intervals of this table", "held-out rows"
    if audit.training_only:
        claims, units = f"{claims} and both training-only bounds", "rows"
    sentence = f"{claims} hold together with probability at least {text.confidence(audit.delta)}"
    if audit.verdict.backtest is not None:
        sentence += (
            f", for the errors{QUALIFIER}. ermlab's models in it are fitted once, on the training "
            "rows."
        )
    else:
        sentence += (
            f", if the {'held-out groups' if audit.data.group else units} are independent draws "
            "from the data that the models will meet."
        )
    if audit.data.y_range is None:
        return sentence
    clipped = "predictions" if audit.data.y_range_declared else "labels and predictions"
    low, high = audit.data.y_range
    sentence += f" They are for {clipped} clipped to [{low}, {high}]."
    user = audit.models.get("user")
    if user is None or user.clipped_test_loss == user.test_loss:
        return sentence
    return (
        f"{sentence} Clipping changes {text.count(user.clipped_predictions, 'prediction')} and "
        f"{text.count(audit.data.clipped_rows, 'label')} there for your model."
    )


def on_training_only(audit: AuditRecord) -> str:
    """Return what the training-only bounds are about."""
    return (
        "The two certified models also have an upper bound from their training rows alone. "
        f"They use only the columns with a declared range: {', '.join(audit.data.ranges)}. "
        "The twins can have no such bound, since the good and the bad one fit those rows alike."
    )


def training_only_headers(audit: AuditRecord) -> list[str]:
    return [f"{_unit(audit)} at most", "training-only", "held-out", "method", "vs constant"]


def training_only_cells(audit: AuditRecord, name: str) -> list[str]:
    """Return a row under those headers, less its first cell."""
    found = audit.training_only[name]
    upper = text.upper_bound(found.upper, percent=True)
    if audit.data.task.is_regression:
        upper = text.upper_bound(root_up(found.upper))
    verdict = "better" if found.beats_constant else "undecided"
    held_out = in_plain_units(audit.models[name]).upper
    return [upper, held_out, found.method, "vacuous" if found.vacuous else verdict]


def _unit(audit: AuditRecord) -> str:
    return "RMSE" if audit.data.task.is_regression else "error rate"


def _true(audit: AuditRecord, measure: str) -> str:
    """Return the name of what the intervals bound. For regression that is always clipped."""
    name = f"true clipped {measure}" if audit.data.task.is_regression else f"true {measure}"
    return name if audit.verdict.backtest is None else name + QUALIFIER


def _scored(audit: AuditRecord) -> str:
    """Return what gave the twins' held-out predictions, and so what their intervals are about."""
    return "network" if audit.networks["good"].certified else "twin"


def _on_gap(audit: AuditRecord, good: str) -> str:
    """Return the paired test of two twins, if it shows the bad one to be worse."""
    gap, is_rate = audit.twin_gaps[good], not audit.data.task.is_regression
    if not gap.is_worse_than(0):
        return ""
    least = text.lower_bound(gap.lower or 0, percent=is_rate).replace("%", " percentage points")
    return (
        f" By a paired test, which holds with probability {text.confidence(gap.delta)}, the bad "
        f"one's {_true(audit, 'error rate' if is_rate else 'mean squared error')} exceeds the good "
        f"one's by at least {least}."
    )


def _on_boosted_twins(audit: AuditRecord, measure: str) -> str:
    good, bad = (in_plain_units(audit.models[name]) for name in ("good_boosted", "bad_boosted"))
    return (
        "Twins built on gradient boosting in place of a histogram have that training error too. "
        f"The good {_scored(audit)}'s {_true(audit, measure)} lies between {good.lower} and "
        f"{good.upper}, and the bad one's between {bad.lower} and {bad.upper}."
        f"{_on_gap(audit, 'good_boosted')}"
    )


def _on_twins(audit: AuditRecord, measure: str) -> str:
    good, bad = audit.models["good"], audit.models["bad"]
    good_shown, bad_shown, scored = in_plain_units(good), in_plain_units(bad), _scored(audit)
    if good.train_loss == 0:
        opening = f"{_TWINS} the same training error: zero."
    else:
        opening = (
            f"{_TWINS} the same training {measure}, {good_shown.train}. "
            "No model can do better, since some rows have equal inputs and different labels."
        )
    if good.beats(bad):
        return (
            f"{opening} Yet the good {scored}'s {_true(audit, measure)} is at most "
            f"{good_shown.upper}, and the bad {scored}'s is at least {bad_shown.lower}. {_MORAL}"
        )
    measured = (
        f"{opening} On held-out rows the good {scored}'s {measure} is {good_shown.test} and the "
        f"bad {scored}'s {bad_shown.test}."
    )
    if gap := _on_gap(audit, "good"):
        return f"{measured}{gap} {_MORAL}"
    if 2 * audit.data.repeated_inputs > audit.data.test_rows:
        why = "Most held-out inputs repeat training inputs, and on those the twins agree."
    else:
        why = "They are too few, or a histogram learns too little."
    undecided = f"{measured} These rows do not certify that the good one is better. {why}"
    if bad.lower <= bad.train_loss:
        return undecided
    return (
        f"{undecided} But the bad {scored}'s {_true(audit, measure)} is at least "
        f"{bad_shown.lower}, which is more than the twins' training error. {_MORAL}"
    )
