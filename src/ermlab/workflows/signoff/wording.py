"""A sign-off in plain words, for the page and the terminal alike."""

from collections.abc import Iterable, Iterator

from ermlab.bounds.rounding import root_up
from ermlab.certificates.over_time import QUALIFIER
from ermlab.core import text
from ermlab.metrics.regression import SquaredError
from ermlab.workflows.signoff.entries import Entry
from ermlab.workflows.signoff.records import SignOffRecord
from ermlab.workflows.signoff.requirements import MAX_TRIM, Decision
from ermlab.workflows.signoff.scorecard import Scorecard

_OUTCOMES = {"passed": "certified", "failed": "shown to fail", "undecided": "too few rows to tell"}


def title(result: SignOffRecord) -> str:
    names = ", ".join(dict.fromkeys(entry.prediction for entry in result.entries))
    against = "" if result.against is None else f" against {result.against}"
    meaning = "scores" if result.truth is None else f"predictions of {result.truth}"
    return f"Certificate for {names}{against}, as {meaning}"


def claims(result: Scorecard) -> list[str]:
    """Return the claim and what it is worth, or for several claims how they hold together."""
    if len(result.entries) > 1:
        return _joint_claims(result)
    found = result.entries[0].certificate
    measured = f"Measured on {text.count(found.n, found.unit)}: {text.number(found.empirical)}"
    if found.is_difference:
        ours, theirs = (text.number(value) for _, value in found.terms)
        name = result.entries[0].prediction
        measured += f", which is {ours} for {name} minus {theirs} for {result.against}"
    lines = found.claim, _as_root(result), f"{measured}.", *found.details, found.verdict
    return [line for line in lines if line]


def decision(result: Scorecard) -> str | None:
    """Return whether the sign-off has passed and, if not, whether more rows could help."""
    if result.passed is None:
        return None
    if any(finding.is_serious for finding in result.findings):
        return "Not passed: a finding is serious. Settle it, and run this again."
    if result.alarms:
        first = min(result.alarms, key=lambda found: found.position)
        return f"Not passed: an alarm was raised at {first.time}."
    reasons = [reason for reason in (_on_requirements(result), _on_max_risk(result)) if reason]
    return f"{'Passed' if result.passed else 'Not passed'}: {'; and '.join(reasons)}."


def requirement_lines(result: Scorecard) -> Iterator[str]:
    """Yield a sentence for each requirement on all rows, and for each that a segment misses."""
    for entry in result.entries:
        for found in entry.decisions:
            if entry.segment is None or found.outcome != "passed":
                yield f"{found.requirement} for {_name(result, entry)}: {_explained(found)}"


def alarm_lines(result: Scorecard) -> list[str]:
    """Return what each alarm says, or what it means that there is none."""
    if not result.is_in_order or result.max_risk is None:
        return []
    loss = next(e.certificate for e in result.entries if e.metric == result.loss_name)
    quantity = f"the true {loss.quantity.removesuffix(QUALIFIER)}"
    if not result.alarms:
        return [
            f"No alarm: no stretch of rows has shown {quantity} to be above {result.max_risk}. "
            "That alone is no evidence that it is below."
        ]
    return [
        *(
            f"Alarm for {found.prediction} at {found.time} ({found.place}): over some stretch of "
            f"rows that ends there, each given the rows before it, {quantity} was above "
            f"{result.max_risk}."
            for found in result.alarms
        ),
        "However often the log is checked, the probability that an alarm is ever false is at most "
        f"{result.delta}.",
    ]


