"""Every check, with what it looks for and what it needs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ermlab.checks import copies, design, entities, leaks, order, seen, shift
from ermlab.checks.inputs import CheckInput
from ermlab.core.findings import Finding, Kind


class Check(NamedTuple):
    kind: Kind
    looks_for: str
    find: Callable[[CheckInput], Iterator[Finding]]
    applies: Callable[[CheckInput], object] = lambda data: True


CHECKS = (
    Check("pooled", "cases scored in several ways", design.pooled, lambda data: data.predictions),
    Check("out_of_fold", "folds", design.out_of_fold, lambda data: data.predictions),
    Check("unused_weights", "sample weights", design.unused_weights, lambda data: data.unweighted),
    Check(
        "biased_labels",
        "labels on chosen rows",
        design.biased_labels,
        lambda data: data.is_labelled is not None,
    ),
    Check("copies", "copied rows", copies.check),
    Check("shared_entity", "several rows of one customer or the like", entities.check),
    Check("target_leak", "columns that leak the target", leaks.check, lambda data: data.inputs),
    Check("order", "related neighbouring rows", order.check, lambda data: data.times is None),
    Check("shift", "a shift between the tables", shift.check, lambda data: data.has_test_table),
    Check("seen_test", "a model that has seen the test rows", seen.check, lambda data: data.refits),
)


def applicable(data: CheckInput) -> list[Kind]:
    """Return the kinds of flaw that can be looked for in these rows."""
    return [check.kind for check in CHECKS if check.applies(data)]


def run_checks(data: CheckInput) -> list[Finding]:
    """Return the signs that a measured error says little about new cases, serious ones first."""
    findings: list[Finding] = []
    for check in CHECKS:
        for finding in list(check.find(data)) if check.applies(data) else ():
            findings.append(finding)
            if finding.is_serious and finding.evidence.get("entities", 0) >= entities.FEW_WORDS:
                # A patient's number predicts the diagnosis, but is no leak.
                data = replace(data, named={*data.named, *finding.columns})
    return sorted(findings, key=lambda one: (not one.is_serious, one.kind != "target_leak"))
