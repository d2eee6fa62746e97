"""The checks that an audit runs."""

from ermlab.checks import copies, names, order, shared_entity, shift, target_leak
from ermlab.checks.trial import Trial
from ermlab.core.findings import Finding


def check_trial(trial: Trial) -> list[Finding]:
    """Return the signs that the held-out error says little about new cases, serious ones first."""
    checks = target_leak, copies, shared_entity, order, shift
    findings = [finding for module in checks for finding in module.check(trial)]
    findings = [finding for finding in findings if not _is_explained(finding, findings, trial)]
    return sorted(findings, key=lambda finding: not finding.is_serious)


def _is_explained(finding: Finding, findings: list[Finding], trial: Trial) -> bool:
    """Return whether another serious finding on the same column gives the better remedy.

    A patient's name predicts the diagnosis, and rows with the same leaked price look like a group.
    """
    rivals = {
        other.kind for other in findings if other.is_serious and other.columns == finding.columns
    }
    if finding.kind == "target_leak":
        return "shared_entity" in rivals and names.suggests_entity(finding.columns[0])
    if finding.kind == "shared_entity" and "target_leak" in rivals:
        name = finding.columns[0]
        return trial.columns[name].kind != "text" and not names.suggests_entity(name)
    return False
