"""A result as one list of sections, which a sign-off and an audit share."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ermlab import checks
from ermlab.certificates import Certificate
from ermlab.certificates.sentences import footnotes
from ermlab.core import text
from ermlab.evaluation.outcomes import Entry
from ermlab.reports import twins, wording
from ermlab.reports.blocks import Block, Facts, Items, Pictures, Section, Table, Text
from ermlab.reports.results import N_FOLDS, Result
from ermlab.reports.wording import ends


def sections(result: Result) -> list[Section]:
    """Return the sections that have anything to say, with the verdict first."""
    own = [entry for entry in result.entries if not entry.certificate.is_difference]
    differences = [entry for entry in result.entries if entry.certificate.is_difference]
    first = result.entries[0].prediction
    parts = [
        ("", _verdict(result), True),
        ("How good it is", _own_bounds(result, own), True),
        (f"Against {result.against}", _differences(result, differences), True),
        ("Requirements", _requirements(result), True),
        ("Over time", _over_time(result), False),
        ("Against reference models", _rivals(result), False),
        ("Training against held-out rows", _training(result), True),
        (f"A closer look at {first}", _closer_look(result), False),
        ("Why a training error proves nothing", twins.lesson(result), True),
        ("The twins in detail", twins.details(result), False),
        ("Checks and notes", _notes(result), True),
        ("Assumptions", [Items(result.assumptions)], True),
        ("How the table was read", _columns(result), False),
        ("Record", _record(result), False),
    ]
    found = (Section(title, list(blocks), is_printed) for title, blocks, is_printed in parts)
    return [section for section in found if section.blocks]


def _verdict(result: Result) -> Iterator[Block]:
    first, *others = wording.opening(result)
    has_failed = result.is_in_doubt or result.passed is False
    yield Text(first, "failed" if has_failed else "passed" if result.passed else "")
    yield from map(Text, others)
    yield from (Text(str(finding), "serious") for finding in result.findings if finding.is_serious)
    if not result.is_in_doubt:
        yield from map(Text, wording.on_other_models(result))
    yield from (Text(finding.message, "soft") for finding in result.findings if finding.accepted)


def _own_bounds(result: Result, entries: Sequence[Entry]) -> Iterator[Block]:
    if (backtest := result.backtest) is not None:
        periods = backtest.periods
        refits = f"before each of {len(periods)} periods, on all earlier rows"
        yield Text(
            f"The held-out rows run from {periods[0].first} to {periods[-1].last}. The model is "
            f"{f'fitted again {refits}' if backtest.refitted else 'not fitted again meanwhile'}."
        )
    yield _table(result, entries, "measured", "constant")
    found = [entry.certificate for entry in entries]
    sure = text.confidence(found[0].delta)
    which = "Each bound" if all(c.proved for c in found) else "Each proved bound"
    legend = f"{which} holds with probability {sure}"
    if result.data.time:
        legend += ", for these past rows. It promises nothing about later ones"
    lines = [f"{legend}."] if any(c.proved for c in found) else []
    if found[0].delta < result.delta:
        lines.append("The candidates share delta, so that any of them may be picked.")
    if any(e.certificate.baseline is not None and not e.decisions for e in entries):
        lines.append("Without a limit, the verdict is against the best constant prediction.")
    altered = (entry.certificate for entry in entries if entry.of_class is None)
    lines += dict.fromkeys(f"The bounds are on the {c.quantity}." for c in altered if c.qualifier)
    yield Text(" ".join([*lines, *footnotes(found)]), "soft")


def _differences(result: Result, entries: Sequence[Entry]) -> Iterator[Block]:
    if entries:
        yield _table(result, entries, "difference", str(result.against))
        yield Text(_legend_of_differences([entry.certificate for entry in entries]), "soft")


def _legend_of_differences(found: Sequence[Certificate]) -> str:
    return (
        "A difference is the model's value minus the other's, on the same rows. Either may win, so "
        f"“better” and “worse” need a bound at {text.confidence(found[0].delta / 2)}."
    )


def _table(result: Result, entries: Sequence[Entry], measured: str, rival: str) -> Table:
    has_several_models = len({entry.prediction for entry in entries}) > 1
    has_approximate = not all(entry.certificate.proved for entry in entries)
    rows = []
    for entry in entries:
        found = entry.certificate
        numbers = [""] * 6
        if found.n:
            numbers = [
                text.number(found.empirical),
                *ends(found),
                ("proved" if found.proved else "approximate") if has_approximate else "",
                "" if found.raw is None else text.number(found.raw),
                "" if found.rival is None else text.number(found.rival),
            ]
        names = [entry.metric, entry.prediction if has_several_models else ""]
        names.append("" if result.data.by is None else entry.segment or "(all)")
        limits = " ".join(decision.requirement.condition for decision in entry.decisions)
        rows.append([*names, f"{found.n:,}", *numbers, limits, wording.verdict(entry)])
    headers = ["metric", "prediction", result.data.by or "", f"{entries[0].certificate.unit}s"]
    headers += [measured, "at least", "at most", "interval", "unclipped", rival, "limit", "verdict"]
    return Table.without_empty_columns(headers, rows)


def _requirements(result: Result) -> Iterator[Block]:
    """Yield a line for each requirement on all rows, and for each that a segment misses."""
    shown = ((e, d) for e, d in result.decisions if e.segment is None or d.outcome != "passed")
    if lines := [wording.requirement_line(result, entry, decided) for entry, decided in shown]:
        yield Items(lines)
    if lines and result.data.time:
        line = "No stretch of rows raised an alarm for any requirement, in any segment."
        if result.alarms:
            are_proved = all(entry.certificate.proved for entry, _ in result.decisions)
            line = (
                "However often the rows are checked, an alarm is false with probability "
                f"{'at most' if are_proved else 'of approximately'} {result.delta}."
            )
        yield Text(line, "soft")


def _over_time(result: Result) -> Iterator[Block]:
    if result.bands:
        yield Pictures(partial(_draw, "bands", result), are_wide=True)


def _rivals(result: Result) -> Iterator[Block]:
    if not result.comparisons:
        return
    found = [comparison.certificate for comparison in result.comparisons.values()]
    rows = [
        [c.rival, text.number(d.rival or 0), text.number(d.empirical), *ends(d), str(d.outcome)]
        for c, d in zip(result.comparisons.values(), found, strict=True)
    ]
    metric = next(iter(result.comparisons.values())).metric
    yield Table(
        ["rival", f"its {metric}", "difference", "at least", "at most", "the model is"], rows
    )
    lines = [_legend_of_differences(found), *footnotes(found)]
    if result.backtest is not None:
        series = "" if result.backtest.series is None else f" for the same {result.backtest.series}"
        lines.append(f"“Same as last time” predicts the target at the latest earlier time{series}.")
    yield Text(" ".join(lines), "soft")


def _training(result: Result) -> Iterator[Block]:
    if result.model is None:
        return
    held_out = {name: c.empirical for name, c in result.metrics.items() if not c.is_difference}
    columns = result.training, held_out, result.cross_validated or {}
    rows = [[n, *(text.number(c[n]) if n in c else "" for c in columns)] for n in held_out]
    yield Table.without_empty_columns(["measured", "training", "held-out", "cross-validated"], rows)
    line = "A gap is no fault in itself: only the held-out rows count."
    if result.cross_validated:
        line += (
            f" They are few, so {N_FOLDS} folds of the training rows add an estimate, but no bound."
        )
        line += " These folds also chose the model, which flatters it." * (
            result.model.kind != "user"
        )
    yield Text(line, "soft")


def _closer_look(result: Result) -> Iterator[Block]:
    figures = result.figures
    if figures.confusion is not None:
        names, counts = figures.confusion
        rows = [[name, *map("{:,}".format, row)] for name, row in zip(names, counts, strict=True)]
        yield Table(["true \\ predicted", *names], rows)
    if result.profile or figures.roc or figures.calibration or figures.errors:
        yield Pictures(partial(_draw, "of_model", result))


def _draw(function: str, result: Result) -> Any:
    from ermlab.reports import drawing  # Only a page needs Matplotlib.

    return getattr(drawing, function)(result)


def _notes(result: Result) -> Iterator[Block]:
    data = result.data
    sought = [
        "sample weights",
        "copied rows",
        "repeated ids",
        "related errors in neighbouring rows",
    ]
    unseen = "a leaking column, or rows that the model was trained on or chosen by"
    if result.model is not None:
        sought[2] = "a customer or patient on both sides"
        sought = ["a column that leaks the target", *sought[: 2 if data.time else 4]]
        sought += ["a shift between the two tables"] if data.test_table and not data.time else []
        unseen = "a weak leak, a model that was chosen on the held-out rows, or what will change"
    else:
        sought = sought[: 1 if data.group else 3 if data.time else 4]
    n_found = sum(finding.kind in checks.KINDS for finding in result.findings)
    yield Text(
        f"The checks look for {text.joined(sought)}, and made {text.count(n_found, 'finding')}. "
        f"They are evidence and no proof, and cannot see {unseen}."
    )
    if notes := [f.message for f in result.findings if not (f.is_serious or f.accepted)]:
        yield Items(notes)


def _columns(result: Result) -> Iterator[Block]:
    if result.model is None:
        return
    data = result.data
    classes = f", with the classes {text.listed(data.classes)}" if data.classes else ""
    yield Text(
        f"It is read as {data.read_as}. The task is {data.task}, because {data.task_reason}."
    )
    left_out = [(name, f"left out: {why}") for name, why in data.left_out.items()]
    yield Facts([(str(data.target), f"the target{classes}"), *data.columns.items(), *left_out])


def _record(result: Result) -> Iterator[Block]:
    data = result.data
    facts = [("table", data.table), ("SHA-256", data.sha256)]
    if data.test_table and data.test_sha256:
        facts += [("held-out table", data.test_table), ("SHA-256", data.test_sha256)]
    has_seed = result.model is not None or any(
        e.certificate.seed is not None for e in result.entries
    )
    facts += [
        ("method", ", ".join(dict.fromkeys(found.method for found in result.metrics.values()))),
        ("delta", f"{result.delta} for each bound"),
        ("seed", str(result.seed) if has_seed else "none is needed"),
        ("version", f"ermlab {result.version}"),
    ]
    yield Facts(facts)
    yield Text(result.command, "code")
