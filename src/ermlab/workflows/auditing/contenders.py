"""The user's model and the incumbent, from the options that name them to their predictions."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, Self

from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.core.task import Task
from ermlab.tables.options import column_name
from ermlab.workflows.auditing import sources
from ermlab.workflows.auditing.models import Model, is_model_file
from ermlab.workflows.auditing.predictions import DecisionRule, Predictions
from ermlab.workflows.auditing.references import References
from ermlab.workflows.auditing.subject import Subject


@dataclass(frozen=True)
class Incumbent:
    """What the model in use predicts for the held-out rows, and what that rests on."""

    on_held_out: Predictions
    assumptions: list[str]
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Contenders:
    """Any `model`, and any incumbent as an `other` model or as a `column` of its predictions."""

    model: Model | None
    other: Model | None
    column: str | None
    inputs: str | None

    @classmethod
    def open(cls, model: Any, against: Any, inputs: str | None, *, has_test_table: bool) -> Self:
        """Accept the options of these names. Text for `against` is a column, or a model's file."""
        is_column = isinstance(against, numbers.Integral) or (
            isinstance(against, str) and not is_model_file(against)
        )
        ours, theirs = (
            None if given is None else Model.open(given, has_test_table=has_test_table)
            for given in (model, None if is_column else against)
        )
        if inputs is not None and ours is None and theirs is None:
            raise InputError(
                f"{option('inputs')} is the form in which your model gets the table, and there is "
                f"none. Pass {option('model')}, or leave it out."
            )
        return cls(ours, theirs, column_name(against) if is_column else None, inputs)

    @property
    def task(self) -> Task | None:
        """The task that the user's model is made for, if it says."""
        return None if self.model is None else self.model.task

    def subject(self, references: References, columns: list[str], rule: DecisionRule) -> Subject:
        """Return the model to audit: the user's, or else the best reference model."""
        split = references.split
        if self.model is None:
            subject = Subject.best_reference(references)
        else:
            subject = self._fitted(self.model, "model", references, columns, rule)
        return subject.backtested(split).cross_validated(split).decided(rule)

    def incumbent(
        self, references: References, columns: list[str], rule: DecisionRule
    ) -> Incumbent | None:
        split = references.split
        if self.column is not None:
            predicted = rule.read_column(split.test.extras[sources.AGAINST])
            line = (
                f"The incumbent's predictions in {predicted.name!r} were made without those rows."
            )
            return Incumbent(predicted, [line])
        if self.other is None:
            return None
        other = self._fitted(self.other, "incumbent", references, columns, rule)
        other = other.backtested(split).decided(rule)
        is_namesake = self.model is not None and self.model.name == other.name
        name = f"the other {other.name.removeprefix('a ')}" if is_namesake else other.name
        return Incumbent(replace(other.on_held_out, name=name), other.assumptions, other.findings)

    def _fitted(
        self,
        given: Model,
        role: str,
        references: References,
        columns: list[str],
        rule: DecisionRule,
    ) -> Subject:
        split = references.split
        model = given.prepared(split.train.data, columns, self.inputs, rule.positive)
        return Subject.of_model(model, split, references.seed, role)
