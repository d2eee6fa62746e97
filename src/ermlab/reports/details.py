"""The sections of a report that are folded on a screen: for those who check the work."""

from collections.abc import Iterator
from dataclasses import replace

from ermlab.certificates.sentences import footnotes
from ermlab.checks.registry import CHECKS
from ermlab.core import text
from ermlab.reports import bars, record, wording
from ermlab.reports.blocks import Bars, Block, Facts, Items, Mark, Table, Text
from ermlab.reports.digits import Digits
from ermlab.reports.results import N_FOLDS, Result


def notes(result: Result) -> Iterator[Block]:
    """Yield what the checks look for, and every finding that is not serious."""
    sought = [check.looks_for for check in CHECKS if check.kind in result.checks]
    unseen = "a leaking column, or rows that the model was trained on or chosen by"
    if result.model is not None:
        unseen = "a weak leak, a model that was chosen on the held-out rows, or what will change"
    n_found = sum(finding.kind in result.checks for finding in result.findings)
    yield Text(
        f"The checks look for {text.joined(sought)}, and made {text.count(n_found, 'finding')}. "
        f"They are evidence and no proof, and cannot see {unseen}."
    )
    if lines := [finding.message for finding in result.findings if not finding.is_serious]:
        yield Items(lines)


def reliance(result: Result) -> Iterator[Block]:
    """Yield the inputs that the model leans on most, with its error when each is shuffled."""
    if not result.reliance:
        return
    first = result.reliance[0]
    name = {"rmse": "RMSE", "brier": "Brier score", "error_rate": "error rate"}[first.metric]
    yield Table(
        ["input", "share", f"{name} if shuffled"],
        [
            [one.column, f"{one.share:.0%}", text.number(one.error_shuffled)]
            for one in result.reliance
        ],
    )
    yield Text(
        f"With nothing shuffled it is {text.number(first.error)}, on the same sample of test rows. "
        "A share is one input's part of all the rises in loss. "
        "Only you know whether these inputs exist when a prediction is needed.",
        "soft",
    )


def rivals(result: Result) -> Iterator[Block]:
    """Yield the audited model's metric minus that of each reference model."""
    rows = []
    for comparison in result.comparisons.values():
        found, written = comparison.certificate, Digits.of(comparison.certificate)
        bar = bars.of_certificate(
            comparison.rival, written, [Mark("tie", 0.0, "0")], written.both()
        )
        rows.append(
            replace(bar, verdict="in doubt" if result.is_in_doubt else bars.against_other(found))
        )
    if rows:
        name = f"The model's {comparison.label} minus the rival's"
        yield Bars(("rival", name), bars.on_one_scale(rows), caption=name)
    if rows and result.backtest is not None:
        series = "" if result.backtest.series is None else f" for the same {result.backtest.series}"
        yield Text(f"“Same as last time” predicts the target at the latest earlier time{series}.")


def training(result: Result) -> Iterator[Block]:
    """Yield each metric as measured on the training rows, the test rows and any folds."""
    if result.model is None:
        return
    rows = []
    for entry in result.entries:
        if entry.by is None and not entry.certificate.is_difference:
            values = (
                result.training.get(entry.metric),
                entry.certificate.empirical,
                None if result.data.folds else (result.cross_validated or {}).get(entry.metric),
            )
            cells = ("" if v is None else wording.digits(entry).number(v) for v in values)
            rows.append([wording.subject(result, entry), *cells])
    yield Table.without_empty_columns(["measured", "training", "test", "cross-validated"], rows)
    line = "A gap is no fault in itself: only the test rows count."
    if result.data.folds:
        line += " The training values are those of the first fold's model."
    elif result.cross_validated:
        line += (
            f" They are few, so {N_FOLDS} folds of the training rows add an estimate, but no bound."
        )
        line += " These folds also chose the model, which flatters it." * (
            result.model.kind != "user"
        )
    yield Text(line, "soft")


def columns(result: Result) -> Iterator[Block]:
    if result.model is None:
        return
    data = result.data
    classes = f", with the classes {text.listed(data.classes)}" if data.classes else ""
    yield Text(
        f"It is read as {data.read_as}. The task is {data.task}, because {data.task_reason}."
    )
    left_out = [(name, f"left out: {why}") for name, why in data.left_out.items()]
    yield Facts([(str(data.target), f"the target{classes}"), *data.columns.items(), *left_out])


def methods(result: Result) -> Iterator[Block]:
    """Yield, once for the whole report, what the intervals mean and what they rest on."""
    yield Items(list(_on_methods(result)))
    yield Text("The intervals rest on these assumptions:")
    yield Items(result.assumptions)


def of_run(result: Result) -> Iterator[Block]:
    yield Facts(record.facts(result))
    yield Text(result.command, "code")


def _on_methods(result: Result) -> Iterator[str]:
    own = [entry.certificate for entry in (*result.entries, *result.added)]
    every = own + [comparison.certificate for comparison in result.comparisons.values()]
    every += [score.certificate for score in result.twins.models.values()]
    delta = own[0].delta
    yield (
        f"Each end of a proved interval holds with probability {text.confidence(delta)} on its "
        "own. A requirement is met if the unfavourable end is within the limit."
        + " The candidates share delta, so that any of them may be picked."
        * (delta < result.delta)
    )
    if result.standings is not None:
        yield (
            "Of k models, one may be the best unless another beats it in a paired one-sided test "
            "at delta / (k − 1). The ranks come from Holm's method on all k (k − 1) such tests."
        )
    yield from footnotes(every)
    if any(found.is_difference for found in every):
        yield (
            "A difference is the model's value minus the other's, on the same rows. Either may "
            f"win, so “better” and “worse” need a bound at {text.confidence(delta / 2)}."
        )
    if any(found.baseline is not None for found in own):
        yield "The constant is the best prediction that ignores the inputs."
    if any(entry.gap for entry in (*result.entries, *result.added)):
        yield (
            "A gap is the highest value of a segment minus the lowest, and a ratio the lowest over "
            "the highest. To show that segments differ, all their pairs share delta."
        )
    altered = (e.certificate for e in result.entries if e.of_class is None and not e.gap)
    yield from dict.fromkeys(f"The bounds are on the {c.quantity}." for c in altered if c.qualifier)
    if result.data.folds:
        yield (
            "The folds' predictions are pooled, but the AUC compares rows only within a fold. The "
            "constant is fitted on all rows. The inputs leaned on, the twins' "
            "networks and the account of the columns are the first fold's."
        )
    if (backtest := result.backtest) is not None:
        periods = backtest.periods
        refits = f"before each of {len(periods)} periods, on all earlier rows"
        yield (
            f"The test rows run from {periods[0].first} to {periods[-1].last}. The model is "
            f"{f'fitted again {refits}' if backtest.refitted else 'not fitted again meanwhile'}."
        )
    if result.data.time:
        yield "The value of a single period is measured, and has no bound."
    if result.data.time and result.decisions:
        are_proved = all(entry.certificate.proved for entry, _ in result.decisions)
        yield (
            "However often the rows are checked, an alarm is false with probability "
            f"{'at most' if are_proved else 'of approximately'} {result.delta}."
        )
