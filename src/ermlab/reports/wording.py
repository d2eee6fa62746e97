"""Verdicts in plain words: on the whole run, on each requirement, and against other models."""

from collections.abc import Iterator

from ermlab.certificates import Certificate
from ermlab.core import text
from ermlab.evaluation.outcomes import Decision, Entry
from ermlab.reports.results import Result

_WORST_FIRST = "failed", "undecided", "passed"
_RIVALS = {
    "constant": "a constant",
    "last": "the forecast “same as last time”",
    "kernel": "ermlab's kernel machine",
    "kernel_ensemble": "ermlab's kernel ensemble",
    "boosted": "untuned boosted trees",
    "histogram": "a histogram",
}


def title(result: Result) -> str:
    if result.model is not None:
        return f"Does {result.model.name if result.model.kind == 'user' else 'a model'} generalize?"
    names = ", ".join(dict.fromkeys(entry.prediction for entry in result.entries))
    against = "" if result.against is None else f" against {result.against}"
    meaning = "scores" if result.data.target is None else f"predictions of {result.data.target}"
    return f"Certificate for {names}{against}, as {meaning}"


def subtitle(result: Result) -> str:
    """Return which rows the result is about."""
    data = result.data
    line = f"From {data.table}: {text.count(data.rows, 'row')}"
    if result.model is not None:
        source = f" from {data.test_table}" if data.test_table else ""
        line = (
            f"Predicting {data.target} in {data.table}: {data.train_rows:,} training rows and "
            f"{data.test_rows:,} held out{source}"
        )
    line += f", grouped by {data.group}" if data.group else ""
    line += f", in the order of {data.time}" if data.time else ""
    return f"{line}. Prepared by {result.author}." if result.author else f"{line}."


def opening(result: Result) -> list[str]:
    """Return any decision, and then the headline, unless that would repeat it."""
    if (decided := decision(result)) is None:
        return [headline(result)]
    return [decided] if result.is_in_doubt else [decided, headline(result)]


def headline(result: Result) -> str:
    """Return how good the first model is, unless a serious finding says that no one can tell."""
    first, model = result.entries[0], result.model
    if result.is_in_doubt:
        return "This test cannot be trusted until its serious findings are settled."
    subject = f"The model in {first.prediction}" if model is None else f"Your model, {model.name},"
    if model is not None and model.kind != "user":
        subject = f"No model was given, so ermlab chose {model.name}. It"
    found = first.certificate
    sure = f" Each end holds with probability {text.confidence(found.delta)}." * found.proved
    return (
        f"{subject} was tested on {text.count(found.n, found.unit)}. Its {found.quantity} is "
        f"{value(found)}.{sure}"
    )


def value(found: Certificate) -> str:
    """Return a measured value with its interval, as in "0.41 (0.35 to 0.48)"."""
    hedge = "" if found.proved else "approximately "
    return f"{text.number(found.empirical)} ({hedge}{' to '.join(ends(found))})"


def ends(found: Certificate) -> tuple[str, str]:
    """Return the lower and the upper bound, rounded outward."""
    lower = found.min_value if found.lower is None else found.lower
    return text.lower_bound(lower), text.upper_bound(found.upper)


def decision(result: Result) -> str | None:
    """Return whether the run has passed and, if not, the first reason."""
    if result.passed is None:
        return None
    if result.is_in_doubt:
        return "Not passed: this test cannot be trusted until its serious findings are settled."
    if not result.passed:
        entry, worst = min(result.decisions, key=lambda d: _WORST_FIRST.index(d[1].outcome))
        return f"Not passed. {requirement_line(result, entry, worst)}"
    past = " for these past rows" if result.data.time else ""
    if all(entry.certificate.proved for entry, _ in result.decisions):
        sure = text.confidence(result.delta)
        return f"Passed: every requirement is certified{past}, with probability {sure}."
    guessed = (str(d.requirement) for e, d in result.decisions if not e.certificate.proved)
    names = text.joined(list(dict.fromkeys(guessed)))
    return f"Passed: every requirement is met{past}, but {names} only by an approximate interval."


def requirement_line(result: Result, entry: Entry, decided: Decision) -> str:
    """Return what the rows say of a requirement, with the numbers that decide it."""
    found = entry.certificate
    where = "" if entry.segment is None else f" where {result.data.by} is {entry.segment}"
    line = (
        f"{decided.requirement} for {entry.prediction}{where}: {outcome(found, decided)}. The "
        f"{found.quantity} is {value(found)}."
    )
    if decided.reason == "raw" and found.raw is not None:
        why = ", and its bound misses the limit" * (decided.outcome == "undecided")
        return f"{line} With no cap or clipping it is {text.number(found.raw)}{why}."
    if decided.reason == "alarm":
        wanted = entry.prediction, entry.segment, entry.metric, str(decided.requirement)
        alarm = next(
            a for a in result.alarms if (a.prediction, a.segment, a.metric, a.requirement) == wanted
        )
        return f"{line} But a stretch of rows up to {alarm.time} ({alarm.place}) missed the limit."
    if decided.n_needed is None:
        return line
    would = "pass" if decided.requirement.is_met_by(found.empirical) else "show that it fails"
    more = text.count(decided.n_needed, found.unit)
    return f"{line} About {more} in place of {found.n:,} would {would}, if they measured the same."


def outcome(found: Certificate, decided: Decision) -> str:
    """Return a decision in a few words. Only what is proved is called certified."""
    if decided.outcome == "passed":
        return "certified" if found.proved else "met approximately"
    if decided.outcome == "undecided":
        return "met only with clipping" if decided.reason == "raw" else "too few rows to tell"
    by_bound = "shown to fail" if found.proved else "fails approximately"
    return {"bound": by_bound, "raw": "fails as measured", "alarm": "alarm"}[decided.reason]


def verdict(entry: Entry) -> str:
    """Return the last cell of an entry's row: its worst decision, or else how the model ranks."""
    found = entry.certificate
    if entry.decisions:
        return outcome(found, min(entry.decisions, key=lambda d: _WORST_FIRST.index(d.outcome)))
    return "no bound" if not found.n else "vacuous" if found.vacuous else found.outcome or ""


def on_other_models(result: Result) -> Iterator[str]:
    """Yield how the first model ranks beside the incumbent, and beside the reference models."""
    differences = {
        key.replace("_diff", ""): found
        for key, found in result.metrics.items()
        if found.is_difference
    }
    if differences:
        parts = _by_outcome(differences, "better in", "worse in", "undecided in")
        yield f"Beside the incumbent, {result.against}, it is {parts}."
    if result.comparisons:
        rivals = {_RIVALS[kind]: found.certificate for kind, found in result.comparisons.items()}
        parts = _by_outcome(rivals, "better than", "worse than", "undecided against")
        yield f"In {next(iter(result.comparisons.values())).metric}, it is {parts}."


def _by_outcome(certificates: dict[str, Certificate], *leads: str) -> str:
    parts = []
    for wanted, lead in zip(("better", "worse", "undecided"), leads, strict=True):
        if names := [name for name, found in certificates.items() if found.outcome == wanted]:
            parts.append(f"{lead} {text.joined(names)}")
    are_proved = all(found.proved for found in certificates.values())
    return "; ".join(parts) + ("" if are_proved else ", by approximate tests")
