"""`audit`: from a table to a split, a verdict on one model, the twins, and the result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ermlab.checks import acceptance
from ermlab.checks.of_audit import check_trial
from ermlab.core.errors import InputError
from ermlab.core.options import python_call
from ermlab.core.validation import Seed, check_delta, draw_seed
from ermlab.core.version import __version__
from ermlab.metrics.protocol import BoundOptions
from ermlab.metrics.registry import AnyLoss
from ermlab.reports.terminal import spinner
from ermlab.tables.dataset import Roles
from ermlab.tables.options import ReadOptions, as_texts, column_name
from ermlab.workflows.auditing import sources, summary
from ermlab.workflows.auditing import twins as twin_checks
from ermlab.workflows.auditing.assessment import Assessor
from ermlab.workflows.auditing.contenders import Contenders
from ermlab.workflows.auditing.predictions import DecisionRule
from ermlab.workflows.auditing.question import Question
from ermlab.workflows.auditing.references import References
from ermlab.workflows.auditing.result import Audit
from ermlab.workflows.auditing.split import HELD_OUT_SHARE
from ermlab.workflows.auditing.study import Seeds, run_study
from ermlab.workflows.auditing.training_only import RangedColumns
from ermlab.workflows.auditing.verdict import Verdict
from ermlab.workflows.signoff.request import names_only


def audit(
    data: Any,
    *,
    target: str | int,
    model: Any = None,
    test: Any = None,
    against: Any = None,
    metrics: AnyLoss | Sequence[AnyLoss] | None = None,
    require: str | Sequence[str] = (),
    accept: str | Sequence[str] = (),
    threshold: float | None = None,
    positive: Any = None,
    by: str | int | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    holdout: float = HELD_OUT_SHARE,
    twins: bool = True,
    inputs: str | None = None,
    task: str | None = None,
    y_range: tuple[float, float] | None = None,
    cap: float | None = None,
    tolerance: float | None = None,
    domain: tuple[float, float] | None = None,
    range: Mapping[str, tuple[float, float]] | None = None,
    features: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    delta: float = 0.05,
    random_state: Seed = None,
    progress: bool = False,
    sep: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    na: str | float | Sequence[str | float] | None = None,
    dates: str | None = None,
    text: str | Sequence[str] | None = None,
) -> Audit:
    """Certify how good your model is on a table, compare it with others, and check the test.

    This is the command ``ermlab audit``, with the same numbers for the same seed.

    Parameters
    ----------
    data : path, or pandas or polars DataFrame
        The table. A file may be delimited text such as CSV, a workbook, or Parquet.
    target : str
        The column to predict: its name or, in a file without a header, its position from 1.
    model : estimator, PyTorch module or path, optional
        Anything with `fit` and `predict`, of which a copy is fitted. With `test`, also a fitted
        one. A path is a file of ermlab's, or of joblib's, whose loading runs its code. By default,
        the best of ermlab's own models on the training rows.
    test : path or DataFrame, optional
        The held-out rows. By default, a random share of `data`.
    against : str, or a model, optional
        The incumbent: a column of its predictions, or anything that `model` takes.
    metrics : str or list of str, optional
        As for `certify_predictions`. By default, several that suit the task.
    require : str or list of str, optional
        Limits such as "recall>=0.8" or, on the difference from the incumbent, "rmse_diff<=0". All
        rows and every segment must meet them for `passed` to be true.
    accept : str or list of str, optional
        Findings of the checks that are false alarms, such as "shift" or "target_leak:price". They
        stay in the result, as notes.
    threshold : float, optional
        A score of this or more predicts the positive class, for your model and the incumbent.
    positive : label, optional
        The positive class. 0 and 1, −1 and 1, or booleans need none.
    by : str, optional
        Also certify each segment that this column names.
    group : str, optional
        The column of the patient, customer or the like. Each group is one independent unit, and is
        either trained on or held out. With `time`, it names the series of each row.
    time : str, optional
        A column of dates or numbers by which to backtest: the latest rows are held out, and the
        model is fitted again before each of five periods. The bounds then describe the past.
    holdout : float
        The share of `data` to hold out.
    twins : bool
        Whether to build the twins, which show why a training error proves nothing.
    inputs : "frame", "numbers" or "matrix", optional
        What the model gets: the table's own columns by name, or as an array, or encoded by ermlab.
        By default, a frame if it selects columns or was fitted on named ones.
    task : "regression" or "classification", optional
        By default, as the target looks, unless `model` is made for the other task.
    y_range : (low, high), optional
        A range that holds every label that can occur. Predictions are clipped to it.
    cap, tolerance : float, optional
        For a metric that is a loss, as for `sign_off`.
    domain : (low, high), optional
        A range of all features that are numbers. It adds bounds from the training rows alone.
    range : dict from column to (low, high), optional
        The same for single features.
    features, drop : str or list of str, optional
        The only columns to use, and columns to leave out.
    delta : float
        The probability that a table of bounds is wrong.
    random_state : int or NumPy generator, optional
        Repeats an earlier run, as ``--seed`` does. By default a fresh seed is drawn, and recorded.
    progress : bool
        Whether to show the current step on standard error, if that is a terminal.
    sep, decimal, skip_rows, header, encoding, sheet, na, dates, text : optional
        How a table is read where it leaves a doubt, as the flags of these names.

    Returns
    -------
    Audit
    """
    delta, seed = check_delta(delta), draw_seed(random_state)
    seeds, accepted = Seeds.of(seed), acceptance.read_accepted(accept)
    contenders = Contenders.open(model, against, inputs, has_test_table=test is not None)
    roles = Roles(
        column_name(target), task, as_texts(features), as_texts(drop), group, contenders.column
    )
    if features is not None and not roles.features:
        raise InputError("features must name at least one column. Leave it out to use all.")
    reading = ReadOptions.of(sep, decimal, skip_rows, header, encoding, sheet, na, dates, text)
    layout: dict[str, Any] = {"by": by, "time": time, "holdout": holdout}
    layout |= {"domain": domain, "range": range}
    tables = sources.Tables(data=data, test=test, roles=roles, reading=reading, **layout)
    asked: dict[str, Any] = {"metrics": metrics, "require": as_texts(require), "y_range": y_range}
    asked |= {"cap": cap, "tolerance": tolerance}

    with spinner("Reading the table", wanted=progress) as show:
        split, columns, ranges, hashes = tables.load(
            contenders.task, np.random.default_rng(seeds.split)
        )
        ranged = RangedColumns.read(split, ranges, y_range) if ranges else None
        split, label_range = split.with_label_range(y_range)
        split = split.in_network_precision()
        rule = DecisionRule(split.task, positive, threshold)
        question = Question(split=split, rule=rule, **asked)
        references = References(split, seeds.models, label_range)

        show("Fitting the model")
        subject = contenders.subject(references, columns, rule)
        incumbent = contenders.incumbent(references, columns, rule)
        show("Certifying the model, and fitting its rivals")
        how = BoundOptions(delta, "auto", seeds.bounds, in_order=split.is_backtest)
        request = question.request(subject.on_held_out)
        assessor = Assessor(question, request, subject.on_held_out, how)
        verdict = Verdict.reach(subject, incumbent, assessor, references)
        show("Checking the test")
        flaws = check_trial(subject.trial(split, rule, seeds.checks))
        study = run_study(
            references, subject, ranged, with_twins=twins, delta=delta, seeds=seeds, show=show
        )

    described = summary.summarize(
        study.scorer, hashes, ranges, y_range_declared=y_range is not None
    )
    findings = acceptance.accept(flaws, accepted)
    findings += [finding for card in verdict.cards for finding in card.findings]
    findings += summary.findings(described, split, has_twins=twins)
    findings += twin_checks.findings(study.networks, references)
    findings += [*subject.findings, *(incumbent.findings if incumbent else ())]
    verdict = verdict.qualified(
        summary.assumptions_of_verdict(described, subject, incumbent, rule, verdict.own.by),
        list(dict.fromkeys(findings)),
    )

    objects = {"data": data, "model": model, "test": test, "against": against}
    objects["metrics"] = None if names_only(metrics) else metrics
    options = vars(roles) | layout | asked | vars(reading)
    options |= {"against": None, "metrics": names_only(metrics), "threshold": threshold}
    options |= {"accept": accepted}
    options |= {"positive": positive, "inputs": inputs, "twins": None if twins else False}
    options |= {"holdout": None if holdout == HELD_OUT_SHARE else holdout}
    return Audit(
        version=__version__,
        seed=seed,
        delta=delta,
        delta_per_side=study.scorer.delta_per_side,
        loss=study.scorer.metric.name,
        max_loss=study.scorer.metric.limits(n_classes=2)[1],
        data=described,
        verdict=verdict,
        models=study.scores,
        training_only=study.training_only,
        twin_gaps=study.twin_gaps,
        networks=study.networks,
        assumptions=[*verdict.assumptions, *summary.assumptions_of_table(described)],
        network_files=study.network_files,
        view=study.view,
        command=python_call("audit", objects, options | {"delta": delta, "random_state": seed}),
    )
