"""The results that users get, and the record of the call that made one."""

import os
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import polars as pl

from ermlab.core.declaring import given
from ermlab.core.options import python_call
from ermlab.evaluation.standings import Standings
from ermlab.reports.report import Report
from ermlab.workflows.options import CommonOptions


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SignOff(Report):
    """The result of `sign_off`.

    It prints as text, and shows as a page in a notebook. It is false if a requirement is not met or
    a finding is serious, so ``assert result`` is a gate. `save` writes certificate.html, and
    beside it JSON, Markdown and JUnit XML.

    Attributes
    ----------
    passed : bool or None
        Whether every requirement is met, with no alarm and no serious finding. None if there is no
        requirement.
    metrics : dict
        Each metric's `Certificate` for the first column of predictions, on all rows. A metric of
        each class has keys like "recall[cat]", and a difference from the incumbent "rmse_diff".
    entries : list
        Every `certificate`, beside its `metric`, `prediction` column, `segment` and `decisions`.
        `by` is the column of a segment, or of the segments that a `gap` is between.
    added : list
        With `by`: a classifier's selection rates and gaps that were not asked for, as entries.
    findings : list of Finding
        What you should know about the test, the table, and how it was read.
    slices : record
        The weak slices that were `found`, with the fields of `slices` in the JSON.
    alarm : int or None
        With `time`: the position from 0, in time order, of the row that raised the first alarm.
    alarms : list
        Each alarm's `requirement`, `prediction` and `segment`, and its row's `position`, `time`
        and `place` in the table.
    data : record
        Which rows and columns were used, with the fields of `data` in the JSON.
    record : record
        The date, models, versions and period, with the fields of `record` in the JSON.
    assumptions : list of str
        What the bounds rest on.
    seed : int
        Pass it as `random_state` to get the same result again.
    """

    file_name: ClassVar[str] = "certificate"

    @property
    def is_in_order(self) -> bool:
        """Whether the bounds describe past rows in time order, and promise nothing of new ones."""
        return self.data.time is not None

    def requirements_as_dicts(self) -> list[dict[str, Any]]:
        """Return each decision as values that JSON can hold."""
        return list(self.to_dict()["requirements"])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ranking(Report):
    """The result of `rank`. It has all that a `SignOff` has, with the leader as its first model.

    It is false if a finding is serious. `save` writes ranking.html, and beside it JSON, Markdown
    and JUnit XML.

    Attributes
    ----------
    standings : record
        Which model is shown to beat which, and more, with the fields of `ranking` in the JSON.
    """

    file_name: ClassVar[str] = "ranking"

    standings: Standings

    @property
    def best(self) -> list[str]:
        """The models that may be the best. Each that truly is one stays with probability 1 − δ."""
        return [model.name for model in self.standings.models if model.may_be_best]

    @property
    def ranks(self) -> dict[str, tuple[int, int]]:
        """Each model's best and worst possible rank, from 1. All hold with probability 1 − δ."""
        return {model.name: (model.best_rank, model.worst_rank) for model in self.standings.models}

    def to_frame(self) -> pl.DataFrame:
        """Return a row for each model, as a sign-off does, with its ranks and `may_be_best`."""
        names = "best_rank", "worst_rank", "may_be_best"
        ranks = {name: [getattr(m, name) for m in self.standings.models] for name in names}
        return super().to_frame().hstack(pl.DataFrame(ranks))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Audit(Report):
    """The result of `audit`. It has all that a `SignOff` has, for the audited model.

    `save` writes report.html, and beside it JSON, Markdown and JUnit XML. With `include_rows` it
    adds the twins' networks, which contain the training table.

    Attributes
    ----------
    comparisons : dict
        For each reference model: the `certificate` of the model's `metric` minus the `rival`'s,
        and the `outcome`.
    training, cross_validated : dict, and dict or None
        Each metric as measured on the training rows, and on a small table from their folds. With
        `folds`: on the first fold's training rows, and the values of `metrics`.
    input_shifts : list
        With a test table: each input `column`, its `psi`, and the most that `chance` would give.
    models : dict
        The twins' table, by the keys in the JSON and with your model under "user": `train_loss`,
        `test_loss`, the bounds `lower` and `upper`, and the `certificate`.
    """

    file_name: ClassVar[str] = "report"


def recorded_call(function: str, options: CommonOptions, seed: int | None) -> str:
    """Return the Python call that repeats a run."""
    arguments = given(replace(options, random_state=seed)) | {"progress": None}
    for name in ("data", "join", "test"):  # A table that is no file stands as a variable.
        if not isinstance(arguments.get(name), str | os.PathLike | list | None):
            arguments[name] = object()
    return python_call(function, {"data": None} | arguments)