def legend(result: Scorecard) -> str:
    """Return how to read the table of bounds."""
    sentences = [
        "A true value is the one that was to be expected on these rows, each given the rows before "
        "it. It says nothing of later rows."
        if result.is_in_order
        else "A true value is the one on all the data that the model will meet.",
        "Bounds are rounded outward.",
    ]
    for word, is_higher in (("Larger", True), ("Smaller", False)):
        if names := [n for n, m in result.definitions.items() if m.higher_is_better == is_higher]:
            sentences.append(f"{word} is better for {text.joined(names)}.")
    if result.against is not None:
        sentences.append(f"“{result.against}” is that model's own value, as measured.")
    elif any(entry.certificate.baseline is not None for entry in result.entries):
        sentences.append(
            "“Constant” is the value of the best constant prediction on the same rows, as measured."
        )
    beside = "the constant" if result.against is None else "0"
    sentences.append(f"Where there is no limit, the verdict compares the bounds with {beside}.")
    return " ".join(sentences)


def table(result: Scorecard) -> tuple[list[str], list[list[str]]]:
    """Return the headers and the rows of the table of bounds, without columns that say nothing."""
    first = result.entries[0].certificate
    rows = [_cells(result, entry) for entry in result.entries]
    names = [
        "metric",
        "prediction",
        result.by or "",
        f"{first.unit}s",
        "measured" if result.against is None else "difference",
        "at least",
        "at most",
    ]
    headers = [*names, "left out", result.against or "constant", "limit", "verdict"]
    kept = [j for j in range(len(headers)) if any(row[j] for row in rows)]
    return [headers[j] for j in kept], [[row[j] for j in kept] for row in rows]


def _cells(result: Scorecard, entry: Entry) -> list[str]:
    found, several = entry.certificate, len(result.metrics) > 1
    has_several_models = len({other.prediction for other in result.entries}) > 1
    segment = "" if result.by is None else entry.segment or "(all)"
    names = [
        entry.metric if several else "",
        entry.prediction if has_several_models or not several else "",
        segment,
    ]
    if not found.n:
        return [*names, "0", "", "", "", "", "", "", "no bound"]
    bounds = text.lower_bound(found.lower or 0), text.upper_bound(found.upper)
    beside = dict(found.terms)["other loss"] if found.is_difference else found.baseline
    limits = [
        str(d.requirement).removeprefix(d.requirement.metric).removeprefix("_diff")
        for d in entry.decisions
    ]
    if entry.metric == result.loss_name and result.max_risk is not None:
        limits.append(f"<={result.max_risk}")
    return [
        *names,
        f"{found.n:,}",
        text.number(found.empirical),
        *bounds,
        text.share(found.trim) if found.trim else "",
        "" if beside is None else text.number(beside),
        " ".join(limits),
        _verdict(result, entry),
    ]


def _verdict(result: Scorecard, entry: Entry) -> str:
    found = entry.certificate
    is_watched = (entry.metric, entry.segment) == (result.loss_name, None)
    if is_watched and any(alarm.prediction == entry.prediction for alarm in result.alarms):
        return "alarm"
    if entry in result.over_max_risk:
        return "above limit"
    if entry.decisions:
        return _OUTCOMES[_worst_outcome(entry.decisions)]
    if entry.metric == result.loss_name and result.max_risk is not None:
        return _OUTCOMES["passed"]
    if found.vacuous:
        return "vacuous"
    value = 0.0 if found.is_difference else found.baseline
    if value is None or found.has_perfect_constant:
        return ""
    return (
        "better"
        if found.is_better_than(value)
        else "worse"
        if found.is_worse_than(value)
        else "undecided"
    )


def _joint_claims(result: Scorecard) -> list[str]:
    certificates = [entry.certificate for entry in result.entries if entry.certificate.n]
    distinct = dict.fromkeys(c.quantity.removesuffix(QUALIFIER) for c in certificates)
    quantities = text.joined([f"the true {quantity}" for quantity in distinct])
    if result.is_in_order:
        quantities += f",{QUALIFIER}" if len(distinct) > 1 else QUALIFIER
    minus = (
        "" if result.against is None else f" A difference is the prediction minus {result.against}."
    )
    lines = [
        f"The table bounds {quantities}.{minus} With probability at least "
        f"{text.confidence(result.delta)} all its upper bounds hold together, and so do all its "
        "lower bounds."
    ]
    if any(d.tested.delta > d.shown.delta for entry in result.entries for d in entry.decisions):
        lines.append(
            "A requirement is tested by a bound of its own, which is narrower than the table's."
        )
    if any(found.trim for found in certificates):
        both = any(found.other_trim for found in certificates)
        lines.append(
            "Where the table leaves out a share of cases, the bound on the unfavourable side holds "
            "only apart from that share of the worst or most extreme ones"
            + (", and the other bound apart from as many at its end." if both else ".")
        )
    for entry in result.entries:
        if entry.segment is None:
            lines += [
                f"For {entry.metric} of {entry.prediction}: {line}"
                for line in entry.certificate.details
            ]
    return lines


