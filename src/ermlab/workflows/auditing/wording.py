"""The verdict on an audited model in plain words, for the page and the terminal alike."""

from collections.abc import Iterable
from dataclasses import replace

from ermlab import checks
from ermlab.certificates import Certificate
from ermlab.certificates.over_time import QUALIFIER
from ermlab.core import text
from ermlab.workflows.auditing.assessment import Comparison
from ermlab.workflows.auditing.records import AuditRecord
from ermlab.workflows.auditing.resampling import N_FOLDS
from ermlab.workflows.auditing.verdict import Backtest, Verdict
from ermlab.workflows.signoff.scorecard import Scorecard

Table = tuple[list[str], list[list[str]]]

IN_DOUBT = (
    "The numbers below describe this test. They mean what they seem to only if what is marked as "
    "serious is a false alarm."
)
_DIFFERENCE = "difference in "
_RIVALS = {
    "last": "the forecast “same as last time”",
    "kernel": "ermlab's kernel machine",
    "kernel_ensemble": "ermlab's kernel ensemble",
    "boosted": "untuned boosted trees",
    "histogram": "a histogram",
}


def title(audit: AuditRecord) -> str:
    name = audit.verdict.name if audit.verdict.kind == "user" else "a model"
    return f"Does {name} generalize?"


def headline(audit: AuditRecord) -> str:
    """Return how good the model is, unless a serious finding says that the test cannot tell."""
    verdict = audit.verdict
    if audit.is_in_doubt:
        name = f"Your model, {verdict.name}," if verdict.kind == "user" else "A model of ermlab's"
        return f"{name} was tested, but this test cannot be trusted to say how good it is."
    found = verdict.own.entries[0].certificate
    rows = text.count(found.n, f"held-out {found.unit}")
    if verdict.kind == "user":
        opening = f"Your model, {verdict.name}, was tested on {rows}."
    else:
        opening = (
            f"No model was given, so the best of ermlab's own on the training rows was tested on "
            f"{rows}: {verdict.name}."
        )
    sure = f"With probability {text.confidence(audit.delta)}, {found.guarantee}."
    if found.vacuous:
        sure = "These rows give no useful bound on it."
    elif found.is_in_order:
        sure += " That describes the past, and promises nothing about later rows."
    measured = found.quantity.removesuffix(QUALIFIER)
    return f"{opening} There, the {measured} is {text.number(found.empirical)}. {sure}"


def summary(audit: AuditRecord) -> list[str]:
    """Return the paragraphs that follow the headline: how the model compares with others."""
    verdict = audit.verdict
    if audit.is_in_doubt:
        return []
    return [_on_rivals(verdict), *([_on_incumbent(verdict.against)] if verdict.against else [])]


def on_checks(audit: AuditRecord) -> list[str]:
    """Return what the checks of the test found, short of what stands in the verdict."""
    found = [finding for finding in audit.findings if finding.kind in checks.KINDS]
    n_serious = sum(finding.is_serious for finding in found)
    result = "They found no sign of those."
    if found:
        result = f"They made {text.count(len(found), 'finding')}, {n_serious or 'none'} serious."
    sought = ["a column that leaks the target", "copied rows"]
    if audit.verdict.backtest is None:
        sought += ["a customer or patient on both sides", "related errors in neighbouring rows"]
        sought += ["a shift between the two tables"] if audit.data.test_table else []
    opening = f"The checks of the test look for {text.joined(sought)}."
    return [f"{opening} {result}", *(f.message for f in found if not f.is_serious)]


def other_notes(audit: AuditRecord) -> list[str]:
    return [f.message for f in audit.findings if not f.is_serious and f.kind not in checks.KINDS]


def on_all_rows(card: Scorecard) -> Scorecard:
    return replace(card, entries=[e for e in card.entries if e.segment is None], by=None)


def comparison_table(verdict: Verdict) -> Table:
    rows = []
    for kind, comparison in verdict.comparisons.items():
        name = verdict.constant if kind == "constant" else comparison.rival
        found = comparison.certificate
        values = dict(found.terms)["other loss"], found.empirical
        bounds = text.lower_bound(found.lower or 0), text.upper_bound(found.upper)
        rows.append([name, *map(text.number, values), *bounds, comparison.outcome])
    return ["rival", "its own value", "difference", "at least", "at most", "the model is"], rows


