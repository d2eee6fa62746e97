"""How a user goes on after a false alarm: the finding stays in the result, but as a note."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ermlab import checks
from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import argument, option

# The findings that may be as they should be. Any other serious one has a remedy of its own.
KINDS = (*checks.KINDS, "missing_truth", "empty_segment", "fill_value", "unknown_class")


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

    An entry that names no finding adds a note.
    """
    entries, result = read_accepted(accepted), []
    unused = dict.fromkeys(entries)
    for finding in dict.fromkeys(findings):
        naming = [entry for entry in entries if entry in (finding.kind, _entry_for(finding))]
        for entry in naming:
            unused.pop(entry, None)
        if finding.is_serious and naming:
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


def _entry_for(finding: Finding) -> str:
    """Return the narrowest entry that names a finding. One on several columns needs its kind."""
    return f"{finding.kind}:{finding.columns[0]}" if len(finding.columns) == 1 else finding.kind
