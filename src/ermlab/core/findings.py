"""What a user should know about their data, as records that programs can act on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Severity = Literal["note", "serious"]

Kind = Literal[
    # How a table was read.
    "file_format",
    "rows_left_out",
    "doubtful_rows",
    "joined_lines",
    "columns_left_out",
    "same_name",
    "number_format",
    "missing_values",
    "missing_code",
    "identifier",
    "pooled_categories",
    "time_order",
    # What the labels and predictions are.
    "missing_truth",
    "late_truth",
    "missing_items",
    "unmatched_keys",
    "biased_labels",
    "ambiguous_missing",
    "similar_labels",
    "similar_groups",
    "similar_segments",
    "positive_class",
    "absent_class",
    "unknown_class",
    "labels_as_scores",
    "reversed_scores",
    "winning_class_score",
    "empty_segment",
    "one_sided",
    "fill_value",
    "unused_weights",
    "dominant_row",
    # What a result covers.
    "clipped",
    "capped",
    "sampled",
    "repeated_rows",
    "weak_twins",
    "weak_slice",
    "unused_option",
    # Flaws of the test itself.
    "target_leak",
    "copies",
    "shared_entity",
    "order",
    "shift",
    "seen_test",
    "pooled",
    "out_of_fold",
]

# Common slips, which make a model look worse than it is. A report names them beside its verdict.
SLIPS = "labels_as_scores", "reversed_scores", "similar_segments"


@dataclass(frozen=True)
class Finding:
    """Something that a user should know about their data, or about how it was read.

    Attributes
    ----------
    kind : str
        What it is about, such as "missing_truth". Programs should test this, and not `message`.
    message : str
        The finding in words, with a remedy if there is one.
    columns : tuple of str
        The columns that it concerns, if any.
    severity : "note" or "serious"
        A serious finding means that the result may be about something else than it seems. A
        requirement does not pass while there is one.
    evidence : dict
        The figures behind it, as plain JSON values. Flaws of the test and weak slices have some.
    accepted : bool
        Whether it would be serious, had the user not named it in `accept`.
    """

    kind: Kind
    message: str
    columns: tuple[str, ...] = ()
    severity: Severity = "note"
    evidence: Mapping[str, Any] = field(default_factory=dict, hash=False)
    accepted: bool = False

    @property
    def is_serious(self) -> bool:
        """Whether `severity` is "serious"."""
        return self.severity == "serious"

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as values that JSON can hold."""
        return vars(self) | {"columns": list(self.columns), "evidence": dict(self.evidence)}

    def __str__(self) -> str:
        return f"Serious: {self.message}" if self.is_serious else self.message


def flaw(
    kind: Kind, message: str, columns: Iterable[str], is_serious: object, **evidence: Any
) -> Finding:
    """Return a check's finding, which is a note unless it `is_serious`."""
    return Finding(kind, message, tuple(columns), "serious" if is_serious else "note", evidence)


def messages(findings: Iterable[Finding]) -> list[str]:
    return [finding.message for finding in findings]