def _on_requirements(result: Scorecard) -> str:
    decisions = [found for entry in result.entries for found in entry.decisions]
    if not decisions:
        return ""
    sure = text.confidence(result.delta)
    where = " for these past rows" if result.is_in_order else ""
    if trim := max(found.tested.trim for found in decisions):
        sure += f", apart from at most {text.share(trim)} of cases that a bound leaves out"
    return {
        "passed": f"every requirement is certified{where}, with probability {sure}",
        "failed": "a requirement is shown to fail",
        "undecided": "there are too few rows to tell whether every requirement holds",
    }[_worst_outcome(decisions)]


def _on_max_risk(result: Scorecard) -> str:
    if (limit := result.max_risk) is None:
        return ""
    limited = [entry for entry in result.entries if entry.metric == result.loss_name]
    over = [entry.certificate for entry in result.over_max_risk]
    quantity = f"on the {limited[0].certificate.quantity}"
    if not over:
        return (
            f"{'every' if limited[1:] else 'the'} upper bound {quantity} is at most the limit of "
            f"{limit}"
        )
    subject = f"the upper bound {quantity} is"
    if limited[1:]:
        subject = (
            f"{len(over)} of {len(limited)} upper bounds {quantity} {'are' if over[1:] else 'is'}"
        )
    more, be = (
        ("a longer log", "have been") if result.is_in_order else ("a larger, fresh sample", "be")
    )
    why = f"What was measured is below it, so {more} may pass"
    if any(found.is_worse_than(limit) for found in over):
        why = f"A lower bound is above it too, so the risk is certified to {be} too high"
    elif any(found.empirical >= limit for found in over):
        why = "What was measured is not below the limit either"
    return f"{subject} above the limit of {limit}. {why}"


def _worst_outcome(decisions: Iterable[Decision]) -> str:
    return min((found.outcome for found in decisions), key=("failed", "undecided", "passed").index)


def _explained(found: Decision) -> str:
    tested = found.tested
    if not tested.n:
        return "no row has a truth."
    if found.outcome == "passed":
        return f"certified, since {tested.guarantee}."
    if found.outcome == "failed":
        return f"shown to fail. {found.shown.claim}"
    line = (
        f"too few rows to tell. Measured {text.number(tested.empirical)}, but the rows "
        f"certify only that {tested.guarantee}."
    )
    if tested.trim > MAX_TRIM:
        line += f" No bound that leaves out over {text.share(MAX_TRIM)} passes."
    if found.units_needed is None:
        return line
    would = "certify it" if found.requirement.is_met_by(tested.empirical) else "show that it fails"
    return (
        f"{line} If they measured the same, about {text.count(found.units_needed, tested.unit)} in "
        f"place of {tested.n:,} would {would}; that is an estimate."
    )


def _name(result: Scorecard, entry: Entry) -> str:
    if entry.segment is None:
        return entry.prediction
    return f"{entry.prediction} where {result.by} is {entry.segment}"


def _as_root(result: Scorecard) -> str:
    (metric,), found = result.definitions.values(), result.entries[0].certificate
    if not isinstance(metric, SquaredError) or metric.is_capped or found.is_difference:
        return ""
    where = " over these past rows" if found.is_in_order else ""
    return (
        f"So their root mean squared error (RMSE){where} is at most "
        f"{text.upper_bound(root_up(found.upper))}."
    )
