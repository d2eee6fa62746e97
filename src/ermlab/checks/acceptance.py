"""How a user goes on after a false alarm: the finding stays in the result, but as a note."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ermlab.checks.registry import CHECKS
from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.findings import SLIPS, Finding
from ermlab.core.options import argument, option

# The findings that may be as they should be. Any other serious one has a remedy of its own.
KINDS = (
    *(check.kind for check in CHECKS),
    *("missing_truth", "empty_segment", "fill_value", "unknown_class"),
    *("missing_items", "unmatched_keys"),
    *SLIPS,
)


def read_accepted(given: str | Sequence[str] | None) -> list[str]:
    """Return the entries of `accept`, each "KIND" or "KIND:COLUMN". Call it before slow work."""
    entries = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    for entry in entries:
        if not isinstance(entry, str) or entry.partition(":")[0] not in KINDS:
            raise InputError(
                f"{argument('accept')} takes a kind of finding, alone or with a column as in "
                f"'target_leak:price'; got {text.quoted(entry)}. The kinds are "
                f"{text.listed(KINDS)}."
            )
    return list(dict.fromkeys(map(str, entries)))


def accept(findings: Iterable[Finding], accepted: str | Sequence[str] | None) -> list[Finding]:
    """Turn each serious finding that an entry names into a note, and say how to accept the others.

    A finding on several columns needs its kind, or an entry for each. An entry that names no
    finding adds a note.
    """
    entries, result = read_accepted(accepted), []
    unused = dict.fromkeys(entries)
    for finding in dict.fromkeys(findings):
        by_column = [f"{finding.kind}:{name}" for name in finding.columns]
        naming = [entry for entry in entries if entry in (finding.kind, *by_column)]
        for entry in naming:
            unused.pop(entry, None)
        if finding.is_serious and (finding.kind in naming or 0 < len(naming) == len(by_column)):
            lead = f"Accepted with {option('accept', naming[0])}, and otherwise serious:"
            message = f"{lead} {finding.message}"
            finding = replace(finding, message=message, severity="note", accepted=True)
        elif finding.is_serious and finding.kind in KINDS:
            hint = f"If this is as it should be, pass {option('accept', _entry_for(finding))}."
            finding = replace(finding, message=f"{finding.message} {hint}")
        result.append(finding)
    return result + [
        Finding("unused_option", f"{option('accept', entry)} names no finding of this run.")
        for entry in unused
    ]


def refuse_serious(findings: Iterable[Finding]) -> None:
    """Raise the first serious finding, in a function that has no requirement for it to fail."""
    for finding in findings:
        if finding.is_serious:
            raise InputError(finding.message)


def _entry_for(finding: Finding) -> str:
    """Return the narrowest entry that names a whole finding."""
    return f"{finding.kind}:{finding.columns[0]}" if len(finding.columns) == 1 else finding.kind
