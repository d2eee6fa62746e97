"""The top of a report: what happened, the numbers that decide it, and what to do next."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ermlab.certificates import Certificate
from ermlab.core import text
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.evaluation.outcomes import Decision, Entry
from ermlab.reports import fairness, ranking, wording
from ermlab.reports.blocks import Tone, Verdict
from ermlab.reports.digits import Digits
from ermlab.reports.results import Result

_FLAWS = {
    "target_leak": "The answer seems to leak into {columns}",
    "copies": "Some test rows seem to be copies of other rows",
    "shared_entity": "Rows that share {columns} seem to be related",
    "order": "Neighbouring rows seem to be related",
    "shift": "The test rows differ from the training rows",
    "seen_test": "The model seems to have seen the test rows",
    "pooled": "The rows pool several ways of scoring, in {columns}",
    "out_of_fold": "The predictions seem to come from cross-validation",
    "labels_as_scores": "The scores in {columns} seem to be labels",
    "reversed_scores": "The scores in {columns} seem to run the wrong way",
    "similar_segments": "A segment of {columns} seems to be spelled in two ways",
    "missing_truth": "Too many true values are missing",
    "missing_items": "Some items are missing",
    "unmatched_keys": "The rows of the two tables do not pair up",
    "biased_labels": "The rows that people scored seem not to be a random part",
    "empty_segment": "A segment of {columns} has no test rows",
    "one_sided": "A limit on one side hides a larger error on the other",
    "fill_value": "Some numbers seem to stand for missing values",
    "unused_weights": "The table seems to hold sample weights, in {columns}",
    "unknown_class": "The model predicts a class that no test row has",
}
_RANKS = {"better": "better than", "worse": "worse than", "undecided": "not clearly different from"}


def verdict(result: Result) -> Verdict:
    """Return the outcome with its first reason, and any segments that it says nothing of."""
    found = _verdict(result)
    return replace(found, reason=found.reason + fairness.on_exempt(result))


def _verdict(result: Result) -> Verdict:
    """The first reason is a requirement that is not met, or else a flaw."""
    deciding = wording.weakest(result)
    unmet = [pair for pair in deciding if pair[1].outcome != "passed"]
    if result.is_in_doubt:
        flaws = [finding for finding in result.findings if finding.is_serious]
        reasons = [on_requirement(result, *pair) for pair in unmet[:1]]
        reasons.append(f"{_in_short(flaws[0])}, so this test cannot be trusted.")
        which = "the finding below" if len(flaws) == 1 else f"the {len(flaws)} serious findings"
        has_failed = any(decided.outcome == "failed" for _, decided in unmet)
        advice = f"Settle {which}{', improve the model' * has_failed}, and test again."
        return Verdict(
            "failed", "Not passed" if deciding else "In doubt", " ".join(reasons), advice
        )
    if result.standings is not None:
        return ranking.verdict(result, result.standings)
    if unmet:
        reason = on_requirement(result, *unmet[0])
        reason += _how_many_miss(result, *unmet[0])
        if unmet[1:]:
            reason += f" In all, {len(unmet)} of {len(deciding)} requirements are not met."
        tone: Tone = "failed" if unmet[0][1].outcome == "failed" else "open"
        return Verdict(tone, "Not passed", reason, advice_on(result, *unmet[0]))
    if deciding:
        return _passed(result, deciding)
    first = result.entries[0]
    reason = f"{wording.subject(result, first)} is {wording.digits(first).interval()}."
    reason = " ".join([reason, *_on_incumbent(result, first)])
    advice = f"Set a limit with {option('require')} to get a pass or a fail."
    return Verdict("", "Measured, with no requirement", reason, advice)


def on_requirement(result: Result, entry: Entry, decided: Decision) -> str:
    """Return what the rows say of a requirement, with the numbers that decide it."""
    found, written = entry.certificate, wording.digits(entry)
    subject, limit = wording.subject(result, entry), wording.required(decided.requirement)
    if math.isnan(found.empirical):
        return f"{subject} cannot be measured on these rows, and {limit} is required."
    measured = f"{subject} is {written.interval()}"
    if found.is_difference:
        ours, theirs = (written.number(value) for _, value in found.terms)
        measured = (
            f"{subject} is {ours}, against {theirs} for {result.against}. The difference is "
            f"{written.interval()}"
        )
    if _is_a_lapse(entry, decided):
        pick = min if decided.requirement.is_floor else max
        n_before = next((k + 1 for k, period in enumerate(entry.periods) if period.has_alarm), None)
        worst = pick(entry.periods[:n_before], key=lambda period: period.value, default=None)
        name, fall = (
            wording.subject(result, entry, as_difference=True),
            "missed its limit for a time",
        )
        if worst is not None and not decided.requirement.is_met_by(worst.value):
            fall = f"was {written.number(worst.value)} in {worst.name}"
        overall = f"Over all rows it is {written.interval()}."
        return f"{name} {fall}, and {limit} is required. That raised an alarm. {overall}"
    line = f"{measured}, and {limit} is required.{fairness.on_extremes(entry, decided)}"
    if decided.reason == "raw" and found.raw is not None:
        line += f" With no cap or clipping it is {text.number(found.raw)}."
    elif decided.reason == "alarm":
        line += " That raised an alarm."
    elif decided.outcome == "undecided" and decided.requirement.is_met_by(found.empirical):
        line += " The interval reaches beyond the limit."
    return line


def advice_on(result: Result, entry: Entry, decided: Decision) -> str:
    """Return what to do about a requirement that is not met."""
    found, wanted = entry.certificate, decided.requirement
    if _is_a_lapse(entry, decided):
        key = entry.prediction, entry.by, entry.segment, entry.metric, str(wanted)
        alarm = next(
            a
            for a in result.alarms
            if (a.prediction, a.by, a.segment, a.metric, a.requirement) == key
        )
        return f"Find out what changed before the alarm, at {alarm.time} ({alarm.place})."
    if decided.reason == "raw":
        return "Look at the largest errors: only a cap or clipping keeps them within the limit."
    if entry.gap is not None:
        return fairness.advice_on(entry, entry.gap, decided)
    where = "" if entry.segment is None else " for this segment"
    culprit = "judge" if entry.metric.startswith("judge_") else "model"
    improve = f"Improve the {culprit}{where}, and test it on fresh rows."
    if decided.outcome == "failed":
        return improve
    n, n_needed, unit = found.n, decided.n_needed, found.unit
    if result.data.human and n_needed is not None and entry.n_counted < n:
        n, unit = entry.n_counted, f"labelled {unit}"
        n_needed = math.ceil(n_needed * n / found.n)
    if not (wanted.is_met_by(found.empirical) or math.isnan(found.empirical)):
        if n_needed is None:
            return improve
        return f"{improve} About {n_needed:,} {unit}s would show that this one fails."
    more = f"Test on a larger, fresh set{where}"
    if n_needed is not None:
        needed = f"about {text.count(n_needed, unit)} in place of {n:,}"
        more += f": {needed} would pass, if they measured the same"
    data = result.data
    if result.model is None or data.folds or data.test_table or data.time or data.rows_not_sampled:
        return f"{more}."
    return f"{more}. Or test on every row, approximately, with {option('folds', 5)}."


def comparisons(result: Result) -> Iterator[str]:
    """Yield how the first model ranks beside any incumbent, a constant and the best rival."""
    yield from fairness.on_selection(result)
    if deciding := wording.weakest(result):
        yield from _on_incumbent(result, deciding[0][0])
    rivals = [c for kind, c in result.comparisons.items() if kind != "constant"]
    ranks = []
    if constant := result.comparisons.get("constant"):
        ranks.append(f"{_ranked(constant.certificate)} a constant")
    if rivals:
        sign = 1 if rivals[0].certificate.higher_is_better else -1
        best = min(rivals, key=lambda rival: sign * rival.certificate.empirical)
        both = Digits.of(best.certificate).both()
        ranks.append(f"{_ranked(best.certificate)} the best rival, {best.rival} ({both})")
    if ranks:
        yield f"In {(constant or rivals[0]).label} it is {', and '.join(ranks)}."


def on_scores(result: Result) -> Iterator[str]:
    """Yield whose scores the result is about, and how a judge's differ from people's."""
    if result.data.target is not None:
        return
    if result.data.human is None:
        yield "This is about the scores as given, with any bias of their judge."
        return
    overall = {e.metric: e for e in result.entries if e.segment is None}
    bias, agreement = (wording.digits(overall[f"judge_{n}"]) for n in ("bias", "agreement"))
    counted = text.count(overall["score"].n_counted, bias.found.unit)
    yield (
        f"On the {counted} that people scored, the judge's mean differs from theirs by "
        f"{bias.interval()}, and its agreement with them is {agreement.interval()}."
    )


def _passed(result: Result, deciding: list[tuple[Entry, Decision]]) -> Verdict:
    reason = on_requirement(result, *deciding[0])
    in_segments = {d.requirement for entry, d in result.decisions if entry.segment is not None}
    tested = " tested" * any(entry.is_exempt for entry in result.entries)
    if deciding[1:]:
        every = f"All {len(deciding)}" if deciding[2:] else "Both"
        reason += f" {every} requirements are met"
        reason += f" in every{tested} segment." if len(in_segments) == len(deciding) else "."
    elif in_segments:
        reason += f" Every{tested} segment meets it."
    if not all(entry.certificate.proved for entry, _ in result.decisions):
        reason += " The pass rests on approximate intervals."
    advice = "Confirm that the test rows are like the cases to come, and file this report."
    if result.data.time:
        advice = "File this report, and keep watching: it describes only past rows."
    behind = (e for e in result.entries if e.segment is None and e.certificate.is_difference)
    if any(entry.certificate.outcome == "worse" for entry in behind):
        advice = "It meets the limits, but is behind the incumbent. Weigh that before you switch."
    return Verdict("passed", "Passed", reason, advice)


def _is_a_lapse(entry: Entry, decided: Decision) -> bool:
    """Return whether an alarm is about some of the time, and not a limit that was never met."""
    never = not any(decided.requirement.is_met_by(period.value) for period in entry.periods)
    is_refuted = decided.requirement.is_refuted_by(entry.certificate)
    return decided.reason == "alarm" and not (never and is_refuted)


def _how_many_miss(result: Result, entry: Entry, decided: Decision) -> str:
    """Return how many segments or classes miss a requirement, if the worst is not alone."""
    alike = [
        other.outcome != "passed"
        for of, other in result.decisions
        if (other.requirement, of.prediction) == (decided.requirement, entry.prediction)
        and (of.by, of.segment is None) == (entry.by, entry.segment is None)
        and (of.segment is None or of.of_class == entry.of_class)
    ]
    kind = "classes" if entry.segment is None else "segments"
    return f" It is not met in {sum(alike)} of {len(alike)} {kind}." if sum(alike) > 1 else ""


def _on_incumbent(result: Result, main: Entry) -> Iterator[str]:
    """Yield the comparison on all rows in the `main` metric, and where else the model is worse."""
    own = (e for e in result.entries if (e.prediction, e.segment) == (main.prediction, None))
    if not (
        differences := [
            entry for entry in own if entry.certificate.is_difference and entry.certificate.outcome
        ]
    ):
        return
    first, *others = sorted(differences, key=lambda entry: entry.label != main.label)
    rank, both = _ranked(first.certificate), Digits.of(first.certificate).both()
    overall = "Overall, in" if result.data.by else "In"
    yield f"{overall} {first.label} it is {rank} the incumbent, {result.against} ({both})."
    if worse := [entry.label for entry in others if entry.certificate.outcome == "worse"]:
        more = [f"{len(worse) - 2} more"] if worse[3:] else worse[2:]
        yield f"It is worse than the incumbent in {text.joined(worse[:2] + more)}."


def _ranked(difference: Certificate) -> str:
    hedge = "" if difference.proved or difference.outcome == "undecided" else "probably "
    return hedge + _RANKS[difference.outcome or "undecided"]


def _in_short(flaw: Finding) -> str:
    columns = text.listed(flaw.columns, most=3) or "a column"
    return _FLAWS.get(flaw.kind, "The table may have been misread").format(columns=columns)