def comparison_legend(audit: AuditRecord) -> str:
    certificates = [found.certificate for found in audit.verdict.comparisons.values()]
    better = "positive" if certificates[0].higher_is_better else "negative"
    return (
        f"The metric is the {_compared(certificates[0])}. A difference is the model's value minus "
        f"its rival's on the same rows, so a {better} one favours the model. All these bounds hold "
        f"together with probability {text.confidence(audit.delta)}.{_left_out(certificates)}"
    )


def gap_table(verdict: Verdict) -> Table:
    """Return each metric on the training rows, on the held-out rows, and from any folds."""
    held_out = {name: found.empirical for name, found in verdict.own.metrics.items()}
    columns = {"training": verdict.training, "held-out": held_out}
    if verdict.cross_validated:
        columns["cross-validated estimate"] = verdict.cross_validated
    rows = [
        [name, *(text.number(some[name]) if name in some else "" for some in columns.values())]
        for name in held_out
    ]
    return ["as measured", *columns], rows


def on_cross_validation(verdict: Verdict) -> str:
    if not verdict.cross_validated:
        return ""
    chosen = (
        "" if verdict.kind == "user" else " These folds also chose the model, which flatters it."
    )
    return (
        f"The held-out rows are few, so an estimate from {N_FOLDS} folds of the training rows is "
        f"added. It is steadier, but no bound.{chosen}"
    )


def on_backtest(backtest: Backtest) -> str:
    periods = backtest.periods
    fits = (
        f"They form {text.count(len(periods), 'period')}. Before each, every model is fitted again "
        "on all earlier rows."
        if backtest.is_refitted
        else "No model is fitted again during that time."
    )
    series = "" if backtest.series is None else f" for the same {backtest.series}"
    return (
        f"This is a backtest by {backtest.time}. The held-out rows run from {periods[0].first} to "
        f"{periods[-1].last}. {fits} “Same as last time” predicts the target at the latest earlier "
        f"time{series}, which the model knows only if a feature tells it."
    )


def _on_rivals(verdict: Verdict) -> str:
    comparisons = dict(verdict.comparisons)
    certificates = [found.certificate for found in comparisons.values()]
    constant = comparisons.pop("constant")
    sentences = [
        f"In paired tests of {_compared(constant.certificate)}, "
        + {
            "better": "it is certified to beat a constant, {}.",
            "worse": "it is certified to be worse than a constant, {}.",
            "undecided": "these rows do not certify that it beats a constant, {}.",
        }[constant.outcome].format(verdict.constant)
    ]
    for outcome, sentence in (
        ("better", "It is certified to beat {}."),
        ("worse", "It is certified to be worse than {}."),
        ("undecided", "Against {}, the rows do not decide."),
    ):
        if names := [_RIVALS[k] for k, found in comparisons.items() if found.outcome == outcome]:
            sentences.append(sentence.format(text.joined(names)))
    return " ".join(sentences) + _left_out(certificates)


def _on_incumbent(card: Scorecard) -> str:
    tests = [(entry, Comparison("", entry.metric, entry.certificate)) for entry in card.entries]
    sentences = [f"The incumbent is {card.against}."]
    if card.is_in_order:
        sentences = [f"The incumbent is {card.against}, and is compared{QUALIFIER}."]
    for outcome, sentence in (
        ("better", "The model is certified to be better in {}."),
        ("worse", "The model is certified to be worse in {}."),
        ("undecided", "In {}, the rows do not decide."),
    ):
        names = [
            _compared(entry.certificate).replace(QUALIFIER, "")
            for entry, test in tests
            if not entry.segment and test.outcome == outcome
        ]
        if names:
            sentences.append(sentence.format(text.joined(names)))
    worse = [e.segment for e, test in tests if e.segment is not None and test.outcome == "worse"]
    if worse:
        segments = text.listed(list(dict.fromkeys(worse)), most=5)
        sentences.append(f"Where {card.by} is {segments}, it is certified to be worse in some way.")
    return " ".join(sentences) + _left_out(card.metrics.values())


def _compared(difference: Certificate) -> str:
    return difference.quantity.removeprefix(_DIFFERENCE)


def _left_out(certificates: Iterable[Certificate]) -> str:
    trim = max(max(found.trim, found.other_trim) for found in certificates)
    if not trim:
        return ""
    return f" A test leaves out the worst or most extreme cases, at most {text.share(trim)} of all."
