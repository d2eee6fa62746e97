"""The steps of a diagnosis, in order."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable

from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.files import PathLike
from ermlab.core.findings import messages
from ermlab.core.labels import Labels, as_labels
from ermlab.core.models import UserModel
from ermlab.core.task import Task
from ermlab.core.validation import Seed, as_numbers, check_whole, draw_seed
from ermlab.lab.diagnosis.evidence import TrialPlan, summarize
from ermlab.lab.diagnosis.notes import notes_on
from ermlab.lab.diagnosis.result import Diagnosis
from ermlab.lab.diagnosis.subsets import (
    FOLDS,
    draw_folds,
    draw_training_rows,
    training_sizes,
)
from ermlab.lab.diagnosis.trial import Noise, NoiseTrial, run_trial
from ermlab.parallel import Runner
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Roles, read_dataset
from ermlab.tables.table import Table

MIN_ROWS = 100
_REPEATS = 2, 4, 6, 8  # In a round, for each size from the largest.
_MAX_ROUNDS = 4
_VARIANCES = 4.0, 1.0  # Of the noise, over that of the labels.
_FLIPS = 0.5, 0.3  # Of the flip probability at which labels would be random.


def diagnose(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    max_rows: int = 8000,
    random_state: Seed = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
    progress: bool = False,
) -> Diagnosis:
    """Tell how an estimator overfits, from what label noise does to its held-out risk.

    Copies of it are fitted on stratified subsets of four sizes, with and without added noise: 60
    fits, and up to 240 while the verdict is open. The rise in risk per unit of noise falls to 0
    with more rows if the fit is benign, levels off if it is tempered, and is large if it is
    catastrophic (Mallinar et al., Benign, Tempered, or Catastrophic). A model that does no better
    than a constant is never called benign. The verdict is empirical, and needs independent rows.

    Parameters
    ----------
    estimator : anything with `fit` and `predict`
        It is copied, and not changed.
    X, y : arrays or data frames
        At least 100 rows, and their labels.
    task : "regression" or "classification", optional
        By default the estimator's kind or, if it has none, as for an audit: classification for
        text, two values, or up to 20 consecutive whole numbers from −1, 0 or 1.
    max_rows : int
        The largest training subset.
    random_state, n_jobs, scheduler, cache, progress
        As for `learning_curve`.

    Returns
    -------
    Diagnosis
    """
    model, seed = UserModel.to_fit(estimator), draw_seed(random_state)
    decided = Task.declared(task) or Task.infer(as_labels(y, "y"), model.task)
    _refuse_frozen(model)
    # A regressor that is told to classify may work, since a full tree repeats its labels.
    if task is None or decided.is_regression:
        _check_kind(model, decided)
    labels = None if decided.is_regression else Labels.of(y, "y")
    y = as_numbers(y, "y") if labels is None else labels.to_array()
    if np.shape(X)[:1] != y.shape:
        raise InputError(f"X and y must have as many rows; got shape {np.shape(X)} and {len(y)}.")
    X = indexable(np.asarray(X) if isinstance(X, list | tuple) else X, y)[0]
    classes, strata = None if labels is None else labels.classes, _strata(y, labels)
    scale = 1.0 if classes is not None else _deviation(y)

    sizes = training_sizes(len(y), check_whole(max_rows, "max_rows", MIN_ROWS))
    levels: tuple[float, ...]
    if classes is None:
        levels = _VARIANCES
    else:
        levels = tuple(share * (1 - 1 / len(classes)) for share in _FLIPS)
    constant_losses = Noise(1, scale, classes).constant_losses(y)
    rng = np.random.default_rng(seed)
    runner = Runner(n_jobs=n_jobs, scheduler=scheduler, cache=cache, progress=progress)
    subset_advice = (
        f"A diagnosis fits subsets of {sizes[0]:,} to {sizes[-1]:,} rows. If the model needs more, "
        "give it more rows, or change it to work on so few."
    )

    steps: list[TrialPlan] = []
    trials: list[NoiseTrial] = []
    for _ in range(_MAX_ROUNDS):
        folds, tasks = draw_folds(strata, rng), []
        tests = [(_safe_indexing(X, fold), y[fold]) for fold in folds]
        # The longest come first, so that no worker is left with them.
        for n, repeats in zip(sizes[::-1], _REPEATS, strict=True):
            for k in range(repeats):
                steps.append(step := TrialPlan(n, levels[k % 2], folds[k % FOLDS]))
                rows = draw_training_rows(strata, step.held_out, n, rng)
                train, noise = (_safe_indexing(X, rows), y[rows]), Noise(step.level, scale, classes)
                advice = "" if n == sizes[-1] else subset_advice
                tasks.append((estimator, *train, *tests[k % FOLDS], noise, draw_seed(rng), advice))
        trials += runner.map(run_trial, tasks, "Fitting")
        evidence, table = summarize(steps, trials, constant_losses, classes)
        regime, reason = evidence.verdict()
        if regime != "inconclusive":
            break
    fitted = np.mean([trial.share_fitted for trial in trials[:2]])
    risks = table.group_by("n", maintain_order=True).mean()["risk"]
    columns = {"n": sizes, "ratio": evidence.ratios, "ratio_se": evidence.errors, "risk": risks}
    if (shares := evidence.probabilities) is not None:
        columns |= {"probability_ratio": shares.ratios, "probability_ratio_se": shares.errors}
    return Diagnosis(
        model=model.name,
        task=decided.kind.value,
        regime=regime,
        reason=reason,
        interpolates=None if np.isnan(fitted) else bool(fitted >= 0.99),
        evidence=pl.DataFrame(columns),
        trials=table,
        slope=evidence.slope,
        slope_interval=evidence.interval,
        constant_risk=float(constant_losses.mean()),
        seed=seed,
        notes=list(notes_on(model, regime, evidence, trials, len(y))),
        beats_constant=evidence.beats_constant,
    )


def _refuse_frozen(model: UserModel) -> None:
    last = model.estimator
    while isinstance(last, Pipeline):
        last = last[-1]
    if isinstance(last, FrozenEstimator):
        raise InputError(
            "A diagnosis fits the model on noisy labels, which a FrozenEstimator ignores. Pass the "
            "estimator inside it."
        )


def _check_kind(model: UserModel, task: Task) -> None:
    if model.task is not None and model.task.kind is not task.kind:
        wanted = "regressor" if task.is_regression else "classifier"
        raise InputError(
            f"The task is {task}, but {model.name} is not made for that. Pass a {wanted}."
        )


def _deviation(y: Floats) -> float:
    """Return the labels' standard deviation, without squaring them as they are."""
    size = float(np.abs(y).max())
    if math.isinf(size * len(y)):
        raise InputError(
            f"The labels must have a sum that floats hold; they reach {size:g}. Rescale the labels."
        )
    return size * float((y / size).std())


def _strata(y: Array, labels: Labels | None) -> Ints:
    """Return each row's class, or for numbers the tenth of the distinct labels that it is in."""
    if len(y) < MIN_ROWS:
        raise InputError(f"A diagnosis needs at least {MIN_ROWS} rows; got {len(y)}. Add more.")
    values, codes = np.unique(y, return_inverse=True)
    if len(values) < 2:
        raise InputError(f"The labels must vary; all are {values.tolist()[0]!r}.")
    return codes * 10 // len(values) if labels is None else labels.codes


def diagnose_table(estimator: Any, table: Table, roles: Roles, **options: Any) -> Diagnosis:
    """Encode a table as an audit does, but from all rows. `options` are those of `diagnose`."""
    model = UserModel.to_fit(estimator)
    data = read_dataset(table, roles, least_rows=MIN_ROWS, made_for=model.task)
    model.check_task(data.task)
    train = TrainingSet.encode(data)
    offsets, shifts = train.float32_offsets()
    result = diagnose(estimator, train.X - offsets, train.y, task=data.task.kind, **options)
    return replace(result, notes=result.notes + messages([*train.findings(), *shifts]))
