"""What a report calls things: the run, a metric, a requirement, and each one's outcome."""

import math
from collections.abc import Sequence
from pathlib import PurePath

from ermlab.certificates import Certificate
from ermlab.core import text
from ermlab.evaluation.outcomes import Decision, Entry, SegmentValue
from ermlab.evaluation.requirements import Requirement
from ermlab.reports.digits import Digits, in_full
from ermlab.reports.results import Result

_WORST_FIRST = "failed", "undecided", "passed"


def title(result: Result) -> str:
    if result.title:
        return result.title
    if result.standings is not None:
        return f"Ranking of {len(result.standings.models)} models by {label(result.entries[0])}"
    if result.model is not None:
        return f"Does {result.model.name if result.model.kind == 'user' else 'a model'} generalize?"
    return f"Sign-off of {_signed_off(result)}"


def subtitle(result: Result) -> str:
    """Return which model and rows the result is about, and who made it when."""
    data, model = result.data, result.model
    table = PurePath(data.table).name
    rows = f"{text.count(data.rows, 'row')} of {table}"
    line = f"Tested on {rows}" if not result.title else f"{_signed_off(result)}, tested on {rows}"
    if result.standings is not None:
        line = f"Tested on {text.count(data.rows, 'item')} of {table}"
    if model is not None:
        subject = f"{model.name} predicts" if result.title else "It predicts"
        if model.kind != "user":
            chosen = "a model in each fold" if data.folds else f"its {result.entries[0].prediction}"
            subject = f"No model was given, so ermlab chose {chosen} to predict"
        source = f" of {PurePath(data.test_table).name}" if data.test_table else ""
        rows = f"{data.train_rows:,} training rows, {data.test_rows:,} test rows{source}"
        if data.folds:
            rows = f"{data.folds}-fold cross-validation on all {data.rows:,} rows"
        line = f"{subject} {data.target} in {table}: {rows}"
    line += f", where {text.joined(data.where)}" if data.where else ""
    line += f", with people's scores in {data.human}" if data.human else ""
    line += f", grouped by {data.group}" if data.group else ""
    line += f", weighted by {data.weight}" if data.weight else ""
    line += f", at a prevalence of {100 * data.prevalence:.6g}%" if data.prevalence else ""
    line += f", in the order of {data.time}" if data.time else ""
    return f"{line}."


def units(result: Result) -> str:
    """Return what a ranking counts as independent."""
    return "group" if result.entries[0].certificate.unit == "group" else "item"


def capitalized(words: str) -> str:
    return words[:1].upper() + words[1:]


def label(entry: Entry) -> str:
    """Return the metric as people write it. It says so if a clipping changes the value."""
    is_clipped = entry.certificate.raw is not None and "clipped" in entry.certificate.qualifier
    return entry.label + " after clipping" * is_clipped


def subject(result: Result, entry: Entry, *, as_difference: bool = False) -> str:
    """Return what an entry measures: the metric, of which candidate, and in which segment."""
    difference = " difference" * (as_difference and entry.certificate.is_difference)
    has_candidates = any(other.prediction != entry.prediction for other in result.entries)
    whose = f" of {entry.prediction}" if has_candidates else ""
    where = "" if entry.segment is None else f" for {entry.by} = {entry.segment}"
    where += f" by {entry.by}" if entry.gap else ""
    return capitalized(f"{label(entry)}{difference}{whose}{where}")


def pair(segments: Sequence[SegmentValue]) -> str:
    """Return two segments with their values, as in "0.61 for north against 0.39 for south"."""
    high, low = (segment.value for segment in segments)
    written = [text.number(high), text.number(low)]
    if 0.1 <= abs(high) < 10 and abs(high - low) >= 0.02 and not 0 < abs(low) < 0.01:
        written = [f"{high:.2f}", f"{low:.2f}"]
    return " against ".join(f"{w} for {s.segment}" for w, s in zip(written, segments, strict=True))


def columns(result: Result) -> str:
    """Return the columns that name segments."""
    return text.joined(list(dict.fromkeys(entry.by for entry in result.entries if entry.by)))


def digits(entry: Entry) -> Digits:
    return Digits.of(entry.certificate, [d.requirement.limit for d in entry.decisions])


def required(requirement: Requirement) -> str:
    """Return a limit in words, as in "at most 30"."""
    words = ("at least ", "more than ") if requirement.is_floor else ("at most ", "less than ")
    is_plain = requirement.is_floor and not (requirement.is_strict or requirement.is_difference)
    return ("" if is_plain else words[requirement.is_strict]) + in_full(requirement.limit)


def outcome(found: Certificate, decided: Decision) -> str:
    """Return a decision in a few words. Only what is proved is called certified."""
    if decided.outcome == "passed":
        return "certified" if found.proved else "met approximately"
    if decided.outcome == "undecided":
        return (
            "met only with clipping"
            if decided.reason == "raw"
            else f"too few {found.unit}s to tell"
        )
    by_bound = "shown to fail" if found.proved else "fails approximately"
    return {"bound": by_bound, "raw": "fails as measured", "alarm": "alarm"}[decided.reason]


def severity(decided: Decision) -> int:
    """Return 0 for the worst outcome, and more for better ones."""
    return _WORST_FIRST.index(decided.outcome)


def weakest(result: Result) -> list[tuple[Entry, Decision]]:
    """Return, worst first, the one model, class and segment that decides each requirement."""

    def slack(pair: tuple[Entry, Decision], *, in_margins: bool) -> tuple[int, float]:
        found, decided = pair[0].certificate, pair[1]
        bound = decided.requirement.bound_of(found)
        decisive = bound if decided.outcome == "passed" else found.empirical
        room = (decisive - decided.requirement.limit) * (1 if decided.requirement.is_floor else -1)
        room /= (abs(bound - found.empirical) or 1) if in_margins else 1
        return severity(decided), math.inf if math.isnan(room) else room

    deciding: dict[Requirement, tuple[Entry, Decision]] = {}
    for pair in sorted(result.decisions, key=lambda pair: slack(pair, in_margins=False)):
        deciding.setdefault(pair[1].requirement, pair)
    return sorted(deciding.values(), key=lambda pair: slack(pair, in_margins=True))


def _signed_off(result: Result) -> str:
    names = text.joined(list(dict.fromkeys(entry.prediction for entry in result.entries)))
    meaning = "scores" if result.data.target is None else f"predictions of {result.data.target}"
    return f"{names}, as {meaning}"
